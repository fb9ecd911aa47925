"""Which counters to open for some events, from which back ends, and in which groups."""

from collections.abc import Iterable, Sequence
from typing import Literal, NamedTuple, TypeAlias

from hwcount.counting.backends.base import Backend, Counter, PlannedEvent, Term
from hwcount.counting.backends.model import ModelBackend
from hwcount.counting.backends.perf import PERF
from hwcount.counting.backends.rusage import RUSAGE
from hwcount.counting.model.request import CountRequest
from hwcount.errors import EventUnavailable, UsageError
from hwcount.events.model import model_formula, needs_pmu
from hwcount.events.names import Event, resolve
from hwcount.kernel.perf.counters import SpecGroups
from hwcount.kernel.perf.pmus import core_pmus

Missing: TypeAlias = Literal["raise", "skip"]

# An event is offered to the last first, so each overrides those before it. The first answers for
# every event. It is also started last and read first, which keeps the others' work out of it.
BACKENDS: Sequence[Backend] = (PERF, RUSAGE)

# These have few enough hardware events for every core to count them at once.
DEFAULT_EVENTS = (
    "TASK_CLOCK",
    "PAGE_FAULTS",
    "CTX_SWITCHES",
    "CPU_MIGRATIONS",
    "TOT_CYC",
    "TOT_INS",
    "BR_MSP",
    "L1_DCM",
)
DEFAULT_MODELLED_EVENTS = ("TOT_INS", "BR_INS", "FP_OPS", "L1_DCA", "L1_DCM", "L2_DCM", "HITM")
HARDWARE_ONLY = CountRequest()


class PlacedTerm(NamedTuple):
    factor: int
    index_in_plan: int  # into `Plan.counters`, and so into readings


class _GroupedTerm(NamedTuple):
    term: Term
    group: list[Counter]  # which may still grow


class Plan:
    """The counters for some events. A counter that several groups need is opened in each."""

    def __init__(self, planned: Iterable[PlannedEvent], model: ModelBackend | None = None) -> None:
        unique = list({one.event.name: one for one in planned}.values())
        self.planned_events = unique
        self.events = [one.event for one in unique]
        self.notes: list[str] = []

        # The model, if it counts any of the events.
        self.model = model if any(event.modelled for event in self.events) else None
        backends = [self.model, *BACKENDS] if self.model else BACKENDS
        self._groups: dict[Backend, list[list[Counter]]] = {backend: [] for backend in backends}
        grouped = {}
        for event, parts in unique:
            grouped[event.name] = [self._group_formula(event, terms) for terms in parts]
        # The back ends in use. Readings give their counters in this order.
        self.groups_by_backend = {backend: own for backend, own in self._groups.items() if own}

        # Whether the readings show every kind of core that a thread has been on.
        self.sees_every_kind = False
        if any(event.hybrid and not event.absent for event in self.events):
            self.sees_every_kind = self._add_core_sentinels()

        self.groups: list[list[Counter]] = []
        for groups in self.groups_by_backend.values():
            self.groups += groups
        self.counters = [counter for group in self.groups for counter in group]
        # By the event's name, a formula for each kind of core. An absent event has none.
        self.formulas: dict[str, list[list[PlacedTerm]]] = {}
        for name, formulas in grouped.items():
            self.formulas[name] = [list(map(self._place, terms)) for terms in formulas]

    def _group_formula(self, event: Event, terms: Sequence[Term]) -> list[_GroupedTerm]:
        """Keeps the terms in one group if it can, so that they see the same parts of the run."""
        counters = [term.counter for term in terms]
        if group := self._join_group(counters):
            return [_GroupedTerm(term, group) for term in terms]
        if len(terms) == 1:
            self._groups[counters[0].backend].append(counters)
            return [_GroupedTerm(terms[0], counters)]
        self.notes.append(f"The terms of {event.name} do not fit in one group of counters.")
        grouped = []
        for term in terms:
            grouped += self._group_formula(event, [term])
        return grouped

    def _join_group(self, counters: Sequence[Counter]) -> list[Counter] | None:
        """Adds the counters to a group, old or new, and returns it. Returns None if none fits."""
        backend = counters[0].backend
        if any(counter.backend is not backend for counter in counters):
            return None
        groups = self._groups[backend]
        wanted = list(dict.fromkeys(counters))

        def lacking(group: list[Counter]) -> list[Counter]:
            return [counter for counter in wanted if counter not in group]

        for group in sorted(groups, key=lambda group: len(lacking(group))):
            more = lacking(group)
            if backend.can_group(group + more):
                group += more
                return group
        if backend.can_group(wanted):
            groups.append(wanted)
            return wanted
        return None

    def _add_core_sentinels(self) -> bool:
        """Returns whether every kind of core now has a counter.

        An affinity can change, so only a counter on each other kind proves that it held.
        """
        for backend, groups in self.groups_by_backend.items():
            sentinels = backend.core_sentinels(groups)
            if sentinels is not None:
                groups += [[sentinel] for sentinel in sentinels]
                return True
        return False

    def _place(self, grouped: _GroupedTerm) -> PlacedTerm:
        start = 0
        for group in self.groups:
            if group is grouped.group:
                break
            start += len(group)
        return PlacedTerm(grouped.term.factor, start + grouped.group.index(grouped.term.counter))

    @property
    def is_multiplexed(self) -> bool:
        """Whether two groups would take turns on one PMU."""
        pmus = [group[0].pmu for group in self.groups if group[0].pmu]
        return len(set(pmus)) < len(pmus)

    def thread_specs(self) -> SpecGroups:
        """Returns what the C core needs in order to read these counters in one thread."""
        return [
            [counter.backend.thread_spec(counter) for counter in group] for group in self.groups
        ]


