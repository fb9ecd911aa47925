"""Counts as a terminal shows them."""

import shlex
from collections.abc import Sequence

from hwcount._util.plain_text import aligned, harmless
from hwcount.counting.metrics import derive_metrics
from hwcount.counting.scope import describe_scope
from hwcount.counting.tally import CountRow, EventCount, Tally

_MAX_ROWS = 200
_FULL_COVERAGE = 0.9995  # more than this would be shown as 100.0%
_ROW_KEYS = ("region", "pid", "tid", "thread", "calls", "seconds")
WORD_COLUMNS = ("event", "remark", "region", "thread")


def _number(value: int | None) -> str:
    return "missing" if value is None else f"{value:,}"


def _remark(event: EventCount) -> str:
    remarks = ["ns"] if event.name.partition(":")[0] == "TASK_CLOCK" else []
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


def row_cells(rows: Sequence[CountRow]) -> list[list[str]]:
    """Returns the heading and the first rows. A column that no row has a value for is left out."""
    keys = [key for key in _ROW_KEYS if any(getattr(row, key) is not None for row in rows)]
    table = [[*keys, *rows[0].values]]
    for row in rows[:_MAX_ROWS]:
        key_cells = [_key_cell(getattr(row, key)) for key in keys]
        table.append(key_cells + [_count_cell(row, name) for name in row.values])
    return table


def hidden_rows_lines(rows: Sequence[CountRow]) -> list[str]:
    hidden = len(rows) - _MAX_ROWS
    return [f"and {hidden:,} more rows, which the JSON has"] if hidden > 0 else []


def row_table(rows: Sequence[CountRow]) -> list[str]:
    if not rows:
        return []
    table = row_cells(rows)
    sides = "".join("<" if key in WORD_COLUMNS else ">" for key in table[0])
    return aligned(table, sides) + hidden_rows_lines(rows)


def event_cells(tally: Tally) -> list[list[str]]:
    values = {event.name: event.value for event in tally.events}
    table = [[event.name, _number(event.value), _remark(event)] for event in tally.events]
    for name, metric in derive_metrics(values, tally.seconds).items():
        table.append([name, f"{metric:.3f}", ""])
    table.append(["seconds", f"{tally.seconds:.6f}", ""])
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
    sections = [
        command_lines(tally),
        aligned(event_cells(tally), "<><"),
        row_table(tally.threads if per_thread else []),
        row_table(tally.region_threads if per_thread else tally.regions),
        closing_lines(tally),
    ]
    return "\n\n".join("\n".join(lines) for lines in sections if lines)
