"""Annotated source and disassembly, cut to size."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import groupby

from hwcount._util.plain_text import harmless
from hwcount.analysis.explore.annotation import AnnotatedFunction, AnnotatedRow, Annotation
from hwcount.analysis.results import PRIVATE_MISSES, SHARING_MISSES
from hwcount.reports.page import limits
from hwcount.reports.quotes import dedent_lines

_CONTEXT_ROWS = 8  # on each side of one that was seen
_HOT_PART = 0.05  # a row with over this part of its function's sharing or misses is highlighted


@dataclass(frozen=True)
class ListingRow:
    anchor: str
    code: AnnotatedRow
    text: str | None
    after_gap: bool
    highlight: str | None  # "hot" for sharing, and "misses" for the other misses


@dataclass(frozen=True)
class FunctionListing:
    anchor: str
    function: AnnotatedFunction
    files: dict[str, list[ListingRow]]
    instructions: list[ListingRow]
    hidden_lines: int  # of those that were seen
    hidden_instructions: int
    columns: list[str]  # the counts that any of its rows has

    @property
    def source_rows(self) -> list[ListingRow]:
        return [row for rows in self.files.values() for row in rows]


def _cost(counts: Counter[str], costs: Sequence[str]) -> int:
    return sum(counts[name] for name in costs)


def _weight(counts: Counter[str]) -> tuple[int, int, int]:
    return _cost(counts, SHARING_MISSES), _cost(counts, PRIVATE_MISSES), counts.total()


def _highlight(row: AnnotatedRow, function: AnnotatedFunction) -> str | None:
    for name, costs in (("hot", SHARING_MISSES), ("misses", PRIVATE_MISSES)):
        if _cost(row.counts, costs) > _HOT_PART * _cost(function.counts, costs):
            return name
    return None


def _choose_rows(rows: Sequence[AnnotatedRow], max_rows: int) -> tuple[list[int], int]:
    """Chooses the busiest rows, and then as much around them as fits.

    Returns their indices, and how many of the rows that were seen did not fit.
    """
    seen = [index for index, row in enumerate(rows) if row.counts or row.fields]
    seen.sort(key=lambda index: _weight(rows[index].counts), reverse=True)
    wanted: list[int] = []
    for distance in sorted(range(-_CONTEXT_ROWS, _CONTEXT_ROWS + 1), key=abs):
        wanted += [index + distance for index in seen[:max_rows]]
    existing = [index for index in dict.fromkeys(wanted) if 0 <= index < len(rows)]
    return sorted(existing[:max_rows]), max(len(seen) - max_rows, 0)


def _listing_rows(
    rows: Sequence[AnnotatedRow], chosen: list[int], anchor_prefix: str, function: AnnotatedFunction
) -> list[ListingRow]:
    texts = dedent_lines(harmless(rows[index].text or "") for index in chosen)
    listed = []
    for position, index in enumerate(chosen):
        row = rows[index]
        follows_previous = row.follows and chosen[position - 1] == index - 1
        listed.append(
            ListingRow(
                anchor=f"{anchor_prefix}{index}",
                code=row,
                text=None if row.text is None else texts[position],
                after_gap=position > 0 and not follows_previous,
                highlight=_highlight(row, function),
            )
        )
    return listed


def _list_function(
    anchor: str, function: AnnotatedFunction, columns: Sequence[str], max_rows: int
) -> FunctionListing:
    lines, hidden_lines = _choose_rows(function.source, max_rows)
    files = {}
    for file, in_file in groupby(lines, lambda index: function.source[index].file or ""):
        files[file] = _listing_rows(function.source, list(in_file), f"{anchor}s", function)
    chosen, hidden_instructions = _choose_rows(function.instructions, max_rows)
    instructions = _listing_rows(function.instructions, chosen, f"{anchor}i", function)
    used = [name for name in columns if function.counts[name]]
    return FunctionListing(
        anchor, function, files, instructions, hidden_lines, hidden_instructions, used
    )


def list_functions(annotation: Annotation, max_all_rows: int) -> list[FunctionListing]:
    functions = annotation.functions
    max_rows = min(limits.MAX_LISTING_ROWS, max_all_rows // max(len(functions), 1))
    return [
        _list_function(f"f{number}", function, annotation.columns, max_rows)
        for number, function in enumerate(functions)
    ]
