"""The ranks of a job, and how a figure varies over them."""

import statistics
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

from hwcount._util.plain_text import aligned

_MAX_NAMED = 5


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


def spread_of(values: Iterable[tuple[Rank, float | None]]) -> Spread | None:
    known = sorted((value, -rank.rank) for rank, value in values if value is not None)
    if not known:
        return None
    median = statistics.median(value for value, _ in known)
    return Spread(len(known), known[0][0], median, known[-1][0], -known[-1][1])


def spread_table(title: str, spreads: Mapping[str, tuple[Spread | None, str]]) -> str:
    """Each spread comes with the format of its figures."""
    table = [[title, "ranks", "min", "median", "max", "at rank"]]
    for name, (spread, style) in spreads.items():
        if spread:
            figures = (format(x, style) for x in (spread.min, spread.median, spread.max))
            table.append([name, f"{spread.ranks:,}", *figures, str(spread.max_rank)])
    return "\n".join(aligned(table, "<>"))


def listed(ranks: Sequence[Rank]) -> str:
    more = len(ranks) - _MAX_NAMED
    numbers = ", ".join(str(rank.rank) for rank in ranks[:_MAX_NAMED])
    return f"Rank{'s' * (len(ranks) > 1)} {numbers}" + f" and {more:,} more" * (more > 0)


def merged_notes(notes: Sequence[tuple[Rank, Sequence[str]]]) -> list[str]:
    """Those that differ only in their figures are given once, as the first rank has them."""
    kinds: dict[str, tuple[str, list[Rank]]] = {}
    for rank, own in notes:
        for note in own:
            kinds.setdefault("".join(filter(str.isalpha, note)), (note, []))[1].append(rank)
    merged = [
        note if len(ranks) == len(notes) else f"{listed(ranks)}: {note}"
        for note, ranks in kinds.values()
    ]
    if failed := [rank for rank, _ in notes if rank.status]:
        merged.append(f"{listed(failed)} failed, the first with status {failed[0].status}.")
    if repeated := [n for n, count in Counter(r.rank for r, _ in notes).items() if count > 1]:
        merged.append(f"Rank {repeated[0]} comes more than once: are these files of one job?")
    return merged
