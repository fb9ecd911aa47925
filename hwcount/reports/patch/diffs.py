"""Replacements in files as a unified diff."""

import difflib
import re
from collections.abc import Iterator, Sequence

from hwcount.reports.patch.sources import Replacement, Source


def _lines(text: str) -> list[str]:
    """Unlike splitlines, this ends a line only where `patch` does."""
    return re.findall(r"[^\n]*\n|[^\n]+", text)


def _changed_text(source: Source, changes: Sequence[Replacement]) -> str:
    """Two findings may ask for a change in one place. The first is made."""
    parts, position, taken = [], 0, set()
    for change in sorted(changes, key=lambda change: change.start):
        if change.start >= position and change.start not in taken:
            parts += [source.text[position : change.start], change.text]
            position = change.end
            taken.add(change.start)
    return "".join(parts) + source.text[position:]


def _diff_of(source: Source, changes: Sequence[Replacement]) -> Iterator[str]:
    name = source.name + ("\t" if " " in source.name else "")  # or a space would end the name
    old, new = _lines(source.text), _lines(_changed_text(source, changes))
    for line in difflib.unified_diff(old, new, f"a/{name}", f"b/{name}"):
        yield line if line.endswith("\n") else f"{line}\n\\ No newline at end of file\n"


def unified_diff(changes: Sequence[Replacement]) -> str:
    lines: list[str] = []
    for source in sorted({change.source for change in changes}, key=lambda source: source.name):
        lines += _diff_of(source, [change for change in changes if change.source == source])
    return "".join(lines)
