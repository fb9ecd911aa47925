"""The thread matrix as a heat map."""

from collections import Counter
from dataclasses import dataclass

from hwcount.analysis.explore.thread_matrix import MAX_PAIRS
from hwcount.analysis.results import Transfer
from hwcount.reports.page import limits

_SHADES = 6  # as page.css has


@dataclass(frozen=True)
class HeatMap:
    tids: list[int]
    hidden_threads: int
    counts: Counter[tuple[int, int]]  # by who took the line, and who lost it
    bounds: dict[int, int]  # the highest count of each shade
    most_unlisted: int  # that a blank cell may hide, where the analysis kept only some pairs

    def shade(self, count: int) -> int:
        return next(shade for shade, bound in self.bounds.items() if count <= bound)


def heat_map(transfers: list[Transfer]) -> HeatMap:
    involvement = Counter[int]()
    for transfer in transfers:
        involvement[transfer.taken_by] += transfer.count
        involvement[transfer.taken_from] += transfer.count
    tids = {tid for tid, _ in involvement.most_common(limits.THREADS)}
    counts = Counter[tuple[int, int]]()
    for transfer in transfers:
        if transfer.taken_by in tids and transfer.taken_from in tids:
            counts[transfer.taken_by, transfer.taken_from] += transfer.count
    highest = max(counts.values(), default=0)
    # Small counts give several shades one bound, which goes to the strongest of them.
    shades = {highest * shade // _SHADES: shade for shade in range(1, _SHADES + 1)}
    bounds = {shade: bound for bound, shade in shades.items() if bound}
    most_unlisted = transfers[-1].count if len(transfers) == MAX_PAIRS else 0
    return HeatMap(sorted(tids), len(involvement) - len(tids), counts, bounds, most_unlisted)
