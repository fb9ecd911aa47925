"""Groupings and annotated code, as a terminal shows them."""

import textwrap
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import PurePath

from hwcount._util.plain_text import aligned, harmless
from hwcount.analysis.explore.annotation import Annotated, AnnotatedFunction, Annotation
from hwcount.analysis.explore.grouping import Grouping
from hwcount.reports.phrases import CALLS_COUNT, count_title

MAX_ROWS = 40
_MAX_CELL = 70
_NEAR = 5  # instructions
_LABELS = ("tid", "pid", "line", "node")


def _cell(column: str, value: object) -> str:
    if isinstance(value, int) and column not in _LABELS:
        return f"{value:,}"
    text = "-" if value is None else PurePath(str(value)).name if column == "file" else str(value)
    return text if len(text) <= _MAX_CELL else f"{text[:_MAX_CELL]}..."


def grouping_text(grouping: Grouping) -> str:
    if not grouping.rows:
        return f"No sample or sharing miss was seen to group by {grouping.key}."
    columns, hidden = grouping.columns, grouping.row_count - len(grouping.rows)
    table = [list(map(count_title, columns))]
    table += [[_cell(column, row[column]) for column in columns] for row in grouping.rows]
    sides = "".join(">" if isinstance(value, int) else "<" for value in grouping.rows[0].values())
    more = [f"and {hidden:,} more rows, which --json gives"] * (hidden > 0)
    return "\n".join(aligned(table, sides) + more)


def _listing(rows: Sequence[Annotated], texts: Sequence[str], columns: list[str]) -> Iterator[str]:
    table = [[*map(count_title, columns), ""]]
    for row, text in zip(rows, texts, strict=True):
        if not row.follows and row is not rows[0]:
            table.append([""] * len(columns) + ["..."])
        counts = [f"{row.counts[name]:,}" if row.counts[name] else "" for name in columns]
        table.append([*counts, text + f"    <- {', '.join(row.fields)}" * bool(row.fields)])
    yield from aligned(table, ">" * len(columns) + "<")


def _near_counts(rows: Sequence[Annotated]) -> list[Annotated]:
    near = {
        n + step for n, row in enumerate(rows) if row.counts for step in range(-_NEAR, _NEAR + 1)
    }
    return [
        replace(row, follows=row.follows and n - 1 in near)
        for n, row in enumerate(rows)
        if n in near
    ]


def _function(function: AnnotatedFunction, columns: list[str]) -> Iterator[str]:
    module = f" in {PurePath(function.module).name}" if function.module else ""
    yield harmless(f"== {function.name}{module}")
    for file in dict.fromkeys(row.file or "" for row in function.source):
        rows = [row for row in function.source if row.file == file]
        texts = textwrap.dedent("\n".join(harmless(row.text or "") for row in rows)).split("\n")
        texts = [f"{row.line:>5} | {text}" for row, text in zip(rows, texts, strict=True)]
        yield from ("", harmless(file), *_listing(rows, texts, columns))
    rows = _near_counts(function.instructions)
    texts = [f"{r.line or '':>5} {r.offset:>8x}  {r.text or '(not recorded)'}" for r in rows]
    yield from ("", *_listing(rows, texts, columns), "")


def annotation_text(annotation: Annotation, source: str) -> str:
    lines = [line for f in annotation.functions for line in _function(f, annotation.columns)]
    if hidden := annotation.function_count - len(annotation.functions):
        lines.append(f"Functions not shown: {hidden:,}. --function chooses one.")
    lines += [CALLS_COUNT] * (source == "compiled")
    return "\n".join(lines).rstrip() if annotation.functions else "No code was seen to annotate."
