"""The counts of a job's ranks."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import asdict, replace
from typing import Any, TypeAlias

from hwcount.analysis.compare.identity import group_alike
from hwcount.analysis.compare.ranks import (
    Rank,
    Spread,
    job_status,
    merge_notes,
    name_ranks,
    spread_of,
)
from hwcount.analysis.compare.sums import add_fields, total
from hwcount.counting.counts import Counts
from hwcount.counting.scope import Scope, describe_scope
from hwcount.counting.tally import CountRow, EventCount, Tally
from hwcount.jobs.spread_table import SpreadRow, spread_table

RankTallies: TypeAlias = Sequence[tuple[Rank, Tally]]


def _merge_event(name: str, parts: RankTallies) -> EventCount:
    """Returns the event's total, which is missing unless every rank counted it."""
    events = []
    lacking = []
    for rank, tally in parts:
        event = next((event for event in tally.events if event.name == name), None)
        if event:
            events.append(event)
        if not event or event.value is None:
            lacking.append(rank)
    if not lacking:
        coverage = min(event.coverage or 0 for event in events)
        return add_fields(events, ("value", "raw"), coverage=coverage)

    why = next((event.missing for event in events if event.missing), "it was not asked for")
    if len(lacking) < len(parts):
        why = f"{name_ranks(lacking)} did not count it: {why}"
    return replace(events[0], value=None, raw=None, coverage=None, missing=why)


def _lowest_coverage(rows: Sequence[CountRow], name: str) -> float | None:
    coverages = [row.coverage.get(name) for row in rows]
    return min((coverage for coverage in coverages if coverage is not None), default=None)


def _merge_rows(rows: Sequence[CountRow], names: Sequence[str]) -> CountRow:
    """Returns the total of these rows, with an entry for each of the job's events."""
    return add_fields(
        rows,
        ("calls", "seconds"),
        values={name: total(row.values.get(name) for row in rows) for name in names},
        raw={name: total(row.raw.get(name) for row in rows) for name in names},
        coverage={name: _lowest_coverage(rows, name) for name in names},
    )


def _merge_scopes(tallies: Sequence[Tally]) -> Scope | None:
    scopes = [tally.scope for tally in tallies if tally.scope]
    if not scopes:
        return None
    extent = scopes[0].extent
    modes: dict[str, Any] = {}
    for scope in scopes:
        modes |= scope.modes
    agree = all(scope.extent == extent and scope.modes.items() <= modes.items() for scope in scopes)
    if agree and len(scopes) == len(tallies):
        return Scope(extent, modes)
    return Scope("mixed", {})


def _scope_notes(parts: RankTallies) -> list[str]:
    ranks_by_scope: dict[str, list[Rank]] = defaultdict(list)
    for rank, tally in parts:
        ranks_by_scope[describe_scope(tally.scope)].append(rank)
    return [
        f"{name_ranks(ranks)}: the scope is {scope}." for scope, ranks in ranks_by_scope.items()
    ]


def _merge_tallies(parts: RankTallies, unreadable: Sequence[str]) -> Tally:
    tallies = [tally for _, tally in parts]
    names = list(dict.fromkeys(event.name for tally in tallies for event in tally.events))
    threads = [row for tally in tallies for row in tally.threads]
    regions = [row for tally in tallies for row in tally.regions]
    region_threads = [row for tally in tallies for row in tally.region_threads]

    scope = _merge_scopes(tallies)
    notes = [*unreadable, *merge_notes([(rank, tally.notes) for rank, tally in parts])]
    if scope and scope.extent == "mixed":
        notes += _scope_notes(parts)
    return Tally(
        seconds=max(tally.seconds for tally in tallies),
        events=[_merge_event(name, parts) for name in names],
        threads=[_merge_rows([row], names) for row in threads],
        notes=notes,
        regions=[_merge_rows(rows, names) for rows in group_alike(regions, lambda row: row.region)],
        region_threads=[_merge_rows([row], names) for row in region_threads],
        command=tallies[0].command,
        status=job_status([tally.status for tally in tallies]),
        scope=scope,
    )


def _named_figures(tally: Tally) -> dict[str, float | None]:
    figures: dict[str, float | None] = {"seconds": tally.seconds}
    for event in tally.events:
        figures[event.name] = event.value
    for row in tally.regions:
        figures[f"{row.region}: seconds"] = row.seconds
        for name, value in row.values.items():
            figures[f"{row.region}: {name}"] = value
    return figures


class JobCounts(Counts):
    """Counts are added over the ranks. `seconds` is the slowest rank's."""

    def __init__(self, parts: RankTallies, unreadable: dict[str, str]) -> None:
        self._parts = parts
        self.unreadable = unreadable
        self.ranks = [rank for rank, _ in parts]
        super().__init__(_merge_tallies(parts, list(unreadable.values())))

    @property
    def spread(self) -> dict[str, Spread | None]:
        """The spread over the ranks of "seconds", of each event, and of each "REGION: NAME"."""
        figures: dict[str, list[tuple[Rank, float | None]]] = defaultdict(list)
        for rank, tally in self._parts:
            for name, value in _named_figures(tally).items():
                figures[name].append((rank, value))
        return {name: spread_of(values) for name, values in figures.items()}

    def to_dict(self) -> dict[str, Any]:
        ranks = [asdict(rank) | {"values": dict(Counts(tally))} for rank, tally in self._parts]
        spreads = {name: asdict(one) if one else None for name, one in self.spread.items()}
        return super().to_dict() | {
            "ranks": ranks,
            "spread": spreads,
            "unreadable": self.unreadable,
        }

    def to_text(self, per_thread: bool = False) -> str:
        rows = [
            SpreadRow(name, spread, ".3f" if name.endswith("seconds") else ",.0f")
            for name, spread in self.spread.items()
        ]
        return "\n".join([super().to_text(per_thread), "", *spread_table(rows)])
