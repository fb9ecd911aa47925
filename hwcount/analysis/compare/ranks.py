"""The ranks of a job, and how a figure varies over them."""

import statistics
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from hwcount.analysis.compare.identity import group_alike

_MAX_NAMED_RANKS = 5


@dataclass(frozen=True)
class Rank:
    rank: int  # or, outside a job, its file's place in the list
    host: str | None
    file: str
    status: int | None
    seconds: float


@dataclass(frozen=True)
class Spread:
    ranks: int  # that measured it
    min: float
    median: float
    max: float
    max_rank: int


def spread_of(figures: Iterable[tuple[Rank, float | None]]) -> Spread | None:
    """Returns the spread over the ranks that have the figure, or None if none has."""
    known = [(rank.rank, value) for rank, value in figures if value is not None]
    if not known:
        return None
    values = [value for _, value in known]
    highest = max(values)
    max_rank = min(rank for rank, value in known if value == highest)
    return Spread(len(values), min(values), statistics.median(values), highest, max_rank)


def name_ranks(ranks: Sequence[Rank]) -> str:
    """Returns the start of a sentence, such as "Ranks 1, 3"."""
    noun = "Ranks" if len(ranks) > 1 else "Rank"
    text = f"{noun} {', '.join(str(rank.rank) for rank in ranks[:_MAX_NAMED_RANKS])}"
    if len(ranks) > _MAX_NAMED_RANKS:
        text += f" and {len(ranks) - _MAX_NAMED_RANKS:,} more"
    return text


def _without_figures(note: str) -> str:
    return "".join(filter(str.isalpha, note))


def distinct_notes(notes_by_rank: Sequence[tuple[Rank, Sequence[str]]]) -> list[str]:
    """Returns each note once, with its ranks unless all have it.

    Notes that differ only in their figures are given as the first rank has them.
    """
    ranks = [rank for rank, _ in notes_by_rank]
    all_notes = [(rank, note) for rank, notes in notes_by_rank for note in notes]
    merged = []
    for alike in group_alike(all_notes, lambda pair: _without_figures(pair[1])):
        _, note = alike[0]
        if len(alike) != len(ranks):
            note = f"{name_ranks([rank for rank, _ in alike])}: {note}"
        merged.append(note)
    return merged


def merge_notes(notes_by_rank: Sequence[tuple[Rank, Sequence[str]]]) -> list[str]:
    """Returns the notes of a job: those of its ranks, and those about its ranks."""
    ranks = [rank for rank, _ in notes_by_rank]
    merged = distinct_notes(notes_by_rank)
    if failed := [rank for rank in ranks if rank.status]:
        which = ", the first" if len(failed) > 1 else ""
        merged.append(f"{name_ranks(failed)} failed{which} with status {failed[0].status}.")
    occurrences = Counter(rank.rank for rank in ranks)
    if repeated := [number for number, count in occurrences.items() if count > 1]:
        merged.append(f"Rank {repeated[0]} appears more than once. Are these files from one job?")
    return merged


def job_status(statuses: Sequence[int | None]) -> int | None:
    """Returns the first failure's exit status, or else the first rank's."""
    return next((status for status in statuses if status), statuses[0])
