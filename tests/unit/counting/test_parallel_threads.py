"""Threads that use hwcount at once. `make test-free-threaded` runs these without the GIL."""

import gc
import mmap
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import psutil
import pytest

import hwcount
from hwcount._util.interpreter import FREE_THREADED

pytestmark = pytest.mark.perf_events
THREADS, PAGES = 4, 2000
ROUNDS = 1000 if FREE_THREADED else 100
STRAY_FAULTS = 300  # the interpreter's own, in each thread


@pytest.fixture(autouse=True)
def frequent_switches():
    before = sys.getswitchinterval()
    sys.setswitchinterval(1e-5)
    yield
    sys.setswitchinterval(before)


@pytest.fixture(autouse=True)
def no_collections():
    """After an earlier test's fork, a collection would take a fault on each page of the heap."""
    gc.disable()
    yield
    gc.enable()


def run_together(*functions):
    barrier = threading.Barrier(len(functions))

    def begin(function):
        barrier.wait()
        return function()

    with ThreadPoolExecutor(len(functions)) as pool:
        return list(pool.map(begin, functions))


def repeat_beside(repeated, *functions):
    """Calls `repeated` again and again for as long as the others run."""
    done = threading.Event()

    def repeat():
        while not done.is_set():
            repeated()

    with ThreadPoolExecutor(1) as pool:
        repeating = pool.submit(repeat)
        try:
            run_together(*functions)
        finally:
            done.set()
        repeating.result()


def fault(pages):
    with mmap.mmap(-1, pages * mmap.PAGESIZE) as memory:
        for page in range(pages):
            memory[page * mmap.PAGESIZE] = 1


def calls(regions):
    return {row["region"]: row["calls"] for row in regions.to_dict()["regions"]}


def test_each_thread_counts_its_own_and_the_process_counts_all():
    def in_block():
        with hwcount.count("PAGE_FAULTS", scope="thread") as counts:
            fault(PAGES)
        return counts["PAGE_FAULTS"]

    def in_event_set():
        with hwcount.EventSet("PAGE_FAULTS") as events:
            events.start()
            fault(PAGES)
            return events.stop()["PAGE_FAULTS"]

    with hwcount.count("PAGE_FAULTS") as total:
        own = run_together(in_block, in_block, in_event_set, in_event_set)
    assert all(PAGES <= faults < PAGES + STRAY_FAULTS for faults in own), own
    assert sum(own) <= total["PAGE_FAULTS"] < 4 * (PAGES + STRAY_FAULTS)


def test_regions_lose_no_visit_while_they_are_read():
    regions = hwcount.Regions("PAGE_FAULTS")

    def work():
        for number in range(ROUNDS):
            with regions("outer"), regions(f"inner {number % 10}"):
                fault(2)

    def read():
        for row in regions.to_dict()["region_threads"]:
            assert row["values"]["PAGE_FAULTS"] >= 2 * row["calls"]
            assert row["coverage"]["PAGE_FAULTS"] == 1

    repeat_beside(read, *[work] * THREADS)
    visits = THREADS * ROUNDS
    assert calls(regions) == {"outer": visits} | {f"inner {n}": visits // 10 for n in range(10)}
    assert 2 * visits <= regions["outer"]["PAGE_FAULTS"] < 2 * visits + THREADS * STRAY_FAULTS


def test_every_visit_after_a_reset_counts():
    regions = hwcount.Regions("PAGE_FAULTS")
    barrier = threading.Barrier(THREADS + 1, timeout=20)
    rounds, found = ROUNDS // 10, []

    def visit():
        for _ in range(20):
            with regions("work"):
                pass

    def work():
        for _ in range(rounds):
            visit()  # among the resets
            barrier.wait()
            barrier.wait()
            visit()
            barrier.wait()
            barrier.wait()

    def reset():
        for _ in range(rounds):
            for _ in range(20):
                regions.reset()
            barrier.wait()
            before = calls(regions).get("work", 0)
            barrier.wait()
            barrier.wait()
            found.append(calls(regions).get("work", 0) - before)
            barrier.wait()

    run_together(reset, *[work] * THREADS)
    assert found == [20 * THREADS] * rounds


def test_reset_and_close_wait_for_no_collection():
    regions, process = hwcount.Regions("PAGE_FAULTS"), psutil.Process()
    before = process.num_fds()
    for ending in (regions.reset, regions.close):
        with regions("work"):
            pass
        ending()
        assert process.num_fds() <= before


def test_a_block_can_be_read_as_it_ends():
    counts = hwcount.count("PAGE_FAULTS")

    def again_and_again():
        for _ in range(ROUNDS // 10):
            with counts:
                fault(1)

    with counts:
        pass
    repeat_beside(lambda: counts["PAGE_FAULTS"] + 0, again_and_again)


def test_an_event_set_that_threads_take_from_each_other_only_refuses():
    events = hwcount.EventSet("PAGE_FAULTS")

    def use():
        for _ in range(ROUNDS):
            with suppress(hwcount.UsageError):
                events.start()
                events.reset()
                assert 0 <= events.stop()["PAGE_FAULTS"] < STRAY_FAULTS

    run_together(*[use] * THREADS)
