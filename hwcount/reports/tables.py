"""Groupings and annotated code, as a terminal shows them."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import PurePath

from hwcount._util.plain_text import aligned, harmless
from hwcount.analysis.explore.annotation import AnnotatedFunction, AnnotatedRow, Annotation
from hwcount.analysis.explore.grouping import Grouping
from hwcount.analysis.plurals import plural, plural_is
from hwcount.defaults import CODE_KEYS
from hwcount.reports.phrases import count_title, counts_at_calls, shorten, shown_columns
from hwcount.reports.quotes import dedent_lines

MAX_ROWS = 40
_MAX_CELL_CHARACTERS = 70
_CONTEXT_INSTRUCTIONS = 5  # on each side of one that has a count
_NUMBERS_THAT_ARE_NAMES = ("tid", "pid", "line", "node")


def _cell(column: str, value: object) -> str:
    if value is None:
        return "-"
    if isinstance(value, int) and column not in _NUMBERS_THAT_ARE_NAMES:
        return f"{value:,}"
    text = PurePath(str(value)).name if column == "file" else str(value)
    return shorten(text, _MAX_CELL_CHARACTERS)


def not_measured_text(reason: str) -> str:
    return f"Not measured. {harmless(reason)}"


def grouping_text(grouping: Grouping) -> str:
    if grouping.single_threaded and grouping.key not in CODE_KEYS:
        return (
            f"Misses by {grouping.key} were not measured. The model keeps one thread's misses only "
            "by code, so try --by line."
        )
    if not grouping.rows:
        return f"There are no samples or sharing misses to group by {grouping.key}."
    columns = shown_columns(grouping)
    table = [[count_title(column) for column in columns]]
    for row in grouping.rows:
        table.append([_cell(column, row[column]) for column in columns])
    sides = "".join(">" if isinstance(grouping.rows[0][name], int) else "<" for name in columns)
    lines = aligned(table, sides)
    if hidden := grouping.row_count - len(grouping.rows):
        lines.append(f"and {plural(hidden, 'more row')}, which --json gives")
    return "\n".join(lines)


def _with_counts(
    rows: Sequence[AnnotatedRow], texts: Sequence[str], columns: list[str]
) -> list[str]:
    """Returns a table of the texts, each with its row's counts and fields."""
    table = [[*map(count_title, columns), ""]]
    for row, text in zip(rows, texts, strict=True):
        if not row.follows and row is not rows[0]:
            table.append([""] * len(columns) + ["..."])
        counts = [f"{row.counts[name]:,}" if row.counts[name] else "" for name in columns]
        if row.fields:
            text += f"    <- {', '.join(row.fields)}"
        table.append([*counts, text])
    return aligned(table, ">" * len(columns) + "<")


def _near_counts(rows: Sequence[AnnotatedRow]) -> list[AnnotatedRow]:
    """Returns the rows that have counts, with some context."""
    shown: set[int] = set()
    for index, row in enumerate(rows):
        if row.counts:
            shown.update(range(index - _CONTEXT_INSTRUCTIONS, index + _CONTEXT_INSTRUCTIONS + 1))
    return [
        replace(row, follows=row.follows and index - 1 in shown)
        for index, row in enumerate(rows)
        if index in shown
    ]


def _function_lines(function: AnnotatedFunction, columns: list[str]) -> Iterator[str]:
    module = f" in {PurePath(function.module).name}" if function.module else ""
    yield harmless(f"== {function.name}{module}")

    for file in dict.fromkeys(row.file or "" for row in function.source):
        rows = [row for row in function.source if row.file == file]
        texts = dedent_lines(harmless(row.text or "") for row in rows)
        numbered = [f"{row.line:>5} | {text}" for row, text in zip(rows, texts, strict=True)]
        yield ""
        yield harmless(file)
        yield from _with_counts(rows, numbered, columns)

    rows = _near_counts(function.instructions)
    texts = [
        f"{row.line or '':>5} {row.offset:>8x}  {row.text or '(not recorded)'}" for row in rows
    ]
    yield ""
    yield from _with_counts(rows, texts, columns)
    yield ""


def annotation_text(annotation: Annotation, source: str) -> str:
    if not annotation.functions:
        return "No code was seen to annotate."
    lines: list[str] = []
    for function in annotation.functions:
        lines += _function_lines(function, annotation.columns)
    if hidden := annotation.function_count - len(annotation.functions):
        lines.append(f"{plural_is(hidden, 'more function')} not shown. --function chooses one.")
    if annotation.counts_at_calls:
        lines.append(counts_at_calls(source))
    return "\n".join(lines).rstrip()
