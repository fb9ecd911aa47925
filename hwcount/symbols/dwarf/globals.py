"""A global variable's entry in DWARF.

Walking a large program's entries takes half a minute. The variable's address stands in its
entry, so search the bytes for that, and parse only what lies round it.
"""

import re
import struct
from bisect import bisect_right
from collections import deque
from collections.abc import Iterator
from functools import cache
from itertools import islice
from typing import Any, NamedTuple

from elftools.common.utils import struct_parse
from elftools.dwarf.die import DIE

from hwcount.data.types import Layout, Member
from hwcount.elf import Image
from hwcount.elf.damage import Damage, Damaged, is_damage
from hwcount.elf.symtab import Symbol
from hwcount.symbols.demangling import demangle
from hwcount.symbols.dwarf.types import (
    TypeReader,
    attribute,
    children,
    is_fortran,
    name_of,
    parent_of,
    referent,
)

_OP_ADDR, _OP_ADDRX = b"\x03", b"\xa1"
_MAX_ENTRY = 96
_UNIT_HEAD = 96  # the start of a unit, which holds its base in .debug_addr
_ADDRESS_TABLE_HEAD = 8
_MAX_CHECKED_UNIT = 64 << 10


class Variable(NamedTuple):
    name: str
    layout: int | None


def _find_all(needle: bytes, data: bytes, start: int, end: int) -> Iterator[int]:
    return (found.start() for found in re.compile(re.escape(needle)).finditer(data, start, end))


def _counted(expression: bytes) -> bytes:
    return bytes([len(expression)]) + expression


def _leb128(number: int) -> bytes:
    return bytes([number & 127 | 128]) + _leb128(number >> 7) if number > 127 else bytes([number])


def _record_bounds(section: bytes) -> list[int]:
    bounds = [0]
    while length := int.from_bytes(section[bounds[-1] : bounds[-1] + 4], "little"):
        bounds.append(bounds[-1] + 4 + length)
    return bounds


class _Dwarf:
    def __init__(self, image: Image) -> None:
        self.info = image.elf.get_dwarf_info(relocate_dwarf_sections=False)
        if not self.info.debug_info_sec:
            raise Damaged("there is no .debug_info")
        self._entries: bytes = self.info.debug_info_sec.stream.getvalue()
        addresses = self.info.debug_addr_sec
        self._addresses: bytes = addresses.stream.getvalue() if addresses else b""
        self._units, self._tables = _record_bounds(self._entries), _record_bounds(self._addresses)

    def _mentions(self, address: int) -> Iterator[int]:
        """Where a location that is just this address stands, directly or by index."""
        word, entries = struct.pack("<Q", address), self._entries
        yield from _find_all(_counted(_OP_ADDR + word), entries, 0, len(entries))
        for at in _find_all(word, self._addresses, 0, len(self._addresses)):
            base = self._tables[bisect_right(self._tables, at) - 1] + _ADDRESS_TABLE_HEAD
            location = _counted(_OP_ADDRX + _leb128(max(at - base, 0) // 8))
            for start, end in zip(self._units, self._units[1:], strict=False):
                if struct.pack("<I", base) in entries[start : start + _UNIT_HEAD]:
                    yield from _find_all(location, entries, start, end)

    def _unit_at(self, offset: int) -> Any:
        return self.info.get_CU_at(self._units[bisect_right(self._units, offset) - 1])

    def check_mentions(self, address: int) -> None:
        """Raises if the walk to the first mention meets damage, which a search cannot tell from
        the absence of an entry."""
        for at in islice(self._mentions(address), 1):
            if (unit := self._unit_at(at)).size < _MAX_CHECKED_UNIT:
                deque(children(unit.get_top_DIE()), maxlen=0)

    def _variable_at(self, unit: Any, start: int) -> Any:
        """The tag comes first: read as another kind of entry, the bytes may claim megabytes."""
        stream = self.info.debug_info_sec.stream
        code = struct_parse(unit.structs.Dwarf_uleb128(""), stream, start)
        is_variable = unit.get_abbrev_table().get_abbrev(code)["tag"] == "DW_TAG_variable"
        return DIE(unit, stream, start) if is_variable else None

    def entries_at(self, address: int) -> Iterator[Any]:
        """Candidates only: a parse that starts in the middle of an entry can look right."""
        for at in self._mentions(address):
            unit = self._unit_at(at)
            unit.get_top_DIE()
            for start in range(at - 1, max(at - _MAX_ENTRY, unit.cu_die_offset), -1):
                try:
                    die = self._variable_at(unit, start)
                except Exception as error:
                    if not is_damage(error):
                        raise
                    continue  # most starts are wrong ones, in a sound file too
                location = die.attributes.get("DW_AT_location") if die else None
                if location and location.offset == at:
                    yield die


class Variables:
    def __init__(self) -> None:
        self.types = TypeReader()
        self.layouts = self.types.layouts
        self._dwarfs: dict[Image, _Dwarf | None] = {}
        self.describe = cache(self._describe)

    def _common_block(self, die: Any, symbol: Symbol) -> Variable:
        members = []
        for child in children(die):
            if not isinstance(location := attribute(child, "location"), list):
                continue
            address = int.from_bytes(bytes(location[1:9]), "little")
            layout = self.types.read(referent(child, "type"))
            members.append(Member(name_of(child), address - symbol.address, layout))
        block = Layout("common block", symbol.size, members, language="fortran")
        return Variable(name_of(die), self.types.add(block))

    def _variable(self, die: Any, symbol: Symbol) -> Variable | None:
        declaration = referent(die, "specification") or referent(die, "abstract_origin") or die
        name = name_of(die) or name_of(declaration)
        if is_fortran(die):
            parent = parent_of(die)
            if parent.tag == "DW_TAG_common_block":
                return self._common_block(parent, symbol)
        if not name or name not in symbol.name:
            return None
        if not (kind := referent(die, "type") or referent(declaration, "type")):  # as with -g1
            return None
        layout = self.types.read(kind)
        if self.layouts[layout].size > symbol.size:
            return None
        qualified = demangle(symbol.name)
        return Variable(name if is_fortran(die) or "::" not in qualified else qualified, layout)

    def _dwarf(self, image: Image) -> _Dwarf | None:
        if image not in self._dwarfs:
            self._dwarfs[image] = None
            with image.damage.noting("DWARF"):
                self._dwarfs[image] = _Dwarf(image.dwarf) if image.dwarf else None
        return self._dwarfs[image]

    def dwarf_info(self, image: Image) -> Any:
        dwarf = self._dwarf(image)
        return dwarf and dwarf.info

    def _describe(self, image: Image, symbol: Symbol) -> Variable:
        damage = Damage(image.path)  # it counts only if no other candidate serves
        with damage.noting("DWARF"):
            dwarf = self._dwarf(image)
            for die in dwarf.entries_at(symbol.address) if dwarf else ():
                with damage.noting("DWARF"):
                    if variable := self._variable(die, symbol):
                        return variable
            if dwarf:
                dwarf.check_mentions(symbol.address)
        image.damage.causes |= damage.causes
        return Variable(demangle(symbol.name), None)
