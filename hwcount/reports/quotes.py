"""The lines of source that a report quotes."""

import textwrap
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from typing import NamedTuple

from hwcount.analysis.results import Access, Finding, Location
from hwcount.data.code import SourceFile

_MAX_MARKED_LINES = 4


class Quote(NamedTuple):
    file: str
    lines: dict[int, str]
    marked: set[int]  # the lines that the report is about; the others are context


def dedent_lines(lines: Iterable[str]) -> list[str]:
    return textwrap.dedent("\n".join(lines)).split("\n")


def file_title(file: str, sources: Mapping[str, SourceFile]) -> str:
    if file in sources and sources[file].newer_than_binary:
        return f"{file} (changed since the program was built)"
    return file


def _lines_to_mark(
    places: Iterable[Access | Location], sources: Mapping[str, SourceFile]
) -> dict[str, set[int]]:
    """Returns, by file, the first few of these lines that can be quoted."""
    quotable = dict.fromkeys(
        (place.file, place.line)
        for place in places
        if place.file and place.line and place.file in sources
    )
    marked = defaultdict(set)
    for file, line in list(quotable)[:_MAX_MARKED_LINES]:
        marked[file].add(line)
    return marked


def quotes(finding: Finding, sources: Mapping[str, SourceFile]) -> Iterator[Quote]:
    """Yields the quotes of the allocation's line, and of those of the busiest accesses."""
    return quotes_of(
        [*finding.object.allocation[:1], *finding.accesses, *finding.neighbours], sources
    )


def quotes_of(
    places: Iterable[Access | Location], sources: Mapping[str, SourceFile]
) -> Iterator[Quote]:
    """Yields, for each file, the lines of the first few places and the line before each."""
    for file, marked in _lines_to_mark(places, sources).items():
        recorded = sources[file].lines
        wanted = marked | {line - 1 for line in marked}
        numbers = sorted(wanted & recorded.keys())
        texts = dedent_lines(recorded[number].expandtabs(4) for number in numbers)
        yield Quote(file, dict(zip(numbers, texts, strict=False)), marked)
