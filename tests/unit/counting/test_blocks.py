"""`count` and `EventSet`, on software events with known answers."""

import os
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
from page_faults import PAGES, about, in_thread, touch

import hwcount
from hwcount.kernel.perf.pmus import core_pmus

pytestmark = pytest.mark.perf_events


@pytest.mark.parametrize("scope", ["process", "thread"])
def test_fresh_pages(scope):
    with hwcount.count("PAGE_FAULTS", "TASK_CLOCK", scope=scope) as counts:
        touch()
        assert counts["PAGE_FAULTS"] == about(PAGES)
        touch()
    touch()
    assert counts["papi_page_faults"] == about(2 * PAGES)
    assert counts.coverage == {"PAGE_FAULTS": 1, "TASK_CLOCK": 1}
    assert counts.metrics["CPUS_USED"] == pytest.approx(counts["TASK_CLOCK"] / 1e9 / counts.seconds)
    assert list(counts.to_frame().value) == list(counts.values())
    assert f"{counts['PAGE_FAULTS']:,}" in repr(counts)


def test_old_new_and_ending_threads_count_once():
    with ThreadPoolExecutor(1) as old, ThreadPoolExecutor(1) as ending:
        tids = [pool.submit(threading.get_native_id).result() for pool in (old, ending)]
        old.submit(touch).result()
        with hwcount.count("PAGE_FAULTS") as counts:
            old.submit(touch, 1000).result()
            ending.submit(touch, 2000).result()
            ending.shutdown()
            in_thread(lambda: in_thread(lambda: touch(4000)))
    rows = counts.per_thread.set_index("tid").PAGE_FAULTS
    assert counts["PAGE_FAULTS"] == rows.sum() == about(7000)
    assert list(rows[[*tids, threading.get_native_id()]]) == list(map(about, (1000, 2000, 4000)))


def test_thread_scope_leaves_other_threads_out():
    with hwcount.count("PAGE_FAULTS", scope="thread") as counts:
        in_thread(touch)
    assert counts["PAGE_FAULTS"] == about(0)


def test_children_are_left_out_and_equal_blocks_are_equal():
    found = []
    for _ in range(11):
        with hwcount.count("PAGE_FAULTS") as counts:
            os.waitpid(os.posix_spawn(sys.executable, [sys.executable, "-Sc", "0"], {}), 0)
            touch()
        found.append(counts["PAGE_FAULTS"])
    assert found[1:] == [pytest.approx(PAGES, abs=5)] * 10


def test_event_set():
    with hwcount.EventSet("PAGE_FAULTS") as events:
        with pytest.raises(hwcount.UsageError, match="not started"):
            events.read()
        events.start()
        touch()
        assert events.read()["PAGE_FAULTS"] == about(PAGES)
        events.reset()
        touch(500)
        with ThreadPoolExecutor(1) as pool, pytest.raises(hwcount.UsageError, match="only it"):
            pool.submit(events.read).result()
        stopped = events.stop()
        touch()
        assert events.read()["PAGE_FAULTS"] == stopped["PAGE_FAULTS"] == about(500)
        events.start()
        assert events.read()["PAGE_FAULTS"] == about(0)
    with pytest.raises(hwcount.UsageError, match="closed"):
        events.start()


def test_without_a_pmu():
    if core_pmus():
        pytest.skip("this machine has a PMU")
    with pytest.raises(hwcount.EventUnavailable, match="no hardware PMU"):
        hwcount.count("TOT_INS")
    with hwcount.count("HITM", "PAGE_FAULTS", missing="skip") as counts:
        pass
    assert (counts["HITM"], list(counts.missing)) == (None, ["HITM"])
    listed = hwcount.list_events().set_index("name").available
    assert (listed["PAGE_FAULTS"], listed["TOT_CYC"]) == (True, False)