def plan_event(event: Event) -> PlannedEvent:
    """Returns the event with its counters, or with the reason why it cannot be counted here."""
    for backend in reversed(BACKENDS):
        if planned := backend.choose_counters(event):
            return planned
    raise AssertionError("the first back end must answer for every event")


def probe_event(event: Event) -> Event:
    """Returns the event, with `absent` set if it cannot be counted here."""
    return plan_event(event).event


def _model_hint(events: Sequence[Event], kernel: bool) -> list[str]:
    """Returns a sentence on what the model could do for events that the hardware cannot count."""
    names = [event.name for event in events if event.absent and needs_pmu(event)]
    modelled = [name for name in names if not model_formula(name, kernel).absent]
    how = 'source="auto" (--source auto)'
    if modelled:
        return [f"With {how}, a model counts {', '.join(modelled)} without a PMU."]
    if names:
        return [f"With {how}, a model counts many other events; `hwcount events` lists them."]
    return []


class _Choice(NamedTuple):
    planned: list[PlannedEvent]
    model: ModelBackend | None = None
    hints: Sequence[str] = ()  # on the events that are absent


def _why_model_is_no_help(events: Sequence[Event], model: ModelBackend, kernel: bool) -> list[str]:
    reasons = [model_formula(event.name, kernel).absent for event in events if needs_pmu(event)]
    if all(reasons):
        return [f"The model is no help: {reason}." for reason in dict.fromkeys(reasons)]
    return [f"The model is no help: {model.obstacle}."] if model.obstacle else []


def _choose_source(names: Sequence[str], kernel: bool, pid: int, request: CountRequest) -> _Choice:
    events = [resolve(name, kernel, pid) for name in names or DEFAULT_EVENTS]
    if request.source == "hardware":
        planned = [plan_event(event) for event in events]
        return _Choice(planned, hints=_model_hint([one.event for one in planned], kernel))

    # Trying each event takes longer than the rest of a modelled block, so it is not done in vain.
    hardware_events = [event for event in events if needs_pmu(event)]
    may_suffice = request.source == "auto" and (not hardware_events or core_pmus())
    if may_suffice and not any(probe_event(event).absent for event in hardware_events):
        return _Choice([plan_event(event) for event in events])
    model = ModelBackend(request, kernel, pid)
    if request.source == "auto" and (hints := _why_model_is_no_help(events, model, kernel)):
        return _Choice([plan_event(event) for event in events], hints=hints)
    if not names:
        events = [resolve(name, kernel, pid) for name in DEFAULT_MODELLED_EVENTS]
    return _Choice([model.choose_counters(event) or plan_event(event) for event in events], model)


def make_plan(
    names: Sequence[str],
    missing: Missing,
    kernel: bool,
    pid: int = 0,
    request: CountRequest = HARDWARE_ONLY,
) -> Plan:
    """With no names, plans those of the default events that can be counted."""
    if missing not in ("raise", "skip"):
        raise UsageError(f"missing must be 'raise' or 'skip', not {missing!r}")
    planned, model, hints = _choose_source(names, kernel, pid, request)
    absences = _explain_absences([one.event for one in planned if one.event.absent])
    countable = [one for one in planned if not one.event.absent]
    if absences and missing == "raise" and (names or (model and not countable)):
        raise EventUnavailable("\n".join([*absences, *hints]))
    if names:
        plan = Plan(planned, model)
    else:
        plan = Plan(countable, model)
        plan.notes += absences
    if not names or request.source == "auto":
        plan.notes += hints
    if request.has_own_cache and not plan.model:
        plan.notes.append("The cache that was given is ignored, because no count is modelled.")
    if request.by and not plan.model:
        plan.notes.append(f"There are no counts by {request.by}, because no count is modelled.")
    for backend in plan.groups_by_backend:
        plan.notes += backend.notes(plan.planned_events, pid)
    return plan


def _explain_absences(events: Iterable[Event]) -> list[str]:
    by_reason: dict[str | None, list[str]] = {}
    for event in events:
        by_reason.setdefault(event.absent, []).append(event.name)
    return [f"{', '.join(names)} cannot be counted: {why}" for why, names in by_reason.items()]
