"""A global variable's entry in DWARF.

Walking a large program's entries takes half a minute. The variable's address stands in its
entry, so search the bytes for that, and parse only what lies round it.
"""

import re
import struct
from bisect import bisect_right
from collections.abc import Iterator
from functools import cache
from itertools import islice, pairwise
from typing import Any, NamedTuple

from elftools.common.utils import struct_parse
from elftools.dwarf.die import DIE

from hwcount.data.types import Declaration, Layout, Member
from hwcount.elf import Image
from hwcount.elf.damage import Damaged, DamageLog, is_damage
from hwcount.elf.symtab import Symbol
from hwcount.symbols.demangling import demangle
from hwcount.symbols.dwarf.alignments import declared_alignment
from hwcount.symbols.dwarf.declarations import declaration_of
from hwcount.symbols.dwarf.entries import (
    attribute,
    children,
    is_fortran,
    name_of,
    parent_of,
    referent,
)
from hwcount.symbols.dwarf.types import TypeReader

_OP_ADDR = b"\x03"  # DW_OP_addr, which an address follows
_OP_ADDRX = b"\xa1"  # DW_OP_addrx, which an index into .debug_addr follows
_MAX_ENTRY_BYTES = 96  # from the start of a variable's entry to its location
_UNIT_HEAD_BYTES = 96  # the start of a unit, which holds its base in .debug_addr
_ADDRESS_TABLE_HEAD_BYTES = 8
_MAX_CHECKED_UNIT_BYTES = 64 << 10


class GlobalVariable(NamedTuple):
    name: str
    layout: int | None
    declared: Declaration | None = None


def _find_all(needle: bytes, data: bytes, start: int, end: int) -> Iterator[int]:
    return (found.start() for found in re.compile(re.escape(needle)).finditer(data, start, end))


def _with_length(expression: bytes) -> bytes:
    return bytes([len(expression)]) + expression


def _leb128(number: int) -> bytes:
    encoded = bytearray()
    while number > 127:
        encoded.append(number & 127 | 128)
        number >>= 7
    encoded.append(number)
    return bytes(encoded)


def _record_bounds(section: bytes) -> list[int]:
    """Returns where each record starts, and where the last ends. Each begins with its length."""
    bounds = [0]
    while length := int.from_bytes(section[bounds[-1] : bounds[-1] + 4], "little"):
        bounds.append(bounds[-1] + 4 + length)
    return bounds


class _EntrySearch:
    """Searches one file's DWARF for the entries of variables."""

    def __init__(self, image: Image) -> None:
        self.info = image.elf.get_dwarf_info(relocate_dwarf_sections=False)
        if not self.info.debug_info_sec:
            raise Damaged("there is no .debug_info")
        self._entries: bytes = self.info.debug_info_sec.stream.getvalue()
        addresses = self.info.debug_addr_sec
        self._addresses: bytes = addresses.stream.getvalue() if addresses else b""
        self._unit_bounds = _record_bounds(self._entries)
        self._table_bounds = _record_bounds(self._addresses)

    def _mentions(self, address: int) -> Iterator[int]:
        """Yields the offset of each location that is just this address, directly or by index."""
        word, entries = struct.pack("<Q", address), self._entries
        yield from _find_all(_with_length(_OP_ADDR + word), entries, 0, len(entries))
        for at in _find_all(word, self._addresses, 0, len(self._addresses)):
            table_start = self._table_bounds[bisect_right(self._table_bounds, at) - 1]
            base = table_start + _ADDRESS_TABLE_HEAD_BYTES
            index = max(at - base, 0) // 8
            location = _with_length(_OP_ADDRX + _leb128(index))
            for start, end in pairwise(self._unit_bounds):
                if struct.pack("<I", base) in entries[start : start + _UNIT_HEAD_BYTES]:
                    yield from _find_all(location, entries, start, end)

    def _unit_at(self, offset: int) -> Any:
        start = self._unit_bounds[bisect_right(self._unit_bounds, offset) - 1]
        return self.info.get_CU_at(start)

    def check_mentions(self, address: int) -> None:
        """Walks the unit that first mentions an address, and so raises if that is damaged.

        A search alone cannot tell damage from the absence of an entry.
        """
        for at in islice(self._mentions(address), 1):
            unit = self._unit_at(at)
            if unit.size < _MAX_CHECKED_UNIT_BYTES:
                for _ in children(unit.get_top_DIE()):
                    pass

    def _variable_at(self, unit: Any, start: int) -> Any:
        """Returns the entry that starts at an offset, if it is a variable's."""
        # The tag is checked first: read as another kind of entry, the bytes may claim megabytes.
        stream = self.info.debug_info_sec.stream
        code = struct_parse(unit.structs.Dwarf_uleb128(""), stream, start)
        is_variable = unit.get_abbrev_table().get_abbrev(code)["tag"] == "DW_TAG_variable"
        return DIE(unit, stream, start) if is_variable else None

    def entries_at(self, address: int) -> Iterator[Any]:
        """Yields the entries that may be those of the variable at an address.

        They are only candidates: a parse that starts in the middle of an entry can look right.
        """
        for at in self._mentions(address):
            unit = self._unit_at(at)
            unit.get_top_DIE()
            for start in range(at - 1, max(at - _MAX_ENTRY_BYTES, unit.cu_die_offset), -1):
                try:
                    die = self._variable_at(unit, start)
                except Exception as error:
                    if not is_damage(error):
                        raise
                    continue  # most starts are wrong ones, in a sound file too
                location = die.attributes.get("DW_AT_location") if die else None
                if location and location.offset == at:
                    yield die


