"""Where on the page a piece of code is listed."""

from bisect import bisect_right
from collections.abc import Sequence
from itertools import chain

from hwcount.analysis.results import Instruction
from hwcount.data.recording import Catalogue
from hwcount.reports.page.listings import Listing


def _instruction_starts(catalogue: Catalogue) -> dict[tuple[str | None, int], int]:
    starts = {}
    for code in catalogue.code:
        listed = catalogue.disassembly.get(code.function_id, [])
        index = bisect_right(listed, code.offset, key=lambda one: one.offset) - 1
        if index >= 0 and code.offset < listed[index].offset + listed[index].size:
            starts[code.module, code.offset] = listed[index].offset
    return starts


class Anchors:
    """Each method gives None for code that was left out."""

    def __init__(
        self, listings: Sequence[Listing], instructions: Sequence[Instruction], catalogue: Catalogue
    ) -> None:
        # The compiled source's addresses lie inside the calls that report the accesses.
        self._starts = _instruction_starts(catalogue)
        self._functions: dict[str, str] = {}
        self._lines: dict[tuple[str | None, str | None, int | None], str] = {}
        self._instructions: dict[tuple[str | None, int | None], str] = {}
        for listing in listings:
            function = listing.function
            self._functions.setdefault(function.name, listing.anchor)
            for row in chain(*listing.files.values()):
                self._lines.setdefault((function.name, row.code.file, row.code.line), row.anchor)
            for row in listing.instructions:
                self._instructions[function.module, row.code.offset] = row.anchor
        # A line that two listings show is best seen where it is busiest.
        rows = [row for listing in listings for row in chain(*listing.files.values())]
        for row in sorted(rows, key=lambda row: -row.code.counts.total()):
            self._lines.setdefault((None, row.code.file, row.code.line), row.anchor)
        # An inlined or nameless function has no listing of its own: lead to its busiest code.
        for one in instructions:
            if one.function not in self._functions and (anchor := self.instruction(one)):
                self._functions[one.function] = anchor

    def function(self, name: str) -> str | None:
        return self._functions.get(name)

    def line(self, function: str | None, file: str | None, line: int | None) -> str | None:
        """Code with no line leads to its function's disassembly."""
        if not line:
            return self.function(function or "")
        return self._lines.get((function, file, line)) or self._lines.get((None, file, line))

    def instruction(self, one: Instruction) -> str | None:
        start = self._starts.get((one.module, one.offset), one.offset)
        return self._instructions.get((one.module, start))
