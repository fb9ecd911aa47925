"""What a region costs, beside the same reads from C and from python-papi."""

import ctypes
import platform
import statistics
import sys

import pytest
from measuring import PROGRAMS, measure
from support import build

import hwcount

BATCH = 1000
pytestmark = pytest.mark.benchmark(group="two reads of two events, 1,000 times")


@pytest.fixture(scope="module")
def microseconds():
    return {}


@pytest.fixture
def timed(benchmark, microseconds):
    def run(name, batch):
        benchmark(batch)
        microseconds[name] = benchmark.stats["median"] / BATCH * 1e6

    return run


@pytest.fixture(scope="module")
def library(tmp_path_factory):
    output = tmp_path_factory.mktemp("build") / "reads.so"
    return ctypes.CDLL(build(PROGRAMS / "reads.c", output, "-O2", "-shared", "-fPIC"))


def test_from_c(timed, library):
    library.open_group()
    assert library.read_pairs(1) == 0
    timed("C", lambda: library.read_pairs(BATCH))


def start_papi(monkeypatch):
    """PAPI counts nothing on a CPU that its libpfm4 does not know. So it is shown one that it
    does, and then libpfm4 is started again with the software events."""
    papi = pytest.importorskip("pypapi.papi_low")
    monkeypatch.setenv("LIBPFM_FORCE_PMU", "arm_ac57" if platform.machine() == "aarch64" else "skl")
    papi.library_init()
    libpfm = ctypes.CDLL(sys.modules["pypapi._papi"].__file__)
    libpfm.pfm_terminate()
    monkeypatch.setenv("LIBPFM_FORCE_PMU", "perf")
    libpfm.pfm_initialize()
    return papi


@pytest.fixture(scope="module")
def started_papi():
    with pytest.MonkeyPatch.context() as monkeypatch:
        papi = start_papi(monkeypatch)
        events = papi.create_eventset()
        for name in ("TASK-CLOCK", "PAGE-FAULTS"):
            papi.add_named_event(events, name)
    papi.start(events)
    yield papi, events
    papi.stop(events)


def test_papi(timed, library, started_papi):
    read, events = ctypes.CDLL(sys.modules["pypapi._papi"].__file__).PAPI_read, started_papi[1]
    assert library.read_pairs_with(read, events, 1) == 0
    timed("PAPI from C", lambda: library.read_pairs_with(read, events, BATCH))


def test_python_papi(timed, started_papi):
    papi, events = started_papi

    def batch():
        for _ in range(BATCH):
            papi.read(events)
            papi.read(events)

    timed("python-papi", batch)


def test_region(timed, microseconds, figure):
    regions = hwcount.Regions("TASK_CLOCK", "PAGE_FAULTS")

    def batch():
        for _ in range(BATCH):
            with regions("region"):
                pass

    timed("a region", batch)
    assert regions["region"]["TASK_CLOCK"] > 0
    for name, cost in microseconds.items():
        figure(f"counters: two reads of two events, {name}", cost, "us")
    if "C" in microseconds:
        figure(
            "counters: a region, more than C",
            microseconds["a region"] - microseconds["C"],
            "us",
            1.5,
        )
    if peer := microseconds.get("python-papi"):
        figure("counters: a region, over python-papi", microseconds["a region"] / peer, "x", 0.6)


@pytest.mark.parametrize(
    ("code", "target"), [("import hwcount", 50), ("import hwcount; hwcount.count()", None)]
)
def test_start(figure, code, target):
    timing = f"import time; start = time.perf_counter(); {code}; print(time.perf_counter() - start)"
    seconds = statistics.median(measure(sys.executable, "-c", timing).output[0] for _ in range(9))
    figure(f"counters: {code}", 1000 * seconds, "ms", target)