class GlobalVariables:
    """Reads the names and types of global variables, for all the binaries of a run."""

    def __init__(self, types: TypeReader) -> None:
        self._types = types
        self._searches: dict[Image, _EntrySearch | None] = {}
        self.describe = cache(self._describe)

    def _common_block(self, die: Any, symbol: Symbol) -> GlobalVariable:
        """Returns a Fortran common block as one record, with its variables as the members."""
        members = []
        for child in children(die):
            location = attribute(child, "location")
            if isinstance(location, list):
                address = int.from_bytes(bytes(location[1:9]), "little")  # after DW_OP_addr
                layout = self._types.read(referent(child, "type"))
                members.append(Member(name_of(child), address - symbol.address, layout))
        block = Layout("common block", symbol.size, members, language="fortran")
        return GlobalVariable(name_of(die), self._types.add(block))

    def _variable(self, die: Any, symbol: Symbol) -> GlobalVariable | None:
        """Returns the variable that a candidate entry describes, if that fits the symbol."""
        declaration = referent(die, "specification") or referent(die, "abstract_origin") or die
        name = name_of(die) or name_of(declaration)
        if is_fortran(die):
            parent = parent_of(die)
            if parent.tag == "DW_TAG_common_block":
                return self._common_block(parent, symbol)
        if not name or name not in symbol.name:
            return None
        type_entry = referent(die, "type") or referent(declaration, "type")
        if not type_entry:  # as with -g1
            return None
        alignment = max(declared_alignment(die), declared_alignment(declaration))
        layout = self._types.aligned_as(self._types.read(type_entry), alignment)
        if self._types.layouts[layout].size > symbol.size:
            return None
        qualified = demangle(symbol.name)
        if "::" in qualified and not is_fortran(die):
            name = qualified
        return GlobalVariable(name, layout, declaration_of(die, declaration))

    def _search(self, image: Image) -> _EntrySearch | None:
        if image not in self._searches:
            self._searches[image] = None
            with image.damage.noting("DWARF"):
                self._searches[image] = _EntrySearch(image.dwarf) if image.dwarf else None
        return self._searches[image]

    def dwarf_info(self, image: Image) -> Any:
        """Returns the parser of a binary's DWARF, or None. Each binary's is opened only once."""
        search = self._search(image)
        return search.info if search else None

    def _describe(self, image: Image, symbol: Symbol) -> GlobalVariable:
        """Returns a symbol's name in the source, with its layout if DWARF has that."""
        damage = DamageLog(image.path)  # it counts only if no other candidate serves
        with damage.noting("DWARF"):
            if search := self._search(image):
                for die in search.entries_at(symbol.address):
                    with damage.noting("DWARF"):
                        if variable := self._variable(die, symbol):
                            return variable
                search.check_mentions(symbol.address)
        image.damage.causes |= damage.causes
        return GlobalVariable(demangle(symbol.name), None)
