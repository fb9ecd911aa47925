"""Counting events in a kernel and in its control."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal, NamedTuple

import hwcount
from hwcount.analysis.compare.sums import total
from hwcount.counting.counts import Counts
from hwcount.counting.plan import HARDWARE_ONLY, make_plan
from hwcount.suite import runs
from hwcount.suite.medians import figures_of
from hwcount.suite.placement import Team
from hwcount.suite.results import Figures

REPEAT_SECONDS = 0.012
CLOCK = "TASK_CLOCK"
_SMALL_STREAM_BYTES = 1 << 18
# Where the machine does not say, guess large: a smaller cache overflows all the same.
_GUESSED_L1_BYTES, _GUESSED_L1_WAYS = 64 << 10, 4
_GUESSED_L2_BYTES = 2 << 20
_GUESSED_LAST_LEVEL_BYTES = 64 << 20
# The harness prints each region's name and the operations that were done in it.
_REGION_LINE = re.compile(r"^((kernel|control)\.\d+) (\d+)$", re.M)


@dataclass(frozen=True)
class Repeat:
    operations: int  # of all threads
    seconds: list[float]  # for each thread, inside the region
    counts: list[dict[str, float | None]]  # likewise

    @property
    def seconds_per_operation(self) -> float:
        return max(self.seconds) / self.operations


@dataclass(frozen=True)
class Twins:
    """One run, in which a kernel and its control took turns."""

    kernel: list[Repeat]
    control: list[Repeat]
    missing: dict[str, str] = field(default_factory=dict)

    def has_event(self, event: str) -> bool:
        return event in self.kernel[0].counts[0]


class CacheSizes(NamedTuple):
    """The caches that a kernel is to overflow, or to fit in."""

    line_bytes: int
    l1_bytes: int
    l1_ways: int
    l2_bytes: int


def kernel_command(
    program: Path,
    twin: Literal["kernel", "control", "both"],
    seconds: float,
    repeats: int = 1,
    streaming_threads: int | None = None,
    caches: CacheSizes | None = None,
) -> list[str]:
    """Returns the command line that kernels/harness.c takes.

    With `streaming_threads`, that many threads together stream more than the caches hold.
    `caches` stands in for this machine's.
    """
    machine = hwcount.machine()
    by_level = {
        cache.level: cache for cache in machine.caches if cache.kind != "instruction" and cache.size
    }
    l1, l2 = by_level.get(1), by_level.get(2)
    l1_shape = (_GUESSED_L1_BYTES, _GUESSED_L1_WAYS)
    if l1 and l1.size and l1.ways:
        l1_shape = (l1.size, l1.ways)
    l2_bytes = l2.size if l2 and l2.size else _GUESSED_L2_BYTES
    stream_bytes = _SMALL_STREAM_BYTES
    if streaming_threads:
        level_bytes = [(cache.size or 0) * cache.count for cache in by_level.values()]
        largest = max(level_bytes, default=_GUESSED_LAST_LEVEL_BYTES)
        stream_bytes = 1 << (2 * largest // streaming_threads).bit_length()
    sizes = (*(caches or CacheSizes(machine.line_size, *l1_shape, l2_bytes)), stream_bytes)
    return [str(program), twin, f"{seconds:f}", str(repeats), *map(str, sizes)]


def split_into_passes(events: Sequence[str]) -> list[list[str]]:
    """Returns sets of events that need no multiplexing, for which a repeat would be too short."""
    passes: list[list[str]] = []
    for event in dict.fromkeys(events):
        for names in passes:
            plan = make_plan([*names, event], "skip", kernel=False, request=HARDWARE_ONLY)
            if not plan.is_multiplexed:
                names.append(event)
                break
        else:
            passes.append([event])
    return passes


def count_twins(command: Sequence[str], events: Sequence[str], team: Team, timeout: float) -> Twins:
    counts, output = runs.count(command, list(dict.fromkeys([*events, CLOCK])), team, timeout)
    return twins_of(counts, output, team)


def twins_of(counts: Counts, output: str, team: Team) -> Twins:
    """Returns the repeats of a kernel's run, from its regions and from what it printed."""
    all_rows = sorted(counts.to_dict()["region_threads"], key=lambda row: row["tid"])
    twins = Twins([], [], dict(counts.missing))
    for region, twin, operations in _REGION_LINE.findall(output):
        rows = [row for row in all_rows if row["region"] == region]
        if len(rows) != team.threads:
            reason = f"{len(rows)} of {team.threads} threads were counted. {' '.join(counts.notes)}"
            raise runs.RunFailure("failed", reason.strip(), output, 0)
        repeat = Repeat(
            operations=int(operations),
            seconds=[row["seconds"] for row in rows],
            counts=[row["values"] for row in rows],
        )
        if twin == "kernel":
            twins.kernel.append(repeat)
        else:
            twins.control.append(repeat)
    if not twins.kernel:
        raise runs.RunFailure("failed", "it reported no operations", output, 0)
    return twins


def _rates_by_thread(repeats: Sequence[Repeat]) -> list[dict[str, float | None]]:
    """Returns each thread's events per operation, from the same repeat of every pass."""
    threads: list[dict[str, float | None]] = [{} for _ in repeats[0].counts]
    for repeat in reversed(repeats):  # so that the first pass wins where several have an event
        for rates, counts in zip(threads, repeat.counts, strict=True):
            for name, count in counts.items():
                rates[name] = count / repeat.operations if count else count
    return threads


def figures_per_operation(passes: Sequence[Sequence[Repeat]]) -> Figures:
    """Returns the figures of one twin. The times are those of the first pass."""
    per_thread = [_rates_by_thread(repeats) for repeats in zip(*passes, strict=True)]
    totals = []
    for threads in per_thread:
        totals.append({name: total(rates[name] for rates in threads) for name in threads[0]})
    seconds = [repeat.seconds_per_operation for repeat in passes[0]]
    return figures_of(seconds, totals, per_thread)
