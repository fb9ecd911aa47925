"""`Regions`, on software events with known answers."""

import gc
import os

import pytest
from page_faults import PAGES, about, in_thread, touch

import hwcount

pytestmark = pytest.mark.perf_events


def descriptors():
    return len(os.listdir("/proc/self/fd"))  # noqa: PTH208


def test_regions_nest_recurse_decorate_and_survive_errors():
    regions = hwcount.Regions("PAGE_FAULTS")

    @regions("deep")
    def descend(depth):
        touch(500)
        return descend(depth - 1) if depth else 1 / 0

    with regions("outer"):
        touch(1000)
        with pytest.raises(ZeroDivisionError):
            descend(2)
    in_thread(regions("deep")(touch))
    frame = regions.to_frame().set_index("region")
    assert frame.calls.to_dict() == {"outer": 1, "deep": 4}
    assert frame.PAGE_FAULTS.to_dict() == {"outer": about(2500), "deep": about(3500)}
    assert list(regions["deep"].per_thread.PAGE_FAULTS) == [about(1500), about(PAGES)]
    assert len(regions.per_thread) == 3


def test_a_visit_that_is_never_left_costs_only_itself():
    regions = hwcount.Regions("PAGE_FAULTS")
    regions("torn").__enter__()
    touch()
    regions("torn")(touch)(500)
    assert regions["torn"]["PAGE_FAULTS"] == about(500)


def test_nothing_leaks():
    gc.collect()
    before = descriptors()
    regions = hwcount.Regions("PAGE_FAULTS", "TASK_CLOCK")
    for _ in range(50):
        in_thread(regions("in a thread")(lambda: None))
        with hwcount.count("PAGE_FAULTS"):
            pass
    resident = hwcount.memory().resident
    for _ in range(100_000):
        with regions("often"):
            pass
    assert hwcount.memory().resident - resident < 100_000  # less than a byte for each
    assert descriptors() == before + 2
    del regions
    assert descriptors() == before
