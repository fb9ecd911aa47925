"""Where on the page a piece of code is listed."""

from collections.abc import Sequence

from hwcount.analysis.explore.annotation import instruction_start
from hwcount.analysis.results import Instruction
from hwcount.data.recording import Catalogue
from hwcount.reports.page.listings import FunctionListing


def _instruction_starts(catalogue: Catalogue) -> dict[tuple[str | None, int], int]:
    """Returns where each recorded address's instruction starts, by module and offset."""
    starts = {}
    for code in catalogue.code:
        start = instruction_start(catalogue.disassembly.get(code.function_id, []), code.offset)
        if start is not None:
            starts[code.module, code.offset] = start
    return starts


class Anchors:
    """Each method returns the id of an element, or None for code that was left out."""

    def __init__(
        self,
        listings: Sequence[FunctionListing],
        instructions: Sequence[Instruction],
        catalogue: Catalogue,
    ) -> None:
        self._starts = _instruction_starts(catalogue)
        self._functions: dict[str, str] = {}
        # By function, file and line. A function of None stands for any.
        self._lines: dict[tuple[str | None, str | None, int | None], str] = {}
        self._instructions: dict[tuple[str | None, int | None], str] = {}  # by module and offset
        for listing in listings:
            function = listing.function
            self._functions.setdefault(function.name, listing.anchor)
            for row in listing.source_rows:
                self._lines.setdefault((function.name, row.code.file, row.code.line), row.anchor)
            for row in listing.instructions:
                self._instructions[function.module, row.code.offset] = row.anchor

        # A line that two listings show is best seen where it is busiest.
        rows = [row for listing in listings for row in listing.source_rows]
        for row in sorted(rows, key=lambda row: -row.code.counts.total()):
            self._lines.setdefault((None, row.code.file, row.code.line), row.anchor)

        # An inlined or nameless function has no listing of its own, so lead to its busiest code.
        for instruction in instructions:
            if anchor := self.instruction(instruction):
                self._functions.setdefault(instruction.function, anchor)

    def function(self, name: str) -> str | None:
        return self._functions.get(name)

    def line(self, function: str | None, file: str | None, line: int | None) -> str | None:
        """Code with no line leads to its function's disassembly."""
        if not line:
            return self.function(function or "")
        return self._lines.get((function, file, line)) or self._lines.get((None, file, line))

    def instruction(self, instruction: Instruction) -> str | None:
        start = self._starts.get((instruction.module, instruction.offset), instruction.offset)
        return self._instructions.get((instruction.module, start))
