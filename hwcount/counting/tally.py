"""What was counted. These fields are the keys of the JSON: see docs/reference/json.md."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from hwcount.counting.backends.base import Readings
from hwcount.counting.model.caches import ModelledCache
from hwcount.counting.places import Places
from hwcount.counting.plan import PlacedTerm, Plan
from hwcount.counting.scope import Scope
from hwcount.events.names import Event
from hwcount.kernel.perf.counters import CounterReading
from hwcount.kernel.perf.pmus import Pmu

IN_PART = "a part of the run is left out"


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
    modelled: bool = False
    caches: list[ModelledCache] = field(default_factory=list)  # those that it was modelled with


@dataclass(frozen=True)
class CountRow:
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
    threads: list[CountRow]
    notes: list[str]
    regions: list[CountRow] = field(default_factory=list)
    region_threads: list[CountRow] = field(default_factory=list)
    command: list[str] | None = None
    status: int | None = None
    rank: int | None = None  # in an MPI or Slurm job
    host: str | None = None
    scope: Scope | None = None  # older recordings lack it
    by: Places | None = None

    def modelled_names(self) -> list[str]:
        return [event.name for event in self.events if event.modelled]

    def modelled_totals(self) -> dict[str, int]:
        """Returns the modelled counts, without any that are missing."""
        modelled = (event for event in self.events if event.modelled)
        return {event.name: event.value for event in modelled if event.value is not None}

    def modelled_in_part(self) -> "Tally":
        """Returns a copy whose modelled counts say that they lack a part of the run."""
        events = []
        for event in self.events:
            if event.modelled and event.value is not None:
                caveat = "; ".join(filter(None, (event.caveat, IN_PART)))
                event = replace(event, quality="approximate", caveat=caveat)
            events.append(event)
        return replace(self, events=events)


class _Estimate(NamedTuple):
    value: int | None = None
    raw: int | None = None
    coverage: float | None = None


def _running_share(reading: CounterReading) -> float:
    """Returns the part of its enabled time in which a counter ran."""
    if reading.enabled <= 0:
        return 1  # a thread that was never on a CPU did nothing, so its 0 is complete
    return min(max(reading.running, 0) / reading.enabled, 1)


def _only_kind_visited(plan: Plan, readings: Readings) -> Pmu | None:
    """Returns the PMU of the one kind of core on which all the time was spent, if there is one."""
    if not plan.sees_every_kind:
        return None
    visited = set()
    for counter, reading in zip(plan.counters, readings, strict=True):
        may_have_run = reading is None or reading.running > 0
        if counter.core_pmu and may_have_run:
            visited.add(counter.core_pmu)
    return visited.pop() if len(visited) == 1 else None


def _is_on(pmu: Pmu, plan: Plan, formula: Sequence[PlacedTerm]) -> bool:
    return all(plan.counters[term.index_in_plan].pmu == pmu for term in formula)


def _estimate(plan: Plan, event: Event, readings: Readings) -> _Estimate:
    """Evaluates the event's formulas, and scales the result up if it was multiplexed."""
    formulas = plan.formulas[event.name]
    if not formulas:
        return _Estimate()
    on_several_kinds = event.hybrid
    if event.hybrid and (pmu := _only_kind_visited(plan, readings)):
        # Then the time without a counter was lost to multiplexing, and to nothing else.
        own = [formula for formula in formulas if _is_on(pmu, plan, formula)]
        if own:
            formulas = own
            on_several_kinds = False

    terms = []
    coverages = []
    for formula in formulas:
        shares = []
        for factor, index in formula:
            reading = readings[index]
            if reading is None:
                return _Estimate()
            terms.append((factor, reading))
            shares.append(_running_share(reading))
        coverages.append(min(shares))
    # On a hybrid CPU each formula runs only on its kind of core, so its own time says nothing.
    coverage = min(sum(coverages), 1) if on_several_kinds else min(coverages)
    if not coverage:
        return _Estimate(coverage=0.0)

    value = raw = sum(factor * reading.value for factor, reading in terms)
    if coverage < 1 and not on_several_kinds:
        scaled = (factor * reading.value / _running_share(reading) for factor, reading in terms)
        value = round(sum(scaled))
    # A difference can come out negative, because its terms are read an instant apart.
    return _Estimate(max(value, 0), max(raw, 0), float(coverage))


def _why_missing(plan: Plan, event: Event, estimate: _Estimate) -> str | None:
    if estimate.coverage == 0:
        first_term = plan.formulas[event.name][0][0]
        return plan.counters[first_term.index_in_plan].backend.why_never_ran()
    if estimate.coverage is None and not event.absent:
        return "its counter could not be read to the end"
    return event.absent


def event_counts(plan: Plan, readings: Readings) -> list[EventCount]:
    counts = []
    for planned in plan.planned_events:
        event = planned.event
        estimate = _estimate(plan, event, readings)
        count = EventCount(
            name=event.name,
            value=estimate.value,
            raw=estimate.raw,
            coverage=estimate.coverage,
            missing=_why_missing(plan, event, estimate),
            quality=event.quality,
            caveat="; ".join(event.caveats) or None,
            formula=event.formula or None,
            modelled=event.modelled,
            caches=plan.model.caches_for(planned.counters()) if plan.model else [],
        )
        counts.append(count)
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
) -> CountRow:
    estimates = {event.name: _estimate(plan, event, readings) for event in plan.events}
    return CountRow(
        region=region,
        pid=pid,
        tid=tid,
        thread=thread,
        calls=calls,
        seconds=seconds,
        values={name: estimate.value for name, estimate in estimates.items()},
        raw={name: estimate.raw for name, estimate in estimates.items()},
        coverage={name: estimate.coverage for name, estimate in estimates.items()},
    )
