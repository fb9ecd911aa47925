"""The DWARF of one file, or of one part of a package: its units and its strings."""

from bisect import bisect_right
from collections.abc import Callable
from functools import cached_property

from hwcount._util.columns import Column
from hwcount.elf.damage import Damaged, DamageLog
from hwcount.elf.dwarf.entry import Entry
from hwcount.elf.dwarf.unit import ADDRESS_BYTES, Unit, UnitHeader
from hwcount.elf.sections import Sections
from hwcount.kernel import dwarf_scanner

_DWARF64 = 0xFFFFFFFF  # in place of a length
_TYPE_UNITS = (2, 6)  # DW_UT_type, DW_UT_split_type
_UNITS_WITH_ID = (*_TYPE_UNITS, 4, 5)  # and DW_UT_skeleton, DW_UT_split_compile


def _header_at(section: memoryview, start: int, holds_types: bool) -> UnitHeader:
    at = start

    def read(size: int) -> int:
        nonlocal at
        at += size
        return int.from_bytes(section[at - size : at], "little")

    length, offset_size = read(4), 4
    if length == _DWARF64:
        length, offset_size = read(8), 8
    end = at + length
    version = read(2)
    if version >= 5:
        kind, address_size, abbreviations = read(1), read(1), read(offset_size)
    else:
        kind = _TYPE_UNITS[0] if holds_types else 0
        abbreviations, address_size = read(offset_size), read(1)
    unit_id = read(8) if kind in _UNITS_WITH_ID else None
    type_entry = read(offset_size) if kind in _TYPE_UNITS else None
    if not (at <= end <= len(section) and 2 <= version <= 5 and address_size == ADDRESS_BYTES):
        raise Damaged(f"the unit at offset {start} has a bad header")
    content = section[start:end]
    return UnitHeader(
        start, content, version, offset_size, abbreviations, at - start, unit_id, type_entry
    )


class DwarfFile:
    """`skeleton` is given for split DWARF. `packaged_type` finds a type unit in its package."""

    def __init__(
        self,
        sections: Sections,
        damage: DamageLog,
        code_start: int,
        skeleton: Unit | None = None,
        packaged_type: Callable[[int], "DwarfFile | None"] | None = None,
    ) -> None:
        self.sections = sections
        self.code_start = code_start
        self._damage = damage
        self._skeleton = skeleton
        self._packaged_type = packaged_type
        self._supplement: DwarfFile | None = None
        self._abbreviations: dict[int, tuple[memoryview, Column]] = {}
        self._units: dict[tuple[int, int | None], Unit] = {}
        self._headers = self._read_headers("info")
        self._starts = [header.start for header in self._headers]

    def _read_headers(self, name: str) -> list[UnitHeader]:
        """Returns those before the first that is damaged."""
        section, headers, start = self.sections[name], [], 0
        with self._damage.noting("DWARF"):
            while start < len(section):
                headers.append(_header_at(section, start, holds_types=name == "types"))
                start += len(headers[-1].content)
        return headers

    @property
    def supplement(self) -> "DwarfFile":
        """This is the file that dwz moved a part of the DWARF to."""
        if not self._supplement:
            raise Damaged("an entry refers to a supplementary file, and there is none")
        return self._supplement

    @supplement.setter
    def supplement(self, file: "DwarfFile") -> None:
        self._supplement = file

    def string(self, name: str, offset: int) -> bytes:
        whole = self.sections[name].obj  # a package does not divide its sections of strings
        assert isinstance(whole, bytes)
        if offset >= len(whole) or (end := whole.find(0, offset)) < 0:
            raise Damaged(f"no string starts at offset {offset}")
        return whole[offset:end]

    def abbreviations(self, offset: int) -> tuple[memoryview, Column]:
        """Returns a table of abbreviations, with the scanner's index of it."""
        if offset not in self._abbreviations:
            table = self.sections["abbrev"][offset:]
            self._abbreviations[offset] = table, dwarf_scanner.declarations(table)
        return self._abbreviations[offset]

    def _unit(self, header: UnitHeader) -> Unit:
        key = (header.start, header.type_entry)  # .debug_types has offsets of its own
        if key not in self._units:
            self._units[key] = Unit(self, header, self._skeleton)
        return self._units[key]

    def compile_units(self) -> list[Unit]:
        """Returns those that can be read."""
        units = []
        for header in self._headers:
            if header.type_entry is None:
                with self._damage.noting("DWARF"):
                    units.append(self._unit(header))
        return units

    @cached_property
    def build_folders(self) -> dict[int | None, bytes]:
        """These are keyed by line table. A type unit has no folder, but shares such a table."""
        tops = (unit.get_top_DIE() for unit in self.compile_units())
        return {top.number("DW_AT_stmt_list"): top.string("DW_AT_comp_dir") for top in tops}

    def entry(self, offset: int) -> Entry:
        """Returns the entry at an offset in .debug_info."""
        if not self._headers:
            raise Damaged("an entry refers to a file without units")
        header = self._headers[bisect_right(self._starts, offset) - 1]
        return self._unit(header).entry(offset - header.start)

    @cached_property
    def _type_headers(self) -> dict[int | None, UnitHeader]:
        headers = [*self._headers, *self._read_headers("types")]
        return {header.id: header for header in headers if header.type_entry is not None}

    def type_entry(self, signature: int) -> Entry:
        file = self._packaged_type(signature) if self._packaged_type else self
        if not file or not (header := file._type_headers.get(signature)):
            raise Damaged(f"no type unit has the signature {signature:#x}")
        return file._unit(header).entry(header.type_entry or 0)
