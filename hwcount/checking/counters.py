"""Comparing each counter with counts that are known in advance."""

import statistics
from collections.abc import Iterator
from dataclasses import replace

from hwcount._util.faults import report_fault
from hwcount.checking import methods
from hwcount.checking.expectations import MIX, PAGES, SPIN, Workload, all_workloads, l1_chase
from hwcount.checking.placement import bound_to, one_cpu_of_each_kind
from hwcount.checking.results import CountCheck, Outcome
from hwcount.counting.listing import presets_here
from hwcount.counting.plan import probe_event
from hwcount.errors import Error, EventUnavailable
from hwcount.events.names import resolve

_REPEATS = 3
_METHODS: dict[str, methods.Method] = {
    "count": methods.by_count,
    "count of the process": methods.by_process_count,
    "EventSet": methods.by_event_set,
    "Regions": methods.by_regions,
    "stat": methods.by_stat,
    "multiplexing": methods.by_multiplexing,
    "sample": methods.by_sampling,
}
# These estimate a count, or include a program's start. They are also the slow ones.
_INEXACT_METHODS = ("stat", "multiplexing", "sample")
_INEXACT_LOW, _INEXACT_HIGH = 0.9, 1.1


def _net_count(through: str, event: str, work: Workload) -> int:
    """Returns the workload's count, less what the measuring itself counts in a run of no rounds."""
    measure = _METHODS[through]
    work.prepare()
    overhead = measure(event, work, 0)
    work.prepare()
    return measure(event, work, work.rounds) - overhead


def compare(event: str, work: Workload, through: str, cpu: int) -> CountCheck:
    """Measures the workload by the method called `through`, and returns whether that agrees."""
    per_round, low, high = work.expected[event]
    is_inexact = through in _INEXACT_METHODS
    if is_inexact:
        low, high = min(low, _INEXACT_LOW), max(high, _INEXACT_HIGH)
    expected = round(per_round * work.rounds)
    lowest, highest = round(expected * low), round(expected * high)
    check = CountCheck(event, through, work.name, cpu, "not_tried", expected, lowest, highest)
    try:
        if reason := probe_event(resolve(event)).absent or work.obstacles.get(event):
            return replace(check, reason=reason)
        repeats = [_net_count(through, event, work)]
        # The slow methods are repeated only to tell a disturbance from a fault.
        if not is_inexact or not lowest <= repeats[0] <= highest:
            repeats += [_net_count(through, event, work) for _ in range(_REPEATS - 1)]
    except EventUnavailable as error:
        return replace(check, reason=str(error))
    except (Error, OSError) as error:
        return replace(check, outcome="inconclusive", reason=str(error))
    except Exception as error:
        return replace(check, outcome="disagrees", reason=report_fault(error, "checking a count"))
    measured = statistics.median_low(repeats)
    outcome: Outcome = "agrees" if lowest <= measured <= highest else "disagrees"
    return replace(check, outcome=outcome, measured=measured, repeats=repeats)


def check_counters() -> Iterator[CountCheck]:
    """Checks every preset through `count`, and two through every other method of counting."""
    covered: set[str] = set()
    for cpu in one_cpu_of_each_kind():
        workloads = all_workloads(cpu)
        with bound_to(cpu):
            for work in workloads:
                for event in work.expected:
                    covered.add(event)
                    yield compare(event, work, "count", cpu)
            for through in ("count of the process", "EventSet", "Regions", "stat"):
                yield compare("PAGE_FAULTS", PAGES, through, cpu)
                yield compare("TOT_INS", MIX, through, cpu)
            yield compare("TOT_INS", MIX, "multiplexing", cpu)
    for preset in presets_here():
        if preset.name not in covered:
            yield CountCheck(preset.name, "count", reason="no loop has a known count of it")


def _lengthen(work: Workload, factor: int) -> Workload:
    return replace(work, rounds=factor * work.rounds)


def check_sampling() -> Iterator[CountCheck]:
    # The lengths keep the rate of samples below that at which kernels throttle.
    workloads = {
        "TASK_CLOCK": _lengthen(SPIN, 5),
        "PAGE_FAULTS": PAGES,
        "TOT_INS": _lengthen(MIX, 25),
        "L1_DCM": _lengthen(l1_chase(), 10),
    }
    for cpu in one_cpu_of_each_kind():
        with bound_to(cpu):
            for event, work in workloads.items():
                yield compare(event, work, "sample", cpu)
