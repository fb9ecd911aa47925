"""Which counters to open for some events, and in which groups."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from itertools import accumulate
from typing import Literal, TypeAlias

from hwcount.counting.probe import readable_in_user_space, try_group
from hwcount.errors import EventUnavailable, UsageError
from hwcount.events.host import core_kinds
from hwcount.events.names import SOFTWARE, Event, Native, Terms, resolve, witness_on
from hwcount.events.shared_pmu import binding_notes
from hwcount.kernel.perf.attr import TYPE_ACCOUNT, Attr, Flag, open_error
from hwcount.kernel.perf.counters import MAX_GROUP
from hwcount.kernel.perf.pmus import core_pmus
from hwcount.kernel.perf.refusals import NO_PMU
from hwcount.kernel.process.rusage import ACCOUNTED

Missing: TypeAlias = Literal["raise", "skip"]
# Few enough hardware events for every core to count them at once.
USUAL = (
    *("TASK_CLOCK", "PAGE_FAULTS", "CTX_SWITCHES", "CPU_MIGRATIONS"),
    *("TOT_CYC", "TOT_INS", "BR_MSP", "L1_DCM"),
)


def _natives(terms: Terms) -> list[Native]:
    return [native for _, native in terms]


def is_accounted(native: Native) -> bool:
    return native.attr.type == TYPE_ACCOUNT


def probe_event(event: Event) -> Event:
    """The event as it can be counted here, or with the reason why it cannot."""
    if event.absent:
        return event if core_pmus() else replace(event, absent=f"{NO_PMU}. Besides, {event.absent}")
    parts = []
    for part in event.parts:
        terms, counted = [], False
        for factor, native in part:
            trial = try_group([native])
            in_accounts = native.pmu == SOFTWARE and native.attr.config in ACCOUNTED
            if trial.denied and in_accounts and not native.attr.flags & Flag.EXCLUDE_USER:
                native = native._replace(attr=Attr(TYPE_ACCOUNT, native.attr.config))
            elif trial.failure:
                return replace(event, absent=trial.failure)
            terms.append((factor, native))
            counted |= trial.counted
        if event.always and not counted:
            return replace(event, absent="it opens but stays at 0: a hypervisor may be hiding it")
        parts.append(tuple(terms))
    return replace(event, parts=tuple(parts))


class Plan:
    def __init__(self, events: Iterable[Event]) -> None:
        self.events = list({event.name: event for event in events}.values())
        self.groups: list[list[Native]] = []
        self.notes: list[str] = []
        homes = {
            event.name: [self._place(event, part) for part in event.parts]
            for event in self.events
            if not event.absent
        }
        # Whether the readings show every kind of core that a thread has been on.
        self.sees_every_kind = (
            any(e.hybrid and not e.absent for e in self.events) and self._watch_other_kinds()
        )
        self.natives = [native for group in self.groups for native in group]
        starts = list(accumulate(map(len, self.groups), initial=0))
        # For each event and each kind of core: its factors, with their places in `natives`.
        self.sums = {
            name: [[(f, starts[group] + member) for f, group, member in part] for part in parts]
            for name, parts in homes.items()
        }

    def _watch_other_kinds(self) -> bool:
        """An affinity can change, so only a counter on each other kind proves that it held."""
        in_use = {group[0].pmu for group in self.groups}
        witnesses = [witness_on(pmu) for pmu in core_pmus() if pmu not in in_use]
        if any(open_error([witness.attr]) for witness in witnesses):
            return False
        self.groups += [[witness] for witness in witnesses]
        return True

    def _group_for(self, natives: list[Native]) -> int | None:
        kind = (natives[0].pmu, is_accounted(natives[0]))
        if any((native.pmu, is_accounted(native)) != kind for native in natives):
            return None
        kin = [n for n, g in enumerate(self.groups) if (g[0].pmu, is_accounted(g[0])) == kind]
        kin.sort(key=lambda number: len(set(natives) - set(self.groups[number])))
        for number in (*kin, len(self.groups)):
            members = self.groups[number] if number in kin else []
            group = list(dict.fromkeys(members + natives))
            if len(group) <= MAX_GROUP and not try_group(group).failure:
                self.groups[number : number + 1] = [group]
                return number
        return None

    def _place(self, event: Event, terms: Terms) -> list[tuple[int, int, int]]:
        """A formula's events share a group, so that they see the same stretches of the run."""
        number = self._group_for(_natives(terms))
        if number is not None:
            return [(factor, number, self.groups[number].index(n)) for factor, n in terms]
        if len(terms) == 1:
            self.groups.append(_natives(terms))
            return [(terms[0][0], len(self.groups) - 1, 0)]
        self.notes.append(f"The terms of {event.name} do not fit in one group of counters.")
        return [place for term in terms for place in self._place(event, (term,))]

    def thread_groups(self) -> list[list[Attr]]:
        return [list(map(readable_in_user_space, group)) for group in self.groups]


def make_plan(names: Sequence[str], missing: Missing, kernel: bool, pid: int = 0) -> Plan:
    if missing not in ("raise", "skip"):
        raise UsageError(f"missing must be 'raise' or 'skip', not {missing!r}")
    resolved = [resolve(name, kernel, pid) for name in names or USUAL]
    events = list(map(probe_event, resolved))
    absent = [event for event in events if event.absent]
    if names and absent and missing == "raise":
        raise EventUnavailable("\n".join(explain_absences(absent)))
    plan = Plan(events if names else (event for event in events if not event.absent))
    if not names:
        plan.notes += explain_absences(absent)
    if any(native.pmu.cpus for native in plan.natives):
        plan.notes += binding_notes(core_kinds(pid))
    if accounted := [e.name for e in plan.events if e.parts and is_accounted(e.parts[0][0][1])]:
        plan.notes.append(
            f"{', '.join(accounted)}: from the kernel's own accounts, as perf_event_open may not "
            "count that here. They include kernel mode; new threads are in the total, but no row."
        )
    return plan


def explain_absences(events: Iterable[Event]) -> list[str]:
    by_reason: dict[str | None, list[str]] = {}
    for event in events:
        by_reason.setdefault(event.absent, []).append(event.name)
    return [f"{', '.join(names)} cannot be counted: {why}" for why, names in by_reason.items()]
