"""`.eh_frame`: where functions start, even in stripped code, and how to find their callers.

The section has a frame description entry (FDE) for each function. Each FDE refers back to a common
information entry (CIE), which holds what several of them share. Go has `.debug_frame` instead,
which differs only in the heads of its entries.
"""

import struct
from bisect import bisect_right
from collections.abc import Iterator
from io import BytesIO
from typing import Any, NamedTuple

from elftools.dwarf.callframe import CIE, FDE, CallFrameInfo
from elftools.dwarf.dwarf_expr import DWARFExprParser
from elftools.dwarf.structs import DWARFStructs

from hwcount.elf.damage import Damaged, DamageLog

# Length, distance back to the CIE, start and size. Linkers write the last two as 32 bits,
# relative to their own place; an entry in any other form is found out when it is parsed.
_FDE_HEAD = struct.Struct("<IIiI")
# In .debug_frame: length, offset of the CIE, start and size.
_DEBUG_FDE_HEAD = struct.Struct("<IIQQ")
_DEBUG_CIE_MARK = 0xFFFFFFFF
_LENGTH_BYTES = 4
_START_OFFSET = 8  # of that field in an FDE
_MAX_FRAME_BYTES = 1 << 40
_STRUCTS = DWARFStructs(little_endian=True, dwarf_format=32, address_size=8)


class AddressRange(NamedTuple):
    start: int
    end: int

    @property
    def size(self) -> int:
        return self.end - self.start


class UnwindRule(NamedTuple):
    """The canonical frame address (CFA) is the register `cfa_register` plus `cfa_offset`."""

    cfa_register: int  # as DWARF numbers it
    cfa_offset: int
    return_offset: int | None  # from the CFA; None if still in the link register
    frame_pointer_offset: int | None  # from the CFA; None if still in its register
    cfa_is_saved: bool = False  # at that address, as in a function that realigns the stack
    is_outermost: bool = False


_OUTERMOST = UnwindRule(-1, 0, None, None, is_outermost=True)
_UNFOLLOWED = UnwindRule(-1, 0, None, None)


class _RuleFrom(NamedTuple):
    """The rule holds from this address up to that of the next one."""

    address: int
    rule: UnwindRule


class _IndexedFde(NamedTuple):
    start: int
    end: int
    offset: int  # in the section


def _saved_at(row: dict[Any, Any], register: int) -> int | None:
    """Returns the offset from the CFA at which a register is saved, if it is."""
    return row[register].arg if register in row and row[register].type == "OFFSET" else None


def _rule_of_expression(
    expression: list[int], return_offset: int | None, frame_pointer_offset: int | None
) -> UnwindRule:
    """Knows the two expressions that are common, from their first steps."""
    first, *rest = DWARFExprParser(_STRUCTS).parse_expr(expression)
    if first.op_name in ("DW_OP_breg6", "DW_OP_breg7") and return_offset:
        register, offset = int(first.op_name[-1]), first.args[0]
        names = [step.op_name for step in rest]
        if names == ["DW_OP_deref"]:
            return UnwindRule(register, offset, return_offset, frame_pointer_offset, True)
        if names[:1] == ["DW_OP_breg16"]:  # a stub in the PLT, which is right once it is bound
            return UnwindRule(register, offset, return_offset, frame_pointer_offset)
    return _UNFOLLOWED


class CallFrames:
    """Parsing a whole section takes seconds, so entries are indexed first and parsed on demand."""

    _is_eh_frame = True

    def __init__(self, section: bytes, address: int, frame_pointer: int, damage: DamageLog) -> None:
        self._section = section
        self._address = address
        self._frame_pointer = frame_pointer
        self._damage = damage
        stream = BytesIO(section)
        self._parser = CallFrameInfo(stream, len(section), address, _STRUCTS, self._is_eh_frame)
        self._fdes = sorted(self._index())
        self._rules: dict[_IndexedFde, list[_RuleFrom]] = {}

    def _index(self) -> Iterator[_IndexedFde]:
        offset = 0
        while offset + _FDE_HEAD.size <= len(self._section):
            length, cie_distance, relative, size = _FDE_HEAD.unpack_from(self._section, offset)
            if length and cie_distance and size:  # a CIE has no distance
                start = self._address + offset + _START_OFFSET + relative
                yield _IndexedFde(start, start + size, offset)
            offset += _LENGTH_BYTES + length

    def _fde_at(self, address: int) -> _IndexedFde | None:
        index = bisect_right(self._fdes, address, key=lambda fde: fde.start) - 1
        return self._fdes[index] if index >= 0 and address < self._fdes[index].end else None

    def function_range(self, address: int) -> AddressRange | None:
        fde = self._fde_at(address)
        return AddressRange(fde.start, fde.end) if fde else None

    def _parse(self, offset: int) -> Any:
        parsed = self._parser._parse_entry_at(offset)  # the public way parses every entry
        if not isinstance(parsed, FDE) or not isinstance(parsed.cie, CIE):
            raise Damaged(f"the entry at offset {offset} does not describe a function")
        return parsed

    def _rule(self, row: dict[Any, Any], return_register: int) -> UnwindRule:
        if return_register in row and row[return_register].type == "UNDEFINED":
            return _OUTERMOST
        cfa = row["cfa"]
        saved = _saved_at(row, return_register), _saved_at(row, self._frame_pointer)
        if cfa.expr:
            rule = _rule_of_expression(cfa.expr, *saved)
        elif cfa.reg is not None and cfa.offset is not None:
            rule = UnwindRule(cfa.reg, cfa.offset, *saved)
        else:
            return _UNFOLLOWED
        if any(abs(offset or 0) > _MAX_FRAME_BYTES for offset in (rule.cfa_offset, *saved)):
            return _UNFOLLOWED
        return rule

    def _read_rules(self, fde: _IndexedFde) -> list[_RuleFrom]:
        with self._damage.ignoring(".eh_frame"):
            parsed = self._parse(fde.offset)
            return_register = parsed.cie["return_address_register"]
            rows = parsed.get_decoded().table
            return [_RuleFrom(row["pc"], self._rule(row, return_register)) for row in rows]
        return []

    def unwind_rule(self, address: int) -> UnwindRule | None:
        if not (fde := self._fde_at(address)):
            return None
        if fde not in self._rules:
            self._rules[fde] = self._read_rules(fde)
        rules = self._rules[fde]
        index = bisect_right(rules, address, key=lambda row: row.address) - 1
        return rules[index].rule if index >= 0 else None


class DebugCallFrames(CallFrames):
    _is_eh_frame = False

    def _index(self) -> Iterator[_IndexedFde]:
        offset = 0
        while offset + _DEBUG_FDE_HEAD.size <= len(self._section):
            length, cie_offset, start, size = _DEBUG_FDE_HEAD.unpack_from(self._section, offset)
            if length and cie_offset != _DEBUG_CIE_MARK and start and size:
                yield _IndexedFde(start, start + size, offset)
            offset += _LENGTH_BYTES + length
