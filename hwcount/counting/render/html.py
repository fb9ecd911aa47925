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


def _with_footer(table: Sequence[Sequence[str]], rows: int, modelled: Sequence[str]) -> str:
    return _table(table[0], table[1:]) + paragraphs(text.footer_lines(table, rows, modelled))


def _row_table(rows: Sequence[CountRow], modelled: Sequence[str]) -> str:
    return _with_footer(text.row_cells(rows, modelled), len(rows), modelled) if rows else ""


def _place_table(tally: Tally) -> str:
    table = text.place_cells(tally)
    if not tally.by or not table:
        return ""
    return _with_footer(table, len(tally.by.rows), tally.modelled_names())


def counts_html(tally: Tally, per_thread: bool) -> str:
    modelled = tally.modelled_names()
    return (
        paragraphs(text.command_lines(tally))
        + _table(("event", "count", "remark"), text.event_cells(tally))
        + _row_table(tally.threads if per_thread else [], modelled)
        + _row_table(tally.region_threads if per_thread else tally.regions, modelled)
        + _place_table(tally)
        + paragraphs(text.closing_lines(tally))
    )


def regions_html(tally: Tally) -> str:
    table = _row_table(tally.regions, tally.modelled_names())
    return (table or paragraphs(["No region has ended."])) + paragraphs(text.closing_lines(tally))
