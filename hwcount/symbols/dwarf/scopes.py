"""A function's variables, and where DWARF says that they are."""

from collections.abc import Iterator
from functools import cache
from typing import Any, NamedTuple

from elftools.dwarf.dwarf_expr import DWARFExprParser

from hwcount.elf.call_frames import AddressRange
from hwcount.elf.damage import Damaged
from hwcount.symbols.dwarf.alignments import declared_alignment
from hwcount.symbols.dwarf.entries import (
    attribute,
    children,
    has_attribute,
    name_of,
    one_deeper,
    referent,
)
from hwcount.symbols.work_budget import STEPS_PER_ADDRESS_RANGE, WorkBudget


class VariableLocation(NamedTuple):
    """Between these addresses of the code, this DWARF expression says where the variable is."""

    start: int
    end: int
    operations: list[Any]


class LocalVariable(NamedTuple):
    name: str
    type: Any
    locations: list[VariableLocation]
    # The ranges of each inlined call that it lies in, outermost first.
    inlined_in: list[list[AddressRange]]
    alignment: int = 1  # that its declaration asks for


class FunctionScope(NamedTuple):
    entry: int
    frame_base: list[Any]  # the DWARF expression that DW_OP_fbreg counts from
    variables: list[LocalVariable]  # outer and earlier ones first


def within(ranges: list[AddressRange], address: int) -> bool:
    return any(start <= address < end for start, end in ranges)


def _declaration(die: Any, depth: int = 0) -> Any:
    """Returns the entry that has a variable's name. An inlined copy only refers to that."""
    origin = None if name_of(die) else referent(die, "abstract_origin")
    return _declaration(origin, one_deeper(depth)) if origin else die


_expression_parser = cache(DWARFExprParser)


def operations_of(die: Any, expression: list[int]) -> list[Any]:
    operations: list[Any] = _expression_parser(die.cu.structs).parse_expr(expression)
    return operations


class ScopeReader:
    """Reads the scopes of functions from one binary's DWARF, and charges the budget for it."""

    def __init__(self, info: Any, budget: WorkBudget) -> None:
        self._info = info
        self._budget = budget

    def _locations(self, die: Any, scope_ranges: list[AddressRange]) -> list[VariableLocation]:
        items = die.locations(scope_ranges)
        self._budget.spend(STEPS_PER_ADDRESS_RANGE * len(items))
        return [
            VariableLocation(start, end, operations_of(die, expression))
            for (start, end), expression in items
        ]

    def _locals(
        self, scope: Any, inlined_in: list[list[AddressRange]], depth: int = 0
    ) -> Iterator[LocalVariable]:
        ranges = scope.code_ranges()
        for die in children(scope, self._budget):
            if die.tag == "DW_TAG_lexical_block":
                yield from self._locals(die, inlined_in, one_deeper(depth))
            elif die.tag == "DW_TAG_inlined_subroutine":
                yield from self._locals(die, [*inlined_in, die.code_ranges()], one_deeper(depth))
            elif has_attribute(die, "location"):
                declaration = _declaration(die)
                # Go marks a variable that it has moved to the heap, and types it as a pointer.
                name = name_of(declaration).removeprefix("&")
                if name and (type_entry := referent(die, "type") or referent(declaration, "type")):
                    locations = self._locations(die, ranges)
                    alignment = declared_alignment(declaration)
                    yield LocalVariable(name, type_entry, locations, inlined_in, alignment)

    def at(self, address: int) -> FunctionScope | None:
        """Returns the scope of the function that holds an address, if DWARF describes one."""
        if not (function := self._info.function_at(address)):
            return None
        encoded = attribute(function, "frame_base")
        frame_base = operations_of(function, encoded) if isinstance(encoded, list) else []
        if not (ranges := function.code_ranges()):
            raise Damaged(f"the function at offset {function.offset} has no code")
        return FunctionScope(ranges[0].start, frame_base, list(self._locals(function, [])))
