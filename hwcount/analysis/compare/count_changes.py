"""The comparison of two runs' counts, by event, by region and by function."""

import math
from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, replace

from hwcount.analysis.classify import thresholds
from hwcount.analysis.compare.changes import Change, Changes, CountChange, RunFacts
from hwcount.analysis.compare.stable_names import UNNAMED_FUNCTION, stable_function, stable_module
from hwcount.counting.counts import ByEvent
from hwcount.counting.model.caches import spell_caches
from hwcount.counting.model.readings import RANDOM_ADDRESSES, SEVERAL_THREADS
from hwcount.counting.scope import describe_scope
from hwcount.counting.tally import IN_PART, EventCount, Tally
from hwcount.errors import UsageError
from hwcount.events.names import split_modes

_BETWEEN_THREADS = ("HITM", "CL_XFER", "RFO", "CA_SHR", "CA_CLN", "CA_INV", "CA_SNP", "CA_ITV")
_SCHEDULERS = ("TASK_CLOCK", "CTX_SWITCHES", "CPU_MIGRATIONS")
_MODELS_OWN_WORK = "It includes the model's own work."
_INTERLEAVING = "It depends on how the threads happen to interleave."
_MEASURED = (
    "Measured counts vary from run to run, and one run does not show by how much. "
    "`--source model` gives counts that repeat."
)
_UNSTEADY = "It varies about this much between runs of one binary."


@dataclass(frozen=True)
class _EventPair:
    before: EventCount
    after: EventCount
    tolerance: float
    why_unknown: str | None = None  # however its counts differ
    has_busy_threads: bool = False

    @property
    def _depends_on_addresses(self) -> bool:
        return bool(self.after.caches) or "tlb" in (self.after.formula or "").lower()

    @property
    def _run_to_run_factor(self) -> float:
        name, _ = split_modes(self.after.name)
        if self.after.modelled and name in _BETWEEN_THREADS:
            return thresholds.MODELLED_MISSES_FACTOR
        if name in _SCHEDULERS or (self.has_busy_threads and self._depends_on_addresses):
            return thresholds.UNSTEADY_COUNT_FACTOR
        return 1

    def _judge(self, before: int, after: int) -> tuple[Change, str | None]:
        if self.why_unknown:
            return "unknown", self.why_unknown
        noise = thresholds.COUNT_DEVIATIONS * math.sqrt(before + after)
        if self.after.modelled and not self._depends_on_addresses:
            noise = 0
        if abs(after - before) <= max(self.tolerance * before, noise):
            return "same", None
        if max(before, after) < self._run_to_run_factor * min(before, after):
            return "unknown", _INTERLEAVING if self.after.modelled else _UNSTEADY
        return "worse" if after > before else "better", None

    def change(self, before: int | None, after: int | None) -> CountChange:
        name, modelled = self.after.name, self.after.modelled
        if before is None or after is None:
            why = f"The {'earlier' if before is None else 'later'} run has no count of it."
            return CountChange(name, "unknown", before, after, None, modelled, why)
        change, why_unknown = self._judge(before, after)
        ratio = after / before if before else None
        return CountChange(name, change, before, after, ratio, modelled, why_unknown)


def _how_counted(event: EventCount, tally: Tally) -> str:
    if event.modelled:
        return f"modelled with --cache {spell_caches(event.caches)}" if event.caches else "modelled"
    mode = tally.scope.modes.get(event.name) if tally.scope else None
    return f"measured in {mode.replace('_', ' ')} mode" if mode else "measured"


def _check_alike(before: EventCount, after: EventCount, earlier: Tally, later: Tally) -> None:
    ways = _how_counted(before, earlier), _how_counted(after, later)
    is_unrecorded = "measured" in ways and before.modelled == after.modelled
    if ways[0] != ways[1] and not is_unrecorded:
        raise UsageError(
            f"these counts cannot be compared: {after.name} was {ways[0]} in the earlier run, but "
            f"{ways[1]} in the later. Count both in the same way."
        )


def _why_unknown(before: EventCount, after: EventCount, earlier: Tally, later: Tally) -> str | None:
    if not after.modelled and (earlier.modelled_names() or later.modelled_names()):
        return _MODELS_OWN_WORK
    for which, event, tally, other in (
        ("earlier", before, earlier, later),
        ("later", after, later, earlier),
    ):
        if IN_PART in (event.caveat or ""):
            return f"A part of the {which} run is left out of it."
        if tally.status and tally.status != other.status:
            return f"The {which} run failed with status {tally.status}, so it may have done less."
    return None


