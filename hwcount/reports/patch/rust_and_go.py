"""Padding a struct in Rust and in Go."""

import re
from contextlib import suppress

from hwcount.analysis.results import Alignment
from hwcount.reports.patch.records import Record
from hwcount.reports.patch.sources import Folder, NoPatch, Replacement, insertion


def _line_before(record: Record, position: int, text: str, separator: str) -> Replacement:
    """`separator` follows the text where that cannot have a line of its own."""
    source = record.source
    indent = source.indent_at(position)
    if source.line_start(position) + len(indent) == position:
        separator = source.newline + indent
    return insertion(source, position, text + separator)


def align_in_rust(record: Record, line_size: int) -> list[Replacement]:
    attributes = re.split(r"[;{}]", record.source.code[: record.start])[-1]
    if found := re.search(r"\brepr\s*\([^\]]*\b(packed|transparent)\b", attributes):
        raise NoPatch(f"{record.name} is repr({found[1]}), which rules out an alignment")
    if any(int(size) >= line_size for size in re.findall(r"\balign\s*\((\d+)\)", attributes)):
        return []
    return [_line_before(record, record.start, f"#[repr(align({line_size}))]", " ")]


def _check_literals_have_keys(folder: Folder, record: Record) -> None:
    """A literal that lists the fields in order would lack the new one."""
    unkeyed = rf"(?<![\w\]]){record.name}\{{\s*(?!\w+\s*:|[\s}}])"
    among_elements = rf"\]\*?{record.name}\{{(?:[^{{}}]|\{{[^{{}}]*\}})*?\{{\s*(?!\w+\s*:|[\s}}])"
    for path in sorted((folder.root / record.source.name).parent.glob("*.go")):
        found = None
        with suppress(NoPatch):
            source = folder.read(path)
            found = re.search(f"{unkeyed}|{among_elements}", source.code)
        if found:
            raise NoPatch(
                f"{source.place(found.start())} lists the fields of {record.name} in order"
            )


def pad_in_go(
    folder: Folder, record: Record, wanted: Alignment, line_size: int
) -> list[Replacement]:
    """Go cannot align a type, but a gap of a whole line separates its sides wherever they lie."""
    _check_literals_have_keys(folder, record)
    source, outline, gap = record.source, record.outline, f"_ [{line_size}]byte"
    if gap in " ".join(source.code[record.opener : record.closer].split()):
        return []
    changes = []
    for name in wanted.members:
        found = re.compile(rf"(?m)(?:^|;)\s*({re.escape(name)})\b").search(outline)
        if not found:
            raise NoPatch(f"{name} does not begin a declaration in {record.name}")
        changes.append(_line_before(record, found.start(1), gap, "; "))
    if wanted.members:
        return changes
    last = len(outline.rstrip())
    if source.line_at(last) == source.line_at(record.closer):
        return [insertion(source, last, f"{'' if outline[last - 1] == ';' else ';'} {gap}")]
    line = source.indent_at(last) + gap + source.newline
    return [insertion(source, source.line_start(record.closer), line)]
