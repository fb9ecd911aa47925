"""The thread matrix as a heat map."""

from collections import Counter
from dataclasses import dataclass

from hwcount.analysis.explore.thread_matrix import MAX_PAIRS
from hwcount.analysis.results import Transfer
from hwcount.reports.page import limits

_SHADES = 6  # as styles/threads.css has


@dataclass(frozen=True)
class HeatMap:
    tids: list[int]
    hidden_threads: int
    counts: Counter[tuple[int, int]]  # by who took the line, and who lost it
    bounds: dict[int, int]  # the highest count of each shade
    max_unlisted: int  # the count that a blank cell may hide, if only some pairs were kept

    def shade(self, count: int) -> int:
        return next(shade for shade, bound in self.bounds.items() if count <= bound)


def _shade_bounds(highest_count: int) -> dict[int, int]:
    # Small counts give several shades one bound, which goes to the strongest of them.
    shade_of_bound = {highest_count * shade // _SHADES: shade for shade in range(1, _SHADES + 1)}
    return {shade: bound for bound, shade in shade_of_bound.items() if bound}


def heat_map(transfers: list[Transfer]) -> HeatMap:
    involvement = Counter[int]()
    for transfer in transfers:
        involvement[transfer.taken_by] += transfer.count
        involvement[transfer.taken_from] += transfer.count
    tids = {tid for tid, _ in involvement.most_common(limits.MAX_THREADS)}
    counts = Counter[tuple[int, int]]()
    for transfer in transfers:
        if transfer.taken_by in tids and transfer.taken_from in tids:
            counts[transfer.taken_by, transfer.taken_from] += transfer.count
    return HeatMap(
        tids=sorted(tids),
        hidden_threads=len(involvement) - len(tids),
        counts=counts,
        bounds=_shade_bounds(max(counts.values(), default=0)),
        max_unlisted=transfers[-1].count if len(transfers) == MAX_PAIRS else 0,
    )
