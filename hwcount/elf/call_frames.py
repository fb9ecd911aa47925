"""`.eh_frame`: where functions start, even in stripped code, and how to find their callers.

The section has a frame description entry (FDE) for each function. Each FDE refers back to a common
information entry (CIE), which holds what several of them share.
"""

import struct
from bisect import bisect_right
from io import BytesIO
from typing import Any, NamedTuple

from elftools.dwarf.callframe import CIE, FDE, CallFrameInfo
from elftools.dwarf.structs import DWARFStructs

from hwcount.elf.damage import Damaged, DamageLog

# Length, distance back to the CIE, start and size. Linkers write the last two as 32 bits,
# relative to their own place; an entry in any other form is found out when it is parsed.
_FDE_HEAD = struct.Struct("<IIiI")
_LENGTH_BYTES = 4
_START_OFFSET = 8  # of that field in an FDE
_MAX_FRAME_BYTES = 1 << 40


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


class _RuleFrom(NamedTuple):
    """The rule holds from this address up to that of the next one."""

    address: int
    rule: UnwindRule | None


class _IndexedFde(NamedTuple):
    start: int
    end: int
    offset: int  # in the section


def _index(section: bytes, address: int) -> list[_IndexedFde]:
    fdes = []
    offset = 0
    while offset + _FDE_HEAD.size <= len(section):
        length, cie_distance, relative_start, size = _FDE_HEAD.unpack_from(section, offset)
        if length and cie_distance and size:  # a CIE has no distance
            start = address + offset + _START_OFFSET + relative_start
            fdes.append(_IndexedFde(start, start + size, offset))
        offset += _LENGTH_BYTES + length
    return sorted(fdes)


def _saved_at(row: dict[Any, Any], register: int) -> int | None:
    """Returns the offset from the CFA at which a register is saved, if it is."""
    return row[register].arg if register in row and row[register].type == "OFFSET" else None


class CallFrames:
    """Parsing a whole section takes seconds, so entries are indexed first and parsed on demand."""

    def __init__(self, section: bytes, address: int, frame_pointer: int, damage: DamageLog) -> None:
        self._section = section
        self._address = address
        self._frame_pointer = frame_pointer
        self._damage = damage
        self._fdes = _index(section, address)
        self._rules: dict[_IndexedFde, list[_RuleFrom]] = {}

    def _fde_at(self, address: int) -> _IndexedFde | None:
        index = bisect_right(self._fdes, address, key=lambda fde: fde.start) - 1
        return self._fdes[index] if index >= 0 and address < self._fdes[index].end else None

    def function_range(self, address: int) -> AddressRange | None:
        fde = self._fde_at(address)
        return AddressRange(fde.start, fde.end) if fde else None

    def _entry_bytes(self, offset: int) -> bytes:
        length = int.from_bytes(self._section[offset : offset + _LENGTH_BYTES], "little")
        entry = self._section[offset : offset + _LENGTH_BYTES + length]
        if offset < 0 or len(entry) < _FDE_HEAD.size:
            raise Damaged(f"there is no whole entry at offset {offset}")
        return entry

    def _parse(self, offset: int) -> Any:
        """Parses one FDE, by handing the parser a section that holds just it and its CIE."""
        fde = self._entry_bytes(offset)
        _, cie_distance, _, _ = _FDE_HEAD.unpack_from(fde)
        cie = self._entry_bytes(offset + _LENGTH_BYTES - cie_distance)
        new_distance = struct.pack("<I", len(cie) + _LENGTH_BYTES)
        section = cie + fde[:_LENGTH_BYTES] + new_distance + fde[_START_OFFSET:]
        # The FDE must keep its address, since its start is relative to that.
        address = self._address + offset - len(cie)
        structs = DWARFStructs(little_endian=True, dwarf_format=32, address_size=8)
        info = CallFrameInfo(BytesIO(section), len(section), address, structs, for_eh_frame=True)
        entries: list[Any] = info.get_entries()
        parsed = entries[1] if len(entries) >= 2 else None
        if not isinstance(parsed, FDE) or not isinstance(parsed.cie, CIE):
            raise Damaged(f"the entry at offset {offset} does not describe a function")
        return parsed

    def _rule(self, row: dict[Any, Any], return_register: int) -> UnwindRule | None:
        cfa = row["cfa"]
        is_outermost = return_register in row and row[return_register].type == "UNDEFINED"
        if cfa.reg is None or cfa.offset is None or is_outermost:
            return None
        return_offset = _saved_at(row, return_register)
        frame_pointer_offset = _saved_at(row, self._frame_pointer)
        offsets = (cfa.offset, return_offset, frame_pointer_offset)
        if any(abs(offset or 0) > _MAX_FRAME_BYTES for offset in offsets):
            return None
        return UnwindRule(cfa.reg, cfa.offset, return_offset, frame_pointer_offset)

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
