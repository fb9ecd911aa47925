"""Holding each counter against the counts that are known."""

import statistics
from collections.abc import Iterator
from dataclasses import replace

from hwcount.checking import ways
from hwcount.checking.expectations import MIX, PAGES, SPIN, Work, all_work, l1_chase
from hwcount.checking.placement import bound_to, one_cpu_of_each_kind
from hwcount.checking.results import CountCheck
from hwcount.counting.listing import presets_here
from hwcount.counting.plan import probe_event
from hwcount.errors import Error, EventUnavailable
from hwcount.events.names import resolve

_REPEATS = 3
_WAYS: dict[str, ways.Way] = {
    "count": ways.by_count,
    "count of the process": ways.by_process_count,
    "EventSet": ways.by_event_set,
    "Regions": ways.by_regions,
    "stat": ways.by_stat,
    "multiplexing": ways.by_multiplexing,
    "sample": ways.by_sampling,
}
_ESTIMATES = ("stat", "multiplexing", "sample")


def _difference(way: ways.Way, event: str, work: Work) -> int:
    """A run of no rounds shows what the measuring itself counts."""
    work.prepare()
    overhead = way(event, work, 0)
    work.prepare()
    return way(event, work, work.rounds) - overhead


def compare(event: str, work: Work, through: str, cpu: int) -> CountCheck:
    known = ways.loosened(work.known[event]) if through in _ESTIMATES else work.known[event]
    expected = round(known.each * work.rounds)
    lowest, highest = round(expected * known.low), round(expected * known.high)
    check = CountCheck(event, through, work.name, cpu, "not_tried", expected, lowest, highest)
    if reason := probe_event(resolve(event)).absent or work.obstacles.get(event):
        return replace(check, reason=reason)
    try:
        repeats = [_difference(_WAYS[through], event, work)]
        # The slow ways are repeated only to tell a disturbance from a fault.
        if through not in _ESTIMATES or not lowest <= repeats[0] <= highest:
            repeats += [_difference(_WAYS[through], event, work) for _ in range(_REPEATS - 1)]
    except EventUnavailable as error:
        return replace(check, reason=str(error))
    except (Error, OSError) as error:
        return replace(check, outcome="inconclusive", reason=str(error))
    measured = statistics.median_low(repeats)
    check = replace(check, measured=measured, repeats=repeats)
    return replace(check, outcome="agrees" if lowest <= measured <= highest else "disagrees")


def check_counters() -> Iterator[CountCheck]:
    """Every preset goes through `count`, and two go through every other way of counting."""
    covered: set[str] = set()
    for cpu in one_cpu_of_each_kind():
        works = all_work(cpu)
        with bound_to(cpu):
            for work in works:
                covered.update(work.known)
                yield from (compare(event, work, "count", cpu) for event in work.known)
            for through in ("count of the process", "EventSet", "Regions", "stat"):
                yield compare("PAGE_FAULTS", PAGES, through, cpu)
                yield compare("TOT_INS", MIX, through, cpu)
            yield compare("TOT_INS", MIX, "multiplexing", cpu)
    for preset in presets_here():
        if preset.name not in covered:
            yield CountCheck(preset.name, "count", reason="no loop has a known count of it")


def check_sampling() -> Iterator[CountCheck]:
    # The lengths keep the rate of samples below that at which kernels throttle.
    spin, mix = replace(SPIN, rounds=5 * SPIN.rounds), replace(MIX, rounds=25 * MIX.rounds)
    chase = l1_chase()
    chase = replace(chase, rounds=10 * chase.rounds)
    pairs = {"TASK_CLOCK": spin, "PAGE_FAULTS": PAGES, "TOT_INS": mix, "L1_DCM": chase}
    for cpu in one_cpu_of_each_kind():
        with bound_to(cpu):
            yield from (compare(event, work, "sample", cpu) for event, work in pairs.items())
