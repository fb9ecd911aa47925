"""Counting with the model, which needs no PMU. docs/internals/counting-model.md describes it."""

from collections.abc import Collection, Iterable, Sequence
from dataclasses import replace

from hwcount.counting.backends.base import (
    Backend,
    CommandCounters,
    Counter,
    Group,
    PendingCommand,
    PlannedEvent,
    ProcessCounters,
    Term,
)
from hwcount.counting.model import feeds, own_process
from hwcount.counting.model.caches import ModelledCache, cache_notes, caches_in_use
from hwcount.counting.model.command import ModelledCommand
from hwcount.counting.model.request import CountRequest
from hwcount.events.model import model_formula, needs_pmu
from hwcount.events.names import Event
from hwcount.kernel.perf.counters import MAX_GROUP_COUNTERS, CounterSpec, model_spec
from hwcount.kernel.shared import own_model
from hwcount.kernel.shared.count_kinds import KINDS, ModelSettings, Part, parts_for
from hwcount.launch.translated import describe_departure

_SLOWED = (
    "Modelled counts come from a model of a CPU, not from a PMU. Times in this run are slowed."
)


def _kinds(groups: Sequence[Group]) -> list[int]:
    return [counter.key for group in groups for counter in group]


class ModelBackend(Backend):
    """It takes every hardware event, since a PMU would count the model's own work.

    There is one for each plan. The key of each counter is an index in KINDS.
    """

    def __init__(self, request: CountRequest, kernel: bool, pid: int) -> None:
        self._request = request
        self._kernel = kernel
        self.settings = ModelSettings(Part.NONE, request.l1, request.l2)
        if request.program is None:
            self.obstacle = own_process.why_not_modelled(pid)
        else:
            self.obstacle = feeds.why_not_modelled(request.program)

    def choose_counters(self, event: Event) -> PlannedEvent | None:
        if not needs_pmu(event):
            return None
        formula = model_formula(event.name, self._kernel)
        if reason := formula.absent or self.obstacle:
            return PlannedEvent(Event(event.name, absent=reason))
        terms = []
        for factor, name in formula.terms:
            kind = KINDS.index(name)
            terms.append(Term(factor, Counter(self, kind, "user")))
            self.settings = self.settings._replace(parts=self.settings.parts | parts_for(kind))
        modelled = Event(event.name, formula=str(formula), caveats=formula.caveats)
        return PlannedEvent(replace(modelled, modelled=True), [terms])

    def can_group(self, counters: Group) -> bool:
        return len(counters) <= MAX_GROUP_COUNTERS

    def thread_spec(self, counter: Counter) -> CounterSpec:
        return model_spec(counter.key, self.settings)

    def open_process(
        self, groups: Sequence[Group], pid: int, tids: Collection[int], children: bool
    ) -> ProcessCounters:
        return own_process.OwnProcessCounters(self.settings, _kinds(groups), tids)

    def open_command(self, groups: Sequence[Group], command: PendingCommand) -> CommandCounters:
        return ModelledCommand(self.settings, _kinds(groups), self._request.by, command)

    def why_never_ran(self) -> str:
        departure = own_model.departure() if self._request.program is None else None
        if departure is not None:
            return f"the model had to leave this process, because {describe_departure(departure)}"
        return "the model did not see the run"

    def notes(self, events: Sequence[PlannedEvent], pid: int) -> list[str]:
        notes = [_SLOWED, *cache_notes(caches_in_use(self.settings))]
        beside = [one.event.name for one in events if one.parts and not one.event.modelled]
        if beside:
            notes.append(f"The model's own work is included in {', '.join(beside)}.")
        return notes

    def caches_for(self, counters: Iterable[Counter]) -> list[ModelledCache]:
        """Returns the caches that an event with these counters is modelled with."""
        parts = Part.NONE
        for counter in counters:
            if counter.backend is self:
                parts |= parts_for(counter.key)
        return caches_in_use(self.settings._replace(parts=parts))
