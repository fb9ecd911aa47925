"""`with hwcount.sharing() as profile:`"""

import ctypes
import sys

import numpy as np
import psutil
import pytest
from source_support import without_system_debug_files  # noqa: F401
from support import PROGRAMS, python, slow_unless

import hwcount


@pytest.fixture(scope="module")
def library(compiled):
    return compiled(PROGRAMS / "counting_library.c", "-O2", "-fopenmp", "-shared", "-fPIC")


@pytest.fixture(scope="module")
def count_in(library):
    """Returns a function in which two OpenMP threads add to the words at two addresses."""
    function = ctypes.CDLL(library).count_in
    function.argtypes = (ctypes.c_void_p, ctypes.c_void_p, ctypes.c_double)
    return function


def fields_of(profile):
    return {access.field for access in profile.findings[0].accesses}


@pytest.mark.sampling
def test_numba_histogram():
    code = """
        import time, numba, numpy as np

        @numba.njit(parallel=True)
        def histogram(values, counts):
            for thread in numba.prange(2):
                for i in range(thread * len(values) // 2, (thread + 1) * len(values) // 2):
                    counts[values[i], thread] += 1

        def profiled(hist):
            histogram(values, hist)
            with hwcount.sharing() as profile:
                end = time.monotonic() + 1
                while time.monotonic() < end:
                    histogram(values, hist)
            return profile.to_dict()

        values = np.random.default_rng(0).integers(4, size=10**7, dtype=np.uint8)
        print(json.dumps([profiled(np.zeros((4, 2), int)), profiled(np.zeros((2, 16), int).T)]))
    """
    packed, padded = python(code)
    top = packed["findings"][0]
    assert (packed["verdict"], top["object"]["name"]) == ("false_sharing", "hist")
    assert "hist[2, 1]" in {access["field"] for access in top["accesses"]}
    assert top["accesses"][0]["function"] == "histogram"
    assert "np.zeros((2, 16), np.int64)" in top["advice"]
    assert padded["verdict"] == "clean", padded["notes"]


@pytest.mark.sampling
@pytest.mark.parametrize("source", ["auto", slow_unless(False, "signal")])
def test_again_and_again(count_in, source):
    totals, profile = np.zeros(32, np.int64), hwcount.sharing(source=source)
    start = totals.ctypes.data
    count_in(start, start + 8, 0.01)  # the pool now exists
    descriptors = psutil.Process().num_fds()
    with pytest.raises(KeyError), profile:
        count_in(start, start + 8, 0.5)
        raise KeyError
    assert profile.findings[0].object.name == "totals"
    assert fields_of(profile) == {"totals[0]", "totals[1]"}
    assert profile.samples["kind"].eq("false").any()
    with profile:
        count_in(start, start + 128, 0.8)
    assert profile.verdict == "clean", profile
    assert not profile.samples["kind"].eq("false").any()
    assert psutil.Process().num_fds() <= descriptors


@pytest.mark.sampling
@pytest.mark.parametrize("source", [slow_unless(False, "auto"), "signal"])
def test_threads_born_inside_and_a_named_buffer(library, source):
    code = f"""
        import ctypes
        library = ctypes.CDLL({str(library)!r})
        with hwcount.sharing(source={source!r}) as profile:
            held = [(ctypes.c_long * 8)()]
            profile.name("scratch", held[0])
            library.count_in(held[0], ctypes.byref(held[0], 8), ctypes.c_double(0.5))
        print(json.dumps(sorted({{access.field for access in profile.findings[0].accesses}})))
    """
    assert python(code) == ["scratch[0]", "scratch[1]"]


def test_misuse():
    profile = hwcount.sharing()
    with pytest.raises(hwcount.UsageError, match="no results until"):
        _ = profile.verdict
    with pytest.raises(hwcount.UsageError, match="list is not an array"):
        profile.name("numbers", [1, 2])
    with pytest.raises(hwcount.UsageError, match="needs a command"):
        hwcount.sharing(confirm=True)
    with (
        pytest.raises(hwcount.UsageError, match="no command"),
        hwcount.sharing([sys.executable, "-V"]),
    ):
        pass
