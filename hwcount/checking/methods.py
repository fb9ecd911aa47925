"""Each of hwcount's ways to measure an event, as functions with one signature.

Each names its source, or HWCOUNT_COUNT_SOURCE could make a modelled count pass for the PMU's.
"""

from collections.abc import Callable
from typing import TypeAlias

import hwcount
from hwcount.checking.expectations import Workload
from hwcount.counting.counts import Counts
from hwcount.counting.listing import presets_here
from hwcount.errors import EventUnavailable

# Takes an event, a workload and a number of its rounds, and returns the count.
Method: TypeAlias = Callable[[str, Workload, int], int]
_TARGET_SAMPLES = 200
_MULTIPLEXED_REPEATS = 40  # the groups take turns of a few milliseconds, and each needs many


def _value(counts: Counts, event: str) -> int:
    if (value := counts[event]) is None:
        raise EventUnavailable(counts.missing[event])
    return value


def by_count(event: str, work: Workload, rounds: int) -> int:
    with hwcount.count(event, scope="thread", source="hardware") as counts:
        work.run(rounds)
    return _value(counts, event)


def by_process_count(event: str, work: Workload, rounds: int) -> int:
    with hwcount.count(event, source="hardware") as counts:
        work.run(rounds)
    return _value(counts, event)


def by_event_set(event: str, work: Workload, rounds: int) -> int:
    with hwcount.EventSet(event, source="hardware") as events:
        events.start()
        work.run(rounds)
        return _value(events.stop(), event)


def by_regions(event: str, work: Workload, rounds: int) -> int:
    with hwcount.Regions(event, source="hardware") as regions:
        for part in (rounds // 2, rounds - rounds // 2):
            with regions("work"):
                work.run(part)
    return _value(regions["work"], event)


def by_stat(event: str, work: Workload, rounds: int) -> int:
    assert work.command
    counts = hwcount.stat(work.command(rounds), events=event, source="hardware")
    if counts.status:
        raise EventUnavailable(f"the command that runs the loop ended with {counts.status}")
    return _value(counts, event)


def by_multiplexing(event: str, work: Workload, rounds: int) -> int:
    if not rounds:
        return 0  # so short a block would get no turn, and its cost is far below the tolerance
    all_presets = [preset.name for preset in presets_here() if preset.available]
    block = hwcount.count(event, all_presets, scope="thread", missing="skip", source="hardware")
    with block as counts:
        work.run(rounds * _MULTIPLEXED_REPEATS)
    if counts.coverage[event] == 1:
        raise EventUnavailable("all the presets fit on the counters at once")
    return _value(counts, event) // _MULTIPLEXED_REPEATS


def by_sampling(event: str, work: Workload, rounds: int) -> int:
    """Returns the number of samples times their period."""
    if not rounds:
        return 0  # an empty block is far shorter than a period
    period = max(1, round(work.rounds * work.expected[event].per_round / _TARGET_SAMPLES))
    with hwcount.sample(event, period) as sampling:
        work.run(rounds)
    if sampling.throttled:
        raise EventUnavailable("the kernel throttled sampling")
    return len(sampling.samples) * period
