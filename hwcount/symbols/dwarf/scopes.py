"""A function's variables, and where DWARF says that they are."""

from collections import deque
from collections.abc import Iterator
from typing import Any, NamedTuple

from elftools.dwarf.dwarf_expr import DWARFExprParser
from elftools.dwarf.locationlists import LocationParser

from hwcount.elf.damage import Damaged
from hwcount.symbols.dwarf.types import attribute, children, deeper, name_of, referent

_HOLD_FUNCTIONS = ("namespace", "module", "subprogram", "structure_type", "class_type")
_SCOPES = ("DW_TAG_lexical_block", "DW_TAG_inlined_subroutine")


class Location(NamedTuple):
    start: int
    end: int
    operations: list[Any]


class Local(NamedTuple):
    name: str
    type: Any
    locations: list[Location]
    # The ranges of each inlined call that it lies in, outermost first.
    inlined_in: list[list[tuple[int, int]]]


class Scope(NamedTuple):
    entry: int
    frame_base: list[Any]
    variables: list[Local]  # outer and earlier ones first


def _number(die: Any, name: str) -> int | None:
    value = attribute(die, name)
    if value is not None and not isinstance(value, int):
        raise Damaged(f"DW_AT_{name} at offset {die.offset} is not a number")
    return value


def _absolute(entries: list[Any], die: Any) -> Iterator[tuple[int, int, Any]]:
    base = _number(die.cu.get_top_DIE(), "low_pc") or 0
    for entry in entries:
        if hasattr(entry, "base_address"):
            base = entry.base_address
        elif hasattr(entry, "begin_offset"):
            shift = 0 if entry.is_absolute else base
            yield entry.begin_offset + shift, entry.end_offset + shift, entry


def _ranges(die: Any) -> list[tuple[int, int]]:
    if (offset := _number(die, "ranges")) is not None:
        if not (lists := die.dwarfinfo.range_lists()):
            raise Damaged("the section of address ranges is missing")
        entries = lists.get_range_list_at_offset(offset, die.cu)
        return [(start, end) for start, end, _ in _absolute(entries, die)]
    low, high = _number(die, "low_pc"), _number(die, "high_pc")
    if low is None or high is None:
        return []
    return [(low, high if "addr" in die.attributes["DW_AT_high_pc"].form else low + high)]


def within(ranges: list[tuple[int, int]], address: int) -> bool:
    return any(start <= address < end for start, end in ranges)


def _declared(die: Any, depth: int = 0) -> Any:
    origin = None if name_of(die) else referent(die, "abstract_origin")
    return _declared(origin, deeper(depth)) if origin else die


class Scopes:
    def __init__(self, info: Any) -> None:
        self._info, self._table = info, info.get_aranges()
        self._lists = LocationParser(info.location_lists())
        self._expressions = DWARFExprParser(info.structs)

    def _unit(self, address: int) -> Any:
        if self._table and (offset := self._table.cu_offset_at_addr(address)) is not None:
            return self._info.get_CU_at(offset)
        units = self._info.iter_CUs()
        return next((u for u in units if within(_ranges(u.get_top_DIE()), address)), None)

    def _function(self, address: int) -> Any:
        """Breadth first: most definitions are at the top, and a library's namespaces are vast."""
        unit = self._unit(address)
        pending = deque([unit.get_top_DIE()] if unit else [])
        while pending:
            for child in children(pending.popleft()):
                if child.tag == "DW_TAG_subprogram" and within(_ranges(child), address):
                    return child
                # The parser leaves a tag that it does not know as a number.
                holds = str(child.tag).endswith(_HOLD_FUNCTIONS) or child.tag == _SCOPES[0]
                if holds and child.has_children and not attribute(child, "declaration"):
                    pending.append(child)
        return None

    def _locations(self, die: Any, ranges: list[tuple[int, int]]) -> list[Location]:
        found = self._lists.parse_from_attribute(
            die.attributes["DW_AT_location"], die.cu["version"], die
        )
        spans = _absolute(found, die) if isinstance(found, list) else ((*r, found) for r in ranges)
        return [
            Location(start, end, self._expressions.parse_expr(entry.loc_expr))
            for start, end, entry in spans
        ]

    def _locals(
        self, scope: Any, inlined_in: list[list[tuple[int, int]]], depth: int = 0
    ) -> Iterator[Local]:
        ranges = _ranges(scope)
        for die in children(scope):
            if die.tag in _SCOPES:
                inlined = [_ranges(die)] if die.tag == _SCOPES[1] else []
                yield from self._locals(die, inlined_in + inlined, deeper(depth))
            elif "DW_AT_location" in die.attributes and (name := name_of(_declared(die))):
                kind = referent(die, "type") or referent(_declared(die), "type")
                if kind:
                    yield Local(name, kind, self._locations(die, ranges), inlined_in)

    def at(self, address: int) -> Scope | None:
        if not (function := self._function(address)):
            return None
        base = attribute(function, "frame_base")
        base = self._expressions.parse_expr(base) if isinstance(base, list) else []
        return Scope(_ranges(function)[0][0], base, list(self._locals(function, [])))
