"""The alignments of real allocators, types and variables decide which data is a risk."""

import pytest
from support import TESTS, need_source, python, slow_unless

import hwcount

PROGRAM = TESTS / "programs/lucky.cpp"
# For each way to make the data: the cause of its risk, and how the condition ends.
RISKS = {
    "malloc": ("alignment", "its alignment of 16 bytes allows."),
    "new": ("alignment", "its alignment of 16 bytes allows."),
    "blocks": ("alignment", "its alignment of 16 bytes allows."),
    "global": ("alignment", "its alignment of 8 bytes allows."),
    "stack": ("alignment", "unless it is aligned to 64 bytes."),
    "aligned_alloc": ("line_size", "."),
    "aligned_new": ("line_size", "."),
    "aligned_global": ("line_size", "."),
    "by_hand": ("line_size", "."),
}
QUICK = ("malloc", "global", "aligned_alloc", "aligned_global")

IN_NUMPY = """
import threading
import numba, numpy as np

@numba.njit(nogil=True)
def count(counts, index, rounds):
    for step in range(rounds):
        counts[index + (counts[index] < 0)] += 1

kept = [np.zeros(4 + length % 8, np.int64) for length in range(500)]
counts = next(array for array in kept if array.ctypes.data % 64 == 48)
count(counts, 0, 1)
with hwcount.sharing() as profile:
    threads = [threading.Thread(target=count, args=(counts, at, 2 * 10**8)) for at in (0, 2)]
    [thread.start() for thread in threads]
    [thread.join() for thread in threads]
print(json.dumps(profile.to_dict()["risks"]))
"""


@pytest.fixture(scope="module")
def program(compiled):
    return compiled(PROGRAM, "-O2", "-std=c++17")


@pytest.mark.sampling
@pytest.mark.parametrize("how", [slow_unless(how in QUICK, how) for how in RISKS])
def test_the_risk_follows_the_alignment(program, how):
    profile = hwcount.sharing([program, how])
    assert (profile.status, profile.verdict) == (0, "clean"), profile
    cause, ending = RISKS[how]
    assert {risk.cause for risk in profile.risks} == {cause}, profile
    assert all(risk.when.endswith(ending) for risk in profile.risks), profile


@pytest.mark.slow
@pytest.mark.sampling
def test_data_that_is_padded_for_wide_lines_is_no_risk(program):
    profile = hwcount.sharing([program, "posix_memalign"])
    assert (profile.verdict, profile.risks) == ("clean", [])


@pytest.mark.slow
@pytest.mark.sampling
@pytest.mark.parametrize("how", ["malloc", "new", "aligned_new"])
def test_the_exact_source_finds_risks(program, how):
    need_source("translated")
    profile = hwcount.sharing([program, how], source="translated")
    (risk,) = profile.risks
    cause, ending = RISKS[how]
    assert risk.cause == cause
    assert risk.when.endswith(ending)


@pytest.mark.slow
@pytest.mark.sampling
def test_a_numpy_array_has_the_alignment_of_malloc():
    pytest.importorskip("numba")
    (risk,) = python(IN_NUMPY)
    assert risk["fields"] == ["counts[0]", "counts[2]"]
    assert risk["when"].endswith("its alignment of 16 bytes allows.")
