"""Counts as a notebook shows them."""

import shlex
from collections.abc import Iterable, Sequence
from html import escape

from hwcount.counting.metrics import derive_metrics
from hwcount.counting.tally import Row, Tally
from hwcount.counting.text import _MOST_ROWS, _cell, _number, _remark, note_lines
from hwcount.plain_text import harmless

_ROW_LABELS = {"region": "", "pid": "", "tid": "", "thread": "", "calls": ",", "seconds": ".6f"}
_WORDS = ("event", "remark", "region", "thread")


def _element(tag: str, text: str, side: str) -> str:
    return f'<{tag} style="text-align: {side}">{escape(harmless(text))}</{tag}>'


def _table(columns: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    sides = ["left" if column in _WORDS else "right" for column in columns]

    def row(tag: str, cells: Sequence[str]) -> str:
        pairs = zip(cells, sides, strict=True)
        return f"<tr>{''.join(_element(tag, *pair) for pair in pairs)}</tr>"

    body = "".join(row("td", cells) for cells in rows)
    return f"<table><thead>{row('th', columns)}</thead><tbody>{body}</tbody></table>"


def paragraphs(lines: Iterable[str]) -> str:
    return "".join(_element("p", line, "left") for line in lines)


def _row_table(rows: Sequence[Row]) -> str:
    if not rows:
        return ""
    keys = [key for key in _ROW_LABELS if any(getattr(row, key) is not None for row in rows)]

    def cells(row: Row) -> list[str]:
        values = ((getattr(row, key), _ROW_LABELS[key]) for key in keys)
        labels = ["" if value is None else format(value, style) for value, style in values]
        return labels + [_cell(row, name) for name in row.values]

    hidden = len(rows) - _MOST_ROWS
    table = _table([*keys, *rows[0].values], map(cells, rows[:_MOST_ROWS]))
    return table + paragraphs([f"and {hidden:,} more rows"] * (hidden > 0))


def counts_html(tally: Tally, per_thread: bool) -> str:
    values = {event.name: event.value for event in tally.events}
    rows = [[event.name, _number(event.value), _remark(event)] for event in tally.events]
    rows += [[n, f"{v:.3f}", ""] for n, v in derive_metrics(values, tally.seconds).items()]
    rows += [["seconds", f"{tally.seconds:.6f}", ""]]
    status = f" (exit status {tally.status})" if tally.status else ""
    return (
        paragraphs([shlex.join(tally.command) + status] if tally.command else [])
        + _table(("event", "count", "remark"), rows)
        + _row_table(tally.threads * per_thread)
        + _row_table(tally.region_threads if per_thread else tally.regions)
        + paragraphs(note_lines(tally))
    )


def regions_html(tally: Tally) -> str:
    table = _row_table(tally.regions) or paragraphs(["No region has ended."])
    return table + paragraphs(note_lines(tally))
