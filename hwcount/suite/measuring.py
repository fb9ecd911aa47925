"""Counting events in a kernel and in its control."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

import hwcount
from hwcount.counting.plan import make_plan
from hwcount.jobs.sums import total
from hwcount.suite import runs
from hwcount.suite.medians import figures_of
from hwcount.suite.placement import Team
from hwcount.suite.results import Figures

REPEAT_SECONDS = 0.012
CLOCK = "TASK_CLOCK"
_SMALL_STREAM = 1 << 18


@dataclass(frozen=True)
class Repeat:
    operations: int  # of all threads
    seconds: list[float]  # for each thread, inside the region
    counts: list[dict[str, float | None]]  # likewise

    def of(self, event: str) -> list[float | None]:
        return [own[event] for own in self.counts]


@dataclass(frozen=True)
class Twins:
    """One run, in which the two took turns."""

    kernel: list[Repeat]
    control: list[Repeat]
    missing: dict[str, str] = field(default_factory=dict)


def kernel_command(
    program: Path,
    twin: Literal["kernel", "control", "both"],
    seconds: float,
    repeats: int = 1,
    streaming_threads: int | None = None,
) -> list[str]:
    """With `streaming_threads`, so many threads together stream more than the caches hold."""
    machine = hwcount.machine()
    caches = {c.level: c for c in machine.caches if c.kind != "instruction" and c.size}
    first, second = caches.get(1), caches.get(2)
    # Where the machine does not say, guess large: a smaller cache overflows all the same.
    shape = (first.size, first.ways) if first and first.ways else (64 << 10, 4)
    stream = _SMALL_STREAM
    if streaming_threads:
        held = max(((c.size or 0) * c.count for c in caches.values()), default=64 << 20)
        stream = 1 << (2 * held // streaming_threads).bit_length()
    sizes = (machine.line_size, *shape, second.size if second else 2 << 20, stream)
    return [str(program), twin, f"{seconds:f}", str(repeats), *map(str, sizes)]


def _fit_together(events: Sequence[str]) -> bool:
    return not make_plan(events, "skip", kernel=False).is_multiplexed


def passes(events: Sequence[str]) -> list[list[str]]:
    """Sets that are counted without taking turns, for which a repeat is too short."""
    sets: list[list[str]] = []
    for event in dict.fromkeys(events):
        if home := next((some for some in sets if _fit_together([*some, event])), None):
            home.append(event)
        else:
            sets.append([event])
    return sets


def count_twins(command: Sequence[str], events: Sequence[str], team: Team, timeout: float) -> Twins:
    counts, output = runs.count(command, list(dict.fromkeys([*events, CLOCK])), team, timeout)
    rows = sorted(counts.to_dict()["region_threads"], key=lambda row: row["tid"])
    twins = Twins([], [], dict(counts.missing))
    for region, twin, operations in re.findall(r"^((kernel|control)\.\d+) (\d+)$", output, re.M):
        own = [row for row in rows if row["region"] == region]
        if len(own) != team.threads:
            reason = f"{len(own)} of {team.threads} threads were counted. {' '.join(counts.notes)}"
            raise runs.RunFailure("failed", reason.strip(), output, 0)
        repeat = Repeat(int(operations), [r["seconds"] for r in own], [r["values"] for r in own])
        (twins.kernel if twin == "kernel" else twins.control).append(repeat)
    if not twins.kernel:
        raise runs.RunFailure("failed", "it reported no operations", output, 0)
    return twins


def per_operation(passes: Sequence[Sequence[Repeat]]) -> Figures:
    """Of one twin. The times are those of the first pass."""
    counters, threads = [], []
    for repeats in zip(*passes, strict=True):
        rates: list[dict[str, float | None]] = [{} for _ in repeats[0].counts]
        for repeat in reversed(repeats):
            for own, counts in zip(rates, repeat.counts, strict=True):
                own |= {name: n and n / repeat.operations for name, n in counts.items()}
        threads.append(rates)
        counters.append({name: total(own[name] for own in rates) for name in rates[0]})
    return figures_of([max(r.seconds) / r.operations for r in passes[0]], counters, threads)
