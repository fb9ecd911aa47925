"""The counts of a job's ranks."""

from collections import defaultdict
from collections.abc import Collection, Sequence
from dataclasses import asdict, replace
from typing import Any

from hwcount._util.plain_text import harmless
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
from hwcount.jobs.modelled import RankTallies, merge_places, separate_cache_notes, unlike_events
from hwcount.jobs.spread_table import SpreadRow, spread_table


def _merge_caveats(events: Sequence[tuple[Rank, EventCount]]) -> str | None:
    """Returns each caveat once, with its ranks unless all have it."""
    ranks_by_caveat: dict[str, list[Rank]] = defaultdict(list)
    for rank, event in events:
        for caveat in dict.fromkeys(event.caveat.split("; ") if event.caveat else ()):
            ranks_by_caveat[caveat].append(rank)
    caveats = [
        caveat if len(ranks) == len(events) else f"{caveat} ({name_ranks(ranks).lower()})"
        for caveat, ranks in ranks_by_caveat.items()
    ]
    return "; ".join(caveats) or None


def _merge_event(name: str, parts: RankTallies, why_unlike: str | None) -> EventCount:
    """Returns the event's total, which is missing unless every rank counted it, and all alike."""
    by_rank = []
    lacking = []
    for rank, tally in parts:
        event = next((event for event in tally.events if event.name == name), None)
        if event:
            by_rank.append((rank, event))
        if not event or event.value is None:
            lacking.append(rank)
    events = [event for _, event in by_rank]
    # If any rank's rows are modelled, the job's must be marked.
    first = next((event for event in events if event.modelled), events[0])
    uncounted = replace(first, value=None, raw=None, coverage=None)
    if why_unlike:
        return replace(uncounted, missing=why_unlike, caches=[])
    if not lacking:
        return add_fields(
            events,
            ("value", "raw"),
            coverage=min(event.coverage or 0 for event in events),
            quality=next((event.quality for event in events if event.caveat), first.quality),
            caveat=_merge_caveats(by_rank),
        )

    why = next((event.missing for event in events if event.missing), "it was not asked for")
    if len(lacking) < len(parts):
        why = f"{name_ranks(lacking)} did not count it: {why}"
    return replace(uncounted, missing=why)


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


def _without_events(tally: Tally, names: Collection[str]) -> Tally:
    """Returns the tally with no count of these events, in its totals or in its rows."""
    nothing = dict.fromkeys(names)

    def emptied(rows: Sequence[CountRow]) -> list[CountRow]:
        return [
            replace(
                row,
                values=row.values | nothing,
                raw=row.raw | nothing,
                coverage=row.coverage | nothing,
            )
            for row in rows
        ]

    return replace(
        tally,
        events=[replace(one, value=None) if one.name in names else one for one in tally.events],
        threads=emptied(tally.threads),
        regions=emptied(tally.regions),
        region_threads=emptied(tally.region_threads),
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
    unlike = unlike_events(parts)
    tallies = [_without_events(tally, unlike) for _, tally in parts]
    names = list(dict.fromkeys(event.name for tally in tallies for event in tally.events))
    threads = [row for tally in tallies for row in tally.threads]
    regions = [row for tally in tallies for row in tally.regions]
    region_threads = [row for tally in tallies for row in tally.region_threads]

    scope = _merge_scopes(tallies)
    notes_by_rank, cache_notes = separate_cache_notes(parts)
    notes = [*unreadable, *merge_notes(notes_by_rank), *cache_notes]
    if scope and scope.extent == "mixed":
        notes += _scope_notes(parts)
    if len(tallies) == 2 and all(tally.rank is None for tally in tallies):
        # Counts do not show whether the program was rebuilt in between.
        notes.append("This report adds up two runs. `hwcount diff` compares them.")
    job = Tally(
        seconds=max(tally.seconds for tally in tallies),
        events=[_merge_event(name, parts, unlike.get(name)) for name in names],
        threads=[_merge_rows([row], names) for row in threads],
        notes=notes,
        regions=[_merge_rows(rows, names) for rows in group_alike(regions, lambda row: row.region)],
        region_threads=[_merge_rows([row], names) for row in region_threads],
        command=tallies[0].command,
        status=job_status([tally.status for tally in tallies]),
        scope=scope,
    )
    return merge_places(job, parts)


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

    def __init__(
        self, parts: RankTallies, unreadable: dict[str, str], warning: str | None = None
    ) -> None:
        self.warning = warning  # that the files come from different programs
        self._parts = parts
        self.unreadable = unreadable
        self.ranks = [rank for rank, _ in parts]
        super().__init__(_merge_tallies(parts, list(unreadable.values())))

    @property
    def spread(self) -> dict[str, Spread | None]:
        """The spread over the ranks of "seconds", of each event, and of each "REGION: NAME"."""
        figures: dict[str, list[tuple[Rank, float | None]]] = defaultdict(list)
        unlike = unlike_events(self._parts)
        for rank, tally in self._parts:
            for name, value in _named_figures(_without_events(tally, unlike)).items():
                figures[name].append((rank, value))
        return {name: spread_of(values) for name, values in figures.items()}

    def to_dict(self, by: str | None = None) -> dict[str, Any]:
        ranks = [
            asdict(rank) | {"values": dict(Counts(tally)), "modelled": tally.modelled_names()}
            for rank, tally in self._parts
        ]
        spreads = {name: asdict(one) if one else None for name, one in self.spread.items()}
        return super().to_dict(by) | {
            "ranks": ranks,
            "spread": spreads,
            "unreadable": self.unreadable,
            "warning": self.warning,
        }

    def _marked(self, figure: str) -> str:
        name = figure.rpartition(": ")[2]  # without its region
        if name in self.modelled:
            return f"{figure} (modelled)"
        return f"{figure} (slowed)" if name == "seconds" and self.modelled else figure

    def to_text(self, per_thread: bool = False, by: str | None = None) -> str:
        rows = [
            SpreadRow(self._marked(name), spread, ".3f" if name.endswith("seconds") else ",.0f")
            for name, spread in self.spread.items()
        ]
        opening = [f"Warning: {harmless(self.warning)}", ""] if self.warning else []
        return "\n".join([*opening, super().to_text(per_thread, by), "", *spread_table(rows)])
