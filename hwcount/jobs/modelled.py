"""What modelled counts need when a job's ranks are added up."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from typing import TypeAlias

from hwcount.analysis.compare.ranks import Rank, name_ranks
from hwcount.counting.model.caches import cache_notes, spell_caches
from hwcount.counting.places import NOT_PLACED, add_up, remainder
from hwcount.counting.tally import EventCount, Tally

RankTallies: TypeAlias = Sequence[tuple[Rank, Tally]]


def _how_counted(event: EventCount) -> str:
    if not event.modelled:
        return "measured"
    return f"modelled with --cache {spell_caches(event.caches)}" if event.caches else "modelled"


def unlike_events(parts: RankTallies) -> dict[str, str]:
    """Returns the reason, for each event whose counts in the ranks may not be added up."""
    ranks_by_way: dict[str, dict[str, list[Rank]]] = defaultdict(lambda: defaultdict(list))
    for rank, tally in parts:
        for event in tally.events:
            if event.modelled or event.value is not None:
                ranks_by_way[event.name][_how_counted(event)].append(rank)
    reasons = {}
    for name, ways in ranks_by_way.items():
        if len(ways) > 1:
            clauses = (f"{way} in {name_ranks(ranks).lower()}" for way, ranks in ways.items())
            reasons[name] = f"its counts cannot be added up, as it was {', but '.join(clauses)}"
    return reasons


def separate_cache_notes(parts: RankTallies) -> tuple[list[tuple[Rank, list[str]]], list[str]]:
    """Returns each rank's notes, and apart from them those on caches if the ranks' differ.

    Otherwise the first rank's caches would be given for all, since only the figures differ.
    """
    ranks_by_note: dict[str, list[Rank]] = defaultdict(list)
    for rank, tally in parts:
        caches = max((event.caches for event in tally.events), key=len, default=[])
        for note in cache_notes(caches):
            ranks_by_note[note].append(rank)
    apart = ranks_by_note if len(ranks_by_note) > 1 else {}
    others = [(rank, [note for note in tally.notes if note not in apart]) for rank, tally in parts]
    return others, [f"{name_ranks(ranks)}: {note}" for note, ranks in apart.items()]


def merge_places(job: Tally, parts: RankTallies) -> Tally:
    """Returns the job's tally with the ranks' places, which are lines only if all kept lines."""
    totals = job.modelled_totals()
    kept = [tally.by for _, tally in parts if tally.by]
    if not kept or not totals:
        return job
    key = "line" if all(places.key == "line" for places in kept) else "function"
    rows = [row for places in kept for row in places.rows]
    notes = list(job.notes)
    if without := [rank for rank, tally in parts if not tally.by]:
        notes.append(
            f"{name_ranks(without)} kept no counts by {key}, so those are in the row {NOT_PLACED}."
        )
    return replace(job, by=add_up(key, [*rows, remainder(totals, rows)], list(totals)), notes=notes)
