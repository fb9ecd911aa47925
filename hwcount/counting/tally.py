"""What was counted. These fields are the keys of the JSON, which docs/counters.md describes."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from hwcount.counting.plan import Plan
from hwcount.counting.scope import Scope
from hwcount.events.names import Event
from hwcount.kernel.perf.counters import Reading
from hwcount.kernel.perf.pmus import Pmu

Readings = Sequence[Reading | None]  # one for each of a plan's native events


@dataclass(frozen=True)
class EventCount:
    name: str
    value: int | None  # the estimate, if the event was multiplexed
    raw: int | None
    coverage: float | None  # the part of the time in which it was counted
    missing: str | None
    quality: str
    caveat: str | None
    formula: str | None


@dataclass(frozen=True)
class Row:
    """The counts of a thread, of a region, or of a region in one thread."""

    region: str | None
    pid: int | None
    tid: int | None
    thread: str | None
    calls: int | None
    seconds: float | None
    values: dict[str, int | None]
    raw: dict[str, int | None]
    coverage: dict[str, float | None]


@dataclass(frozen=True)
class Tally:
    seconds: float
    events: list[EventCount]
    threads: list[Row]
    notes: list[str]
    regions: list[Row] = field(default_factory=list)
    region_threads: list[Row] = field(default_factory=list)
    command: list[str] | None = None
    status: int | None = None
    rank: int | None = None  # in an MPI or Slurm job
    host: str | None = None
    scope: Scope | None = None  # older recordings lack it


class _Value(NamedTuple):
    estimate: int | None = None
    raw: int | None = None
    coverage: float | None = None


def _part_running(reading: Reading) -> float:
    """A thread that was never on a CPU did nothing, so its 0 is whole."""
    return min(max(reading.running, 0) / reading.enabled, 1) if reading.enabled > 0 else 1


def _only_kind(plan: Plan, readings: Readings) -> Pmu | None:
    """The PMU of the one kind of core on which all of the time was spent, if there is one."""
    if not plan.sees_every_kind:
        return None
    visited = {
        native.pmu
        for native, reading in zip(plan.natives, readings, strict=True)
        if native.pmu.cpus and (reading is None or reading.running > 0)
    }
    return visited.pop() if len(visited) == 1 else None


def _value(plan: Plan, event: Event, readings: Readings) -> _Value:
    places = plan.sums.get(event.name, [])
    on_several_kinds = event.hybrid
    if event.hybrid and (pmu := _only_kind(plan, readings)):
        # Then the time without a counter was lost to multiplexing, and to nothing else.
        own = [part for part in places if all(plan.natives[n].pmu == pmu for _, n in part)]
        if own:
            places, on_several_kinds = own, False
    parts = [[(f, found) for f, n in part if (found := readings[n])] for part in places]
    if not places or list(map(len, parts)) != list(map(len, places)):
        return _Value()
    coverages = [min(_part_running(reading) for _, reading in part) for part in parts]
    # On a hybrid CPU each part runs only on its kind of core, so its own time says nothing.
    coverage = min(sum(coverages), 1) if on_several_kinds else min(coverages)
    if not coverage:
        return _Value(coverage=0.0)
    terms = [term for part in parts for term in part]
    raw = sum(factor * reading.value for factor, reading in terms)
    if not on_several_kinds and coverage < 1:
        estimate = round(sum(f * reading.value / _part_running(reading) for f, reading in terms))
    else:
        estimate = raw
    # The terms of a difference are read an instant apart.
    return _Value(max(estimate, 0), max(raw, 0), float(coverage))


def add_readings(plan: Plan, rows: Iterable[Readings]) -> list[Reading | None]:
    totals: list[Reading | None] = [Reading(0, 0, 0)] * len(plan.natives)
    for row in rows:
        totals = [
            Reading(*map(sum, zip(total, more, strict=True))) if total and more else None
            for total, more in zip(totals, row, strict=True)
        ]
    return totals


def event_counts(plan: Plan, readings: Readings) -> list[EventCount]:
    counts = []
    for event in plan.events:
        value, missing = _value(plan, event, readings), event.absent
        if value.coverage == 0:
            missing = "it never got a turn on a counter; count fewer events at once, or for longer"
        elif value.coverage is None and not missing:
            missing = "its counter could not be read to the end"
        caveat = "; ".join(event.caveats) or None
        counts.append(
            EventCount(event.name, *value, missing, event.quality, caveat, event.formula or None)
        )
    return counts


def make_row(
    plan: Plan,
    readings: Readings,
    *,
    region: str | None = None,
    pid: int | None = None,
    tid: int | None = None,
    thread: str | None = None,
    calls: int | None = None,
    seconds: float | None = None,
) -> Row:
    values = {event.name: _value(plan, event, readings) for event in plan.events}
    return Row(
        *(region, pid, tid, thread, calls, seconds),
        values={name: value.estimate for name, value in values.items()},
        raw={name: value.raw for name, value in values.items()},
        coverage={name: value.coverage for name, value in values.items()},
    )