def _event_pairs(earlier: Tally, later: Tally, tolerance: float) -> list[_EventPair]:
    """Returns the events that both runs counted."""
    counted = ByEvent((event.name, event) for event in earlier.events if event.value is not None)
    has_busy_threads = SEVERAL_THREADS in earlier.notes + later.notes
    pairs = []
    for after in later.events:
        if after.value is not None and (before := counted.get(after.name)):
            _check_alike(before, after, earlier, later)
            why = _why_unknown(before, after, earlier, later)
            pairs.append(_EventPair(before, after, tolerance, why, has_busy_threads))
    if not pairs:
        names = [
            ", ".join(event.name for event in tally.events if event.value is not None) or "nothing"
            for tally in (earlier, later)
        ]
        raise UsageError(
            f"these runs have no count in common: the earlier counted {names[0]}, and the later "
            f"{names[1]}"
        )
    return pairs


def _unpaired_events(
    earlier: Tally, later: Tally, pairs: list[_EventPair]
) -> Iterator[CountChange]:
    paired = ByEvent((pair.after.name, pair) for pair in pairs)
    for tally in (earlier, later):
        for event in tally.events:
            if event.value is not None and event.name not in paired:
                values = (event.value, None) if tally is earlier else (None, event.value)
                yield _EventPair(event, event, 0).change(*values)


def _regions(earlier: Tally, later: Tally, pairs: list[_EventPair]) -> Iterator[CountChange]:
    before, after = ({row.region: row.values for row in one.regions} for one in (earlier, later))
    if before.keys().isdisjoint(after):  # as when one region is compared with another
        return
    for region in before | after:
        for pair in pairs:
            change = pair.change(
                before.get(region, {}).get(pair.before.name),
                after.get(region, {}).get(pair.after.name),
            )
            yield replace(change, region=region)


def _by_function(tally: Tally) -> dict[str, Counter[str]]:
    """Code with no name is added up by module, since its offsets change with each build."""
    totals: dict[str, Counter[str]] = defaultdict(Counter)
    for row in tally.by.rows if tally.by else ():
        name = row.function if row.function.startswith("[") else stable_function(row.function)
        if name == UNNAMED_FUNCTION:
            name = f"[unnamed code in {stable_module(row.module or '')}]"
        totals[name].update(row.values)
    return totals


def _functions(earlier: Tally, later: Tally, pairs: list[_EventPair]) -> Iterator[CountChange]:
    """Yields those that changed, for each event with the largest difference first."""
    if not (earlier.by and later.by):
        return
    before, after = _by_function(earlier), _by_function(later)
    for pair in pairs:
        if not pair.after.modelled:
            continue
        counts = {
            name: (before[name][pair.before.name], after[name][pair.after.name])
            for name in before | after
        }
        for name in sorted(counts, key=lambda name: -abs(counts[name][1] - counts[name][0])):
            if (change := pair.change(*counts[name])).change != "same":
                yield replace(change, function=name)


def _notes(earlier: Tally, later: Tally, pairs: list[_EventPair]) -> list[str]:
    notes = []
    if earlier.scope and later.scope and earlier.scope.extent != later.scope.extent:
        notes.append(
            f"The scopes differ. The earlier is {describe_scope(earlier.scope)}. The later is "
            f"{describe_scope(later.scope)}."
        )
    if not any(pair.after.modelled for pair in pairs):
        notes.append(_MEASURED)
    notes += [
        one for one in (SEVERAL_THREADS, RANDOM_ADDRESSES) if one in earlier.notes + later.notes
    ]
    regions = [{row.region for row in tally.regions} for tally in (earlier, later)]
    if any(regions) and regions[0].isdisjoint(regions[1]):
        notes.append("The runs have no region in common, so only their totals are compared.")
    if bool(earlier.by) != bool(later.by):
        notes.append("Functions are not compared, as only one run was counted with `--by`.")
    return notes


def compare_counts(earlier: Tally, later: Tally, tolerance: float) -> Changes:
    pairs = _event_pairs(earlier, later, tolerance)
    events = [pair.change(pair.before.value, pair.after.value) for pair in pairs]
    return Changes(
        kind="counts",
        before=RunFacts(earlier.command, earlier.seconds, earlier.status),
        after=RunFacts(later.command, later.seconds, later.status),
        tolerance=tolerance,
        notes=_notes(earlier, later, pairs),
        events=[*events, *_unpaired_events(earlier, later, pairs)],
        regions=list(_regions(earlier, later, pairs)),
        functions=list(_functions(earlier, later, pairs)),
    )
