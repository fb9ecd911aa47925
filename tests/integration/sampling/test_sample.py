"""`hwcount.sample`, with page faults."""

import ctypes
import shutil
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from source_support import without_system_debug_files  # noqa: F401
from support import PROGRAMS, marked_lines

import hwcount

pytestmark = pytest.mark.perf_events


@pytest.fixture(scope="module")
def library(compiled):
    # It keeps the interpreter's lock, as many extensions do.
    return ctypes.PyDLL(compiled(PROGRAMS / "toucher.c", "-O1", "-shared", "-fPIC"))


def test_totals(library):
    with ThreadPoolExecutor(1) as old:
        tid = old.submit(threading.get_native_id).result()
        with hwcount.sample("PAGE_FAULTS", period=10) as sampling:
            library.touch(3000)
            old.submit(library.touch, 5000).result()
    top = sampling.by("line").iloc[0]
    assert {top.line} == marked_lines(PROGRAMS / "toucher.c", "touched")
    assert (top.function, top.samples) == ("touch", pytest.approx(800, abs=4))
    assert top.events == 10 * top.samples
    assert sampling.by("thread").iloc[0].tid == tid
    assert sampling.samples.address.notna().all()
    assert sampling.instructions["false"].isna().all()  # a fault is no cache miss
    assert "touch" in repr(sampling)


def test_callback_gets_every_overflow(library):
    calls = []
    with hwcount.sample("PAGE_FAULTS", period=2, callback=calls.append) as sampling:
        library.touch(40_000)
    assert sampling.lost == 0
    assert sorted(call.address for call in calls) == sorted(sampling.samples.address)
    assert len(calls) == pytest.approx(20_000, abs=200)
    assert {(call.tid, call.period) for call in calls} == {(threading.get_native_id(), 2)}


def test_callback_runs_during_the_block_and_its_error_is_raised(library):
    called = threading.Event()

    def callback(overflow):
        called.set()
        raise KeyError

    with pytest.raises(KeyError), hwcount.sample("PAGE_FAULTS", 1, callback=callback) as sampling:
        library.touch(10)
        assert called.wait(30)
    assert len(sampling.samples) >= 10


def test_frequency(library):
    with hwcount.sample("TASK_CLOCK", frequency=2000) as sampling:
        library.spin(ctypes.c_long(300_000_000))
    top = sampling.by("function").iloc[0]
    assert (top.function, top.events) == ("spin", top.samples * 500_000)


def test_a_preset_may_sample_another_event(fake_machine):
    from hwcount.events.names import resolve

    fake_machine("coffee-lake")
    event = resolve("L1_DCM", to_sample=True)
    assert (event.formula, "only loads" in event.caveats[0]) == ("MEM_LOAD_RETIRED.L1_MISS", True)


@pytest.mark.parametrize(
    "options", [{"period": 0}, {"period": 1, "frequency": 1}, {"frequency": 0}]
)
def test_bad_rates(options):
    with pytest.raises(hwcount.UsageError):
        hwcount.sample("PAGE_FAULTS", **options)


def test_a_clock_refuses_a_period_that_the_kernel_would_lengthen():
    with pytest.raises(hwcount.UsageError, match="10,000 ns"):
        hwcount.sample("TASK_CLOCK", period=1000)


def test_no_samples_with_a_numpy_period():
    with hwcount.sample("PAGE_FAULTS", period=np.int64(10**9)) as sampling:
        pass
    assert repr(sampling).splitlines()[0].endswith(": 0, precision 0, 0 lost")
    assert "DataFrame" not in repr(sampling)


def test_notes_say_why_names_are_missing(library, tmp_path):
    copy = ctypes.PyDLL(shutil.copy(library._name, tmp_path / "gone.so"))
    with hwcount.sample("PAGE_FAULTS", period=10) as sampling:
        copy.touch(1000)
        (tmp_path / "gone.so").unlink()
    assert any("gone.so" in note and note in repr(sampling) for note in sampling.notes)
