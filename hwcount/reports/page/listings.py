"""Annotated source and disassembly, cut to size."""

import textwrap
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import groupby

from hwcount._util.plain_text import harmless
from hwcount.analysis.explore.annotation import Annotated, AnnotatedFunction, Annotation
from hwcount.reports.page import limits

_REACH = 8  # rows on each side of one that was seen
_HOT_SHARE = 0.05  # of the function's sharing


@dataclass(frozen=True)
class Row:
    anchor: str
    code: Annotated
    text: str | None
    after_gap: bool
    hot: bool


@dataclass(frozen=True)
class Listing:
    anchor: str
    function: AnnotatedFunction
    files: dict[str, list[Row]]
    instructions: list[Row]
    hidden_lines: int  # of those that were seen
    hidden_instructions: int


def _sharing(counts: Counter[str]) -> int:
    return counts["false"] + counts["true"]


def _chosen(rows: Sequence[Annotated], most: int) -> tuple[list[int], int]:
    """The busiest rows, then as much around them as fits; and how many seen rows did not fit."""
    seen = [index for index, row in enumerate(rows) if row.counts or row.fields]
    seen.sort(key=lambda index: (-_sharing(rows[index].counts), -rows[index].counts.total()))
    steps = sorted(range(-_REACH, _REACH + 1), key=abs)
    near = dict.fromkeys(index + step for step in steps for index in seen[:most])
    chosen = [index for index in near if 0 <= index < len(rows)][:most]
    return sorted(chosen), max(len(seen) - most, 0)


def _rows(code: Sequence[Annotated], chosen: list[int], prefix: str, sharing: int) -> list[Row]:
    texts = textwrap.dedent("\n".join(harmless(code[n].text or "") for n in chosen)).split("\n")
    return [
        Row(
            anchor=f"{prefix}{index}",
            code=code[index],
            text=None if code[index].text is None else texts[at],
            after_gap=at > 0 and not (code[index].follows and chosen[at - 1] == index - 1),
            hot=_sharing(code[index].counts) > _HOT_SHARE * sharing,
        )
        for at, index in enumerate(chosen)
    ]


def _listing(anchor: str, function: AnnotatedFunction, most_rows: int) -> Listing:
    source, sharing = function.source, _sharing(function.counts)
    lines, hidden_lines = _chosen(source, most_rows)
    files = {
        file: _rows(source, list(own), f"{anchor}s", sharing)
        for file, own in groupby(lines, lambda index: source[index].file or "")
    }
    chosen, hidden_instructions = _chosen(function.instructions, most_rows)
    instructions = _rows(function.instructions, chosen, f"{anchor}i", sharing)
    return Listing(anchor, function, files, instructions, hidden_lines, hidden_instructions)


def listings(annotation: Annotation, all_rows: int) -> list[Listing]:
    functions = annotation.functions
    most_rows = min(limits.LISTING_ROWS, all_rows // max(len(functions), 1))
    return [_listing(f"f{n}", function, most_rows) for n, function in enumerate(functions)]
