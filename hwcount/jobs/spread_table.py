"""The table of how some figures vary over a job's ranks."""

from collections.abc import Iterable
from typing import NamedTuple

from hwcount._util.plain_text import aligned
from hwcount.analysis.compare.ranks import Spread


class SpreadRow(NamedTuple):
    name: str
    spread: Spread | None  # a row with None is left out
    number_format: str


def spread_table(rows: Iterable[SpreadRow]) -> list[str]:
    table = [["over the ranks", "ranks", "min", "median", "max", "at rank"]]
    for name, spread, number_format in rows:
        if spread:
            figures = [format(x, number_format) for x in (spread.min, spread.median, spread.max)]
            table.append([name, f"{spread.ranks:,}", *figures, str(spread.max_rank)])
    return aligned(table, "<>")
