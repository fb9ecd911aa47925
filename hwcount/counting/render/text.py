"""Counts as a terminal shows them."""

import shlex
from collections.abc import Collection, Sequence
from pathlib import PurePath

from hwcount._util.plain_text import aligned, harmless
from hwcount.counting.metrics import derive_metrics, modelled_metrics
from hwcount.counting.places import PlaceRow
from hwcount.counting.scope import describe_scope
from hwcount.counting.tally import CountRow, EventCount, Tally

_MAX_ROWS = 200
_MAX_PLACES = 20
_MAX_FUNCTION_CHARACTERS = 100  # in a terminal; one of C++ can have thousands
_FULL_COVERAGE = 0.9995  # more than this would be shown as 100.0%
_ROW_KEYS = ("region", "pid", "tid", "thread", "calls", "seconds")
WORD_COLUMNS = ("event", "remark", "region", "thread", "where", "function")
_MODELLED_MARK = "*"


def _number(value: int | None) -> str:
    return "missing" if value is None else f"{value:,}"


def _origin(is_modelled: bool) -> str:
    """Returns the remark on a figure of a run that was under the model."""
    return "modelled" if is_modelled else "includes the model's own work"


def _remark(event: EventCount, is_slowed: bool) -> str:
    remarks = ["ns"] if event.name.partition(":")[0] == "TASK_CLOCK" else []
    if is_slowed and event.value is not None:
        remarks.append(_origin(event.modelled))
    if event.coverage is not None and 0 < event.coverage < _FULL_COVERAGE:
        scaled = f"estimated from {event.raw:,}" if event.raw != event.value else "not scaled"
        remarks.append(f"{scaled}: counted {event.coverage:.1%} of the time")
    if event.caveat and event.value is not None:
        remarks.append(f"approximate: {event.caveat}")
    return "; ".join(remarks)


def _count_cell(row: CountRow, name: str) -> str:
    number = _number(row.values[name])
    is_estimate = row.values[name] != row.raw[name]
    return f"~{number}" if is_estimate else number


def _key_cell(value: object) -> str:
    if value is None:
        return ""
    return f"{value:.6f}" if isinstance(value, float) else str(value)


def _heading(column: str, modelled: Collection[str]) -> str:
    if column == "seconds" and modelled:
        return "seconds (slowed)"
    return column + _MODELLED_MARK if column in modelled else column


def row_cells(rows: Sequence[CountRow], modelled: Collection[str]) -> list[list[str]]:
    """Returns the heading and the first rows. A column that no row has a value for is left out."""
    keys = [key for key in _ROW_KEYS if any(getattr(row, key) is not None for row in rows)]
    table = [[_heading(column, modelled) for column in (*keys, *rows[0].values)]]
    for row in rows[:_MAX_ROWS]:
        key_cells = [_key_cell(getattr(row, key)) for key in keys]
        table.append(key_cells + [_count_cell(row, name) for name in row.values])
    return table


def _where(row: PlaceRow) -> str:
    name = PurePath(row.file or row.module or "").name
    return f"{name}:{row.line}" if row.line else name


def place_cells(tally: Tally) -> list[list[str]]:
    """Returns the heading and the largest rows, with each one's share of the first event."""
    totals = tally.modelled_totals()
    if not tally.by or not totals:
        return []
    first = next(iter(totals))
    table = [["share", *(_heading(name, totals) for name in totals), "where", "function"]]
    for row in tally.by.rows[:_MAX_PLACES]:
        share = f"{row.values[first] / totals[first]:.1%}" if totals[first] else ""
        table.append([share, *map(_number, row.values.values()), _where(row), row.function])
    return table


def footer_lines(table: Sequence[Sequence[str]], rows: int, modelled: Collection[str]) -> list[str]:
    """Returns what goes under a table that shows the first of that many rows."""
    hidden = rows - (len(table) - 1)
    lines = [f"and {hidden:,} more rows, which the JSON has"] if hidden > 0 else []
    return [*lines, f"{_MODELLED_MARK} modelled"] if modelled else lines


def _table(table: Sequence[Sequence[str]], rows: int, modelled: Collection[str]) -> list[str]:
    sides = "".join("<" if key in WORD_COLUMNS else ">" for key in table[0])
    return aligned(table, sides) + footer_lines(table, rows, modelled)


def row_table(rows: Sequence[CountRow], modelled: Collection[str]) -> list[str]:
    return _table(row_cells(rows, modelled), len(rows), modelled) if rows else []


def _shortened(function: str) -> str:
    if len(function) <= _MAX_FUNCTION_CHARACTERS:
        return function
    return function[: _MAX_FUNCTION_CHARACTERS - 3] + "..."


def _place_table(tally: Tally) -> list[str]:
    table = [[*cells, _shortened(function)] for *cells, function in place_cells(tally)]
    return _table(table, len(tally.by.rows), tally.modelled_names()) if tally.by and table else []


def event_cells(tally: Tally) -> list[list[str]]:
    values = {event.name: event.value for event in tally.events}
    modelled = tally.modelled_names()
    is_slowed = bool(modelled)
    table = [[one.name, _number(one.value), _remark(one, is_slowed)] for one in tally.events]
    for name, metric in derive_metrics(values, tally.seconds, modelled).items():
        remark = _origin(name in modelled_metrics(modelled)) if is_slowed else ""
        table.append([name, f"{metric:.3f}", remark])
    table.append(["seconds", f"{tally.seconds:.6f}", "slowed by the model" if is_slowed else ""])
    return table


def command_lines(tally: Tally) -> list[str]:
    status = f" (exit status {tally.status})" if tally.status else ""
    return [harmless(shlex.join(tally.command)) + status] if tally.command else []


def _scope_lines(tally: Tally) -> list[str]:
    lines = [f"Scope: {harmless(describe_scope(tally.scope))}."]
    if tally.regions and tally.scope and tally.scope.extent != "regions":
        lines.append("A region counts each thread while it is in the region.")
    return lines


def closing_lines(tally: Tally) -> list[str]:
    """Returns the lines that give the scope and the notes."""
    by_reason: dict[str, list[str]] = {}
    for event in tally.events:
        if event.missing:
            by_reason.setdefault(event.missing, []).append(event.name)
    notes = [f"{', '.join(names)} missing: {why}" for why, names in by_reason.items()]
    return _scope_lines(tally) + [f"Note: {harmless(note)}" for note in (*notes, *tally.notes)]


def render_counts(tally: Tally, per_thread: bool) -> str:
    modelled = tally.modelled_names()
    sections = [
        command_lines(tally),
        aligned(event_cells(tally), "<><"),
        row_table(tally.threads if per_thread else [], modelled),
        row_table(tally.region_threads if per_thread else tally.regions, modelled),
        _place_table(tally),
        closing_lines(tally),
    ]
    return "\n\n".join("\n".join(lines) for lines in sections if lines)
