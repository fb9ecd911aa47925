"""Counts as a notebook shows them."""

from collections.abc import Iterable, Sequence
from html import escape

from hwcount._util.plain_text import harmless
from hwcount.counting.render import text
from hwcount.counting.tally import CountRow, Tally


def _element(tag: str, words: str, side: str) -> str:
    return f'<{tag} style="text-align: {side}">{escape(harmless(words))}</{tag}>'


def _table(columns: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    sides = ["left" if column in text.WORD_COLUMNS else "right" for column in columns]

    def row(tag: str, cells: Sequence[str]) -> str:
        elements = [_element(tag, cell, side) for cell, side in zip(cells, sides, strict=True)]
        return f"<tr>{''.join(elements)}</tr>"

    body = "".join(row("td", cells) for cells in rows)
    return f"<table><thead>{row('th', columns)}</thead><tbody>{body}</tbody></table>"


def paragraphs(lines: Iterable[str]) -> str:
    return "".join(_element("p", line, "left") for line in lines)


def _row_table(rows: Sequence[CountRow]) -> str:
    if not rows:
        return ""
    heading, *cells = text.row_cells(rows)
    return _table(heading, cells) + paragraphs(text.hidden_rows_lines(rows))


def counts_html(tally: Tally, per_thread: bool) -> str:
    return (
        paragraphs(text.command_lines(tally))
        + _table(("event", "count", "remark"), text.event_cells(tally))
        + _row_table(tally.threads if per_thread else [])
        + _row_table(tally.region_threads if per_thread else tally.regions)
        + paragraphs(text.closing_lines(tally))
    )


def regions_html(tally: Tally) -> str:
    table = _row_table(tally.regions) or paragraphs(["No region has ended."])
    return table + paragraphs(text.closing_lines(tally))
