"""`.eh_frame`: where functions start, even in stripped code, and how to find their callers."""

import struct
from bisect import bisect_right
from io import BytesIO
from typing import Any, NamedTuple

from elftools.dwarf.callframe import CIE, FDE, CallFrameInfo
from elftools.dwarf.structs import DWARFStructs

from hwcount.elf.damage import Damage, Damaged

# Length, distance back to the CIE, start and size. Linkers write the last two as 32 bits,
# relative to their own place; an entry in any other form is found out when it is parsed.
_LEAD = struct.Struct("<IIiI")
_MAX_FRAME = 1 << 40


class UnwindRule(NamedTuple):
    cfa_register: int
    cfa_offset: int
    return_offset: int | None  # from the CFA; None if still in the link register
    frame_pointer_offset: int | None


class _Entry(NamedTuple):
    start: int
    end: int
    offset: int


class CallFrames:
    """Parsing a whole section takes seconds, so entries are indexed first and parsed on demand."""

    def __init__(self, section: bytes, address: int, frame_pointer: int, damage: Damage) -> None:
        self._section, self._address, self._frame_pointer = section, address, frame_pointer
        self._damage = damage
        self._tables: dict[_Entry, list[tuple[int, UnwindRule | None]]] = {}
        entries, offset = [], 0
        while offset + _LEAD.size <= len(section):
            length, back, distance, size = _LEAD.unpack_from(section, offset)
            if length and back and size:
                start = address + offset + 8 + distance
                entries.append(_Entry(start, start + size, offset))
            offset += 4 + length
        self._entries = sorted(entries)

    def _entry(self, address: int) -> _Entry | None:
        index = bisect_right(self._entries, address, key=lambda entry: entry.start) - 1
        return self._entries[index] if index >= 0 and address < self._entries[index].end else None

    def function_range(self, address: int) -> tuple[int, int] | None:
        entry = self._entry(address)
        return (entry.start, entry.end) if entry else None

    def _record(self, offset: int) -> bytes:
        length = int.from_bytes(self._section[offset : offset + 4], "little")
        record = self._section[offset : offset + 4 + length]
        if offset < 0 or len(record) < _LEAD.size:
            raise Damaged(f"there is no whole entry at offset {offset}")
        return record

    def _parse(self, entry: _Entry) -> list[tuple[int, UnwindRule | None]]:
        """Hands the parser a section that holds just this entry and its CIE."""
        own = self._record(entry.offset)
        common = self._record(entry.offset + 4 - _LEAD.unpack_from(own)[1])
        section = common + own[:4] + struct.pack("<I", len(common) + 4) + own[8:]
        address = self._address + entry.offset - len(common)
        structs = DWARFStructs(little_endian=True, dwarf_format=32, address_size=8)
        info = CallFrameInfo(BytesIO(section), len(section), address, structs, for_eh_frame=True)
        entries: list[Any] = info.get_entries()
        if len(entries) < 2 or not (
            isinstance(entries[1], FDE) and isinstance(entries[1].cie, CIE)
        ):
            raise Damaged(f"the entry at offset {entry.offset} does not describe a function")
        parsed: Any = entries[1]
        return_register = parsed.cie["return_address_register"]
        return [(row["pc"], self._rule(row, return_register)) for row in parsed.get_decoded().table]

    def _rule(self, row: dict[Any, Any], return_register: int) -> UnwindRule | None:
        def saved_at(register: int) -> int | None:
            return row[register].arg if register in row and row[register].type == "OFFSET" else None

        outermost = return_register in row and row[return_register].type == "UNDEFINED"
        saved = (saved_at(return_register), saved_at(self._frame_pointer))
        if row["cfa"].reg is None or row["cfa"].offset is None or outermost:
            return None
        if any(abs(offset or 0) > _MAX_FRAME for offset in (row["cfa"].offset, *saved)):
            return None
        return UnwindRule(row["cfa"].reg, row["cfa"].offset, *saved)

    def unwind_rule(self, address: int) -> UnwindRule | None:
        if not (entry := self._entry(address)):
            return None
        if entry not in self._tables:
            self._tables[entry] = []
            with self._damage.passing(".eh_frame"):
                self._tables[entry] = self._parse(entry)
        table = self._tables[entry]
        index = bisect_right(table, address, key=lambda row: row[0]) - 1
        return table[index][1] if index >= 0 else None
