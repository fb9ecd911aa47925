"""A function's variables, and where DWARF says that they are."""

from collections import deque
from collections.abc import Iterator
from typing import Any, NamedTuple

from elftools.dwarf.dwarf_expr import DWARFExprParser
from elftools.dwarf.locationlists import LocationParser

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
    tag_of,
)
from hwcount.symbols.work_budget import STEPS_PER_ADDRESS_RANGE, WorkBudget

# The endings of the tags under which a function may be defined.
_FUNCTION_PARENTS = ("namespace", "module", "subprogram", "structure_type", "class_type")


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


def _number(die: Any, name: str) -> int | None:
    value = attribute(die, name)
    if value is not None and not isinstance(value, int):
        raise Damaged(f"DW_AT_{name} at offset {die.offset} is not a number")
    return value


def _with_absolute_ranges(items: list[Any], die: Any) -> Iterator[tuple[AddressRange, Any]]:
    """Yields each item of a range list or a location list, with the addresses that it covers."""
    base = _number(die.cu.get_top_DIE(), "low_pc") or 0
    for item in items:
        if hasattr(item, "base_address"):
            base = item.base_address
        elif hasattr(item, "begin_offset"):
            shift = 0 if item.is_absolute else base
            yield AddressRange(item.begin_offset + shift, item.end_offset + shift), item


def _code_ranges(die: Any) -> list[AddressRange]:
    if (offset := _number(die, "ranges")) is not None:
        if not (lists := die.dwarfinfo.range_lists()):
            raise Damaged("the section of address ranges is missing")
        items = lists.get_range_list_at_offset(offset, die.cu)
        return [covered for covered, _ in _with_absolute_ranges(items, die)]
    low, high = _number(die, "low_pc"), _number(die, "high_pc")
    if low is None or high is None:
        return []
    high_is_address = "addr" in die.attributes["DW_AT_high_pc"].form  # or else a length
    return [AddressRange(low, high if high_is_address else low + high)]


def within(ranges: list[AddressRange], address: int) -> bool:
    return any(start <= address < end for start, end in ranges)


def _declaration(die: Any, depth: int = 0) -> Any:
    """Returns the entry that has a variable's name. An inlined copy only refers to that."""
    origin = None if name_of(die) else referent(die, "abstract_origin")
    return _declaration(origin, one_deeper(depth)) if origin else die


def _may_define_functions(die: Any) -> bool:
    tag = tag_of(die)
    if not tag.endswith(_FUNCTION_PARENTS) and tag != "lexical_block":
        return False
    return bool(die.has_children and not attribute(die, "declaration"))


class ScopeReader:
    """Reads the scopes of functions from one binary's DWARF, and charges the budget for it."""

    def __init__(self, info: Any, budget: WorkBudget) -> None:
        self._info = info
        self._budget = budget
        self._units_by_address = info.get_aranges()
        self._location_parser = LocationParser(info.location_lists())
        self._expression_parser = DWARFExprParser(info.structs)

    def _unit_at(self, address: int) -> Any:
        if self._units_by_address:
            offset = self._units_by_address.cu_offset_at_addr(address)
            if offset is not None:
                return self._info.get_CU_at(offset)
        for unit in self._info.iter_CUs():
            self._budget.spend(STEPS_PER_ADDRESS_RANGE)
            if within(_code_ranges(unit.get_top_DIE()), address):
                return unit
        return None

    def _function_at(self, address: int) -> Any:
        unit = self._unit_at(address)
        # Breadth first: most definitions are at the top, and a library's namespaces are vast.
        pending = deque([unit.get_top_DIE()] if unit else [])
        while pending:
            for child in children(pending.popleft(), self._budget):
                if child.tag == "DW_TAG_subprogram" and within(_code_ranges(child), address):
                    return child
                if _may_define_functions(child):
                    pending.append(child)
        return None

    def _locations(self, die: Any, scope_ranges: list[AddressRange]) -> list[VariableLocation]:
        parsed = self._location_parser.parse_from_attribute(
            die.attributes["DW_AT_location"], die.cu["version"], die
        )
        if isinstance(parsed, list):
            items = list(_with_absolute_ranges(parsed, die))
        else:  # one expression holds throughout the scope
            items = [(covered, parsed) for covered in scope_ranges]
        self._budget.spend(STEPS_PER_ADDRESS_RANGE * len(items))
        return [
            VariableLocation(start, end, self._expression_parser.parse_expr(item.loc_expr))
            for (start, end), item in items
        ]

    def _locals(
        self, scope: Any, inlined_in: list[list[AddressRange]], depth: int = 0
    ) -> Iterator[LocalVariable]:
        ranges = _code_ranges(scope)
        for die in children(scope, self._budget):
            if die.tag == "DW_TAG_lexical_block":
                yield from self._locals(die, inlined_in, one_deeper(depth))
            elif die.tag == "DW_TAG_inlined_subroutine":
                yield from self._locals(die, [*inlined_in, _code_ranges(die)], one_deeper(depth))
            elif has_attribute(die, "location"):
                declaration = _declaration(die)
                name = name_of(declaration)
                if name and (type_entry := referent(die, "type") or referent(declaration, "type")):
                    locations = self._locations(die, ranges)
                    alignment = declared_alignment(declaration)
                    yield LocalVariable(name, type_entry, locations, inlined_in, alignment)

    def at(self, address: int) -> FunctionScope | None:
        """Returns the scope of the function that holds an address, if DWARF describes one."""
        if not (function := self._function_at(address)):
            return None
        encoded = attribute(function, "frame_base")
        frame_base = (
            self._expression_parser.parse_expr(encoded) if isinstance(encoded, list) else []
        )
        entry = _code_ranges(function)[0].start
        return FunctionScope(entry, frame_base, list(self._locals(function, [])))
