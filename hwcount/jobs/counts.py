"""The counts of a job's ranks."""

from collections.abc import Sequence
from dataclasses import asdict, replace
from typing import Any

from hwcount.counting.counts import Counts
from hwcount.counting.scope import Scope, described
from hwcount.counting.tally import EventCount, Row, Tally
from hwcount.jobs.ranks import Rank, Spread, listed, merged_notes, spread_of, spread_table
from hwcount.jobs.sums import gathered, summed, total

Parts = Sequence[tuple[Rank, Tally]]


def _event(name: str, parts: Parts) -> EventCount:
    found = [(rank, next((e for e in own.events if e.name == name), None)) for rank, own in parts]
    events = [event for _, event in found if event]
    if lacking := [rank for rank, event in found if not event or event.value is None]:
        why = next((event.missing for event in events if event.missing), "it was not asked for")
        why = why if len(lacking) == len(parts) else f"{listed(lacking)} did not count it: {why}"
        return replace(events[0], value=None, raw=None, coverage=None, missing=why)
    return summed(events, ("value", "raw"), coverage=min(e.coverage or 0 for e in events))


def _region(rows: Sequence[Row], names: Sequence[str]) -> Row:
    coverages = {n: [c for row in rows if (c := row.coverage.get(n)) is not None] for n in names}
    return summed(
        rows,
        ("calls", "seconds"),
        values={name: total(row.values.get(name) for row in rows) for name in names},
        raw={name: total(row.raw.get(name) for row in rows) for name in names},
        coverage={name: min(some, default=None) for name, some in coverages.items()},
    )


def _scope(tallies: Sequence[Tally]) -> Scope | None:
    scopes = [tally.scope for tally in tallies if tally.scope]
    if not scopes:
        return None
    modes = {name: mode for scope in scopes for name, mode in scope.modes.items()}
    alike = all(s.extent == scopes[0].extent and s.modes.items() <= modes.items() for s in scopes)
    if alike and len(scopes) == len(tallies):
        return Scope(scopes[0].extent, modes)
    return Scope("mixed", {})


def _scope_notes(parts: Parts) -> list[str]:
    by_scope: dict[str, list[Rank]] = {}
    for rank, tally in parts:
        by_scope.setdefault(described(tally.scope), []).append(rank)
    return [f"{listed(ranks)}: the scope is {words}." for words, ranks in by_scope.items()]


class JobCounts(Counts):
    """Counts are added over the ranks. `seconds` is the slowest rank's."""

    def __init__(self, parts: Parts, unreadable: dict[str, str]) -> None:
        self._parts, self.unreadable = parts, unreadable
        self.ranks = [rank for rank, _ in parts]
        tallies = [tally for _, tally in parts]
        names = list(dict.fromkeys(event.name for tally in tallies for event in tally.events))
        regions = gathered((row.region, row) for tally in tallies for row in tally.regions)
        notes = [*unreadable.values(), *merged_notes([(r, t.notes) for r, t in parts])]
        scope = _scope(tallies)
        if scope and scope.extent == "mixed":
            notes += _scope_notes(parts)
        super().__init__(
            Tally(
                seconds=max(tally.seconds for tally in tallies),
                events=[_event(name, parts) for name in names],
                threads=[_region([row], names) for tally in tallies for row in tally.threads],
                notes=notes,
                regions=[_region(rows, names) for rows in regions],
                region_threads=[_region([r], names) for t in tallies for r in t.region_threads],
                command=tallies[0].command,
                status=next((tally.status for tally in tallies if tally.status), tallies[0].status),
                scope=scope,
            )
        )

    @property
    def spread(self) -> dict[str, Spread | None]:
        """Over the ranks: of "seconds", of each event, and of each as "REGION: NAME"."""
        figures: dict[str, list[tuple[Rank, float | None]]] = {}
        for rank, tally in self._parts:
            own = {"seconds": tally.seconds, **{e.name: e.value for e in tally.events}}
            for row in tally.regions:
                in_region = {"seconds": row.seconds, **row.values}
                own |= {f"{row.region}: {name}": value for name, value in in_region.items()}
            for name, value in own.items():
                figures.setdefault(name, []).append((rank, value))
        return {name: spread_of(values) for name, values in figures.items()}

    def to_dict(self) -> dict[str, Any]:
        return super().to_dict() | {
            "ranks": [asdict(r) | {"values": dict(Counts(tally))} for r, tally in self._parts],
            "spread": {name: spread and asdict(spread) for name, spread in self.spread.items()},
            "unreadable": self.unreadable,
        }

    def to_text(self, per_thread: bool = False) -> str:
        spreads = {
            name: (spread, ".3f" if name.endswith("seconds") else ",.0f")
            for name, spread in self.spread.items()
        }
        return f"{super().to_text(per_thread)}\n\n{spread_table('over the ranks', spreads)}"
