"""A comparison as GitHub's Markdown, for a pull request or a job's summary."""

import re
from collections.abc import Iterable, Iterator

from hwcount._util.file_kinds import MARKDOWN_MARK
from hwcount._util.plain_text import harmless
from hwcount.reports.diff.outline import Outline, Row, Section
from hwcount.reports.phrases import shorten

_MAX_NAME_CHARACTERS = 200
_SPECIAL = re.compile(r"[\\`*_\[\]<>&~$#!]")
# GitHub makes links of these, and notifies whom they name, even where they are escaped.
_LINKED = re.compile(r"(\S*(?:@|://|www\.|#\d)\S*)")


def _code(text: str) -> str:
    text = shorten(harmless(text), _MAX_NAME_CHARACTERS)
    fence = "`" * (max(map(len, re.findall("`+", text)), default=0) + 1)
    padding = " " if "`" in text else ""
    return f"{fence}{padding}{text}{padding}{fence}" if text.strip() else ""


def _words(text: str) -> str:
    parts = _LINKED.split(harmless(text))
    return "".join(
        _code(part) if number % 2 else _SPECIAL.sub(r"\\\g<0>", part)
        for number, part in enumerate(parts)
    )


def _prose(text: str) -> str:
    """What stands between backticks stays code."""
    parts = re.split("`([^`]+)`(?![`\\w])", text)
    return "".join(_code(part) if number % 2 else _words(part) for number, part in enumerate(parts))


def _table_line(cells: Iterable[str]) -> str:
    escaped = (cell.replace("|", "\\|") for cell in cells)  # a bar ends a cell even within code
    return f"| {' | '.join(escaped)} |"


def _row(row: Row) -> str:
    is_urgent = row.change in ("new", "worse") and not row.is_accepted
    label = f"**{row.label}**" if is_urgent else row.label
    return _table_line([label, _code(row.name), *map(_words, row.cells)])


def _section(section: Section) -> Iterator[str]:
    figures = len(section.headings) - 1 - section.word_cells
    rules = ["---"] * (2 + section.word_cells) + ["---:"] * figures
    heading = [_table_line(["change", *section.headings]), _table_line(rules)]
    yield "\n".join([*heading, *map(_row, section.rows)])
    yield _prose(section.legend)
    yield "\n".join(
        f"- {', '.join(map(_code, remark.names))}: {_prose(remark.text)}"
        for remark in section.remarks
    )


def render_markdown(outline: Outline) -> str:
    runs = [
        f"- {run.label}: {_code(run.command)}{': ' if run.command else ''}{_words(run.facts)}"
        for run in outline.runs
    ]
    blocks = [MARKDOWN_MARK, "### hwcount", f"**{outline.headline}**", "\n".join(runs)]
    for section in outline.sections:
        blocks += _section(section)
    blocks += [f"Note: {_prose(note)}" for note in outline.notes]
    return "\n\n".join(filter(None, blocks)) + "\n"
