"""One name for all of a function that has no symbol.

Each instruction of such a function is called after its own address, as `libz.so+0x4a10`. Totals
need the function, so they call it after the span of its instructions that were seen, as
`libz.so+0x4a10..0x4b32`.
"""

import re
from bisect import bisect_right
from collections import defaultdict
from dataclasses import replace
from typing import NamedTuple

from hwcount.analysis.results import Location
from hwcount.analysis.verdict.accesses import source_location
from hwcount.data.code import InstructionInfo
from hwcount.data.recording import Catalogue

_ONLY_AN_ADDRESS = re.compile(r"(.+\+)?0x[0-9a-f]+")


class _Span(NamedTuple):
    first: int  # an offset in the module
    last: int
    name: str


def is_nameless(function: str) -> bool:
    return _ONLY_AN_ADDRESS.fullmatch(function) is not None


def _span_of(instructions: list[InstructionInfo]) -> _Span:
    first = min(instructions, key=lambda code: code.offset)
    last = max(instructions, key=lambda code: code.offset)
    name = first.frames[-1].function
    if last.offset != first.offset:
        name += f"..{last.frames[-1].function.rpartition('+')[2]}"
    return _Span(first.offset, last.offset, name)


class FunctionNames:
    """The names from one run. They serve other runs of its program too, such as a job's ranks."""

    def __init__(self, catalogue: Catalogue) -> None:
        functions: dict[int, list[InstructionInfo]] = defaultdict(list)
        for code in catalogue.code:
            if is_nameless(code.frames[-1].function):
                functions[code.function_id].append(code)
        # Spans can overlap where a function's bounds were guessed, so what was seen is kept too.
        self._seen: dict[tuple[str | None, int], str] = {}
        self._spans: dict[str | None, list[_Span]] = defaultdict(list)
        for instructions in functions.values():
            span = _span_of(instructions)
            self._spans[instructions[0].module].append(span)
            self._seen |= {(code.module, code.offset): span.name for code in instructions}
        for spans in self._spans.values():
            spans.sort()

    def of(self, function: str, module: str | None, offset: int) -> str:
        """Returns the name to total an instruction under, given the name that it has itself."""
        if not is_nameless(function):
            return function
        if name := self._seen.get((module, offset)):
            return name
        spans = self._spans.get(module, [])
        index = bisect_right(spans, offset, key=lambda span: span.first) - 1
        return spans[index].name if index >= 0 and offset <= spans[index].last else function

    def of_compiled(self, code: InstructionInfo) -> str:
        """Returns the name of the compiled function that holds an instruction."""
        return self.of(code.frames[-1].function, code.module, code.offset)

    def locations(self, catalogue: Catalogue) -> list[Location]:
        """Returns the source location of each instruction, with its function's name."""
        locations = []
        for number, code in enumerate(catalogue.code):
            location = source_location(catalogue, number)
            function = self.of(location.function, code.module, code.offset)
            locations.append(replace(location, function=function))
        return locations
