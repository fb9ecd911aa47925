"""A unit of DWARF: the tree of entries for one source file, or for one type."""

from bisect import bisect_left
from collections.abc import Collection, Iterator
from functools import cached_property
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from elftools.dwarf.structs import DWARFStructs

from hwcount.elf.damage import Damaged
from hwcount.elf.dwarf.entry import ATTRIBUTE_NAMES, TAG_NAMES, Entry
from hwcount.elf.dwarf.line_table import LineTable
from hwcount.elf.dwarf.range_index import RangeIndex
from hwcount.kernel.dwarf_scanner import Lists, UnitScanner

if TYPE_CHECKING:
    from hwcount.elf.dwarf.file import DwarfFile

ADDRESS_BYTES = 8
_KINDS_OF_FORM = {
    "string": "string",
    "strp": "str",
    "line_strp": "line_str",
    **dict.fromkeys(("strp_sup", "GNU_strp_alt"), "supplement's str"),
    **dict.fromkeys(("strx", "strx1", "strx2", "strx3", "strx4", "GNU_str_index"), "str index"),
    **dict.fromkeys(("addrx", "addrx1", "addrx2", "addrx3", "addrx4", "GNU_addr_index"), "address"),
    **dict.fromkeys(("block", "block1", "block2", "block4", "exprloc", "data16"), "block"),
    **dict.fromkeys(("sdata", "implicit_const"), "signed"),
    **dict.fromkeys(("flag", "flag_present"), "flag"),
}
_KINDS = {f"DW_FORM_{form}": kind for form, kind in _KINDS_OF_FORM.items()}


class UnitHeader(NamedTuple):
    start: int  # in its section
    content: memoryview
    version: int
    offset_size: int  # 8 in DWARF64, and otherwise 4
    abbreviations: int
    top_entry: int
    id: int | None  # a type unit's signature, or what ties DWARF 5's split unit to its skeleton
    type_entry: int | None  # only a type unit has one


class _Tree(NamedTuple):
    """These are the columns of `struct hwc_dwarf_entry`."""

    offset: memoryview
    tag: memoryview
    parent: memoryview
    end: memoryview


def _item(table: memoryview, index: int, size: int) -> int:
    if (index + 1) * size > len(table):
        raise Damaged(f"a table has no item {index}")
    return int.from_bytes(table[index * size : (index + 1) * size], "little")


class Unit:
    """A split unit has a `skeleton` in the binary, which holds its addresses and its lines."""

    def __init__(self, file: "DwarfFile", header: UnitHeader, skeleton: "Unit | None") -> None:
        self.file = file
        self.header = header
        self._skeleton = skeleton
        self._entries: dict[int, Entry] = {}
        self.scanner = UnitScanner(
            header.content,
            *file.abbreviations(header.abbreviations),
            top_entry=header.top_entry,
            version=header.version,
            offset_size=header.offset_size,
            is_split=skeleton is not None,
        )
        # The top entry says where the tables are that its own attributes may need.
        _, *rows = self.scanner.attributes(header.top_entry)
        self._top_values = {ATTRIBUTE_NAMES.get(name): value for name, _, value, _ in rows}
        self.id = self._top_values.get("DW_AT_GNU_dwo_id", header.id)
        self._find_tables()

    def _base(self, name: str, header_fields: int) -> int:
        """Returns where the unit's part of a table starts. A split unit's follows the header."""
        if self._skeleton and self.header.version >= 5:
            return (4 if self.header.offset_size == 4 else 12) + header_fields
        base: int = self._top_values.get(f"DW_AT_{name}_base", 0)
        return base

    def _find_tables(self) -> None:
        sections, skeleton = self.file.sections, self._skeleton
        self._string_offsets = sections["str_offsets"][self._base("str_offsets", 4) :]
        self.addresses_base = self._top_values.get("DW_AT_GNU_addr_base") or self._base("addr", 0)
        self._addresses: memoryview = (
            skeleton._addresses if skeleton else sections["addr"][self.addresses_base :]
        )
        if self.header.version >= 5:
            ranges = Lists(sections["rnglists"], self._base("rnglists", 8))
        elif skeleton:
            start = skeleton._top_values.get("DW_AT_GNU_ranges_base", 0)
            ranges = Lists(skeleton.file.sections["ranges"][start:], 0)
        else:
            ranges = Lists(sections["ranges"], 0)
        self.location_section = sections["loclists" if self.header.version >= 5 else "loc"]
        locations = Lists(self.location_section, self._base("loclists", 8))
        base_address = (skeleton or self).get_top_DIE().number("DW_AT_low_pc") or 0
        self.scanner.set_tables(
            self._addresses, ranges, locations, base_address, self.file.code_start
        )

    @property
    def structs(self) -> Any:
        """This is what pyelftools' parser of expressions needs to know of the unit."""
        return DWARFStructs(True, 8 * self.header.offset_size, ADDRESS_BYTES)

    def value_of(self, form: str, raw: int, size: int) -> Any:
        """Returns what an attribute holds, given its row from the scanner."""
        match kind := _KINDS.get(form):
            case None:
                return raw
            case "str" | "line_str":
                return self.file.string(kind, raw)
            case "signed":
                return raw - (1 << 64) if raw >> 63 else raw
            case "flag":
                return bool(raw)
            case "str index":
                offset = _item(self._string_offsets, raw, self.header.offset_size)
                return self.file.string("str", offset)
            case "block":
                return self.header.content[raw : raw + size].tolist()
            case "string":
                return bytes(self.header.content[raw : raw + size])
            case "address":
                return _item(self._addresses, raw, ADDRESS_BYTES)
            case _:
                return self.file.supplement.string("str", raw)

    @cached_property
    def _tree(self) -> _Tree:
        rows = self.scanner.entries()
        return _Tree(*(rows[name].copy().data for name in _Tree._fields))

    def _row(self, offset: int) -> int:
        offsets = self._tree.offset
        row = bisect_left(offsets, offset)
        if row == len(offsets) or offsets[row] != offset:
            raise Damaged(f"no entry starts at offset {offset}")
        return row

    def _entry(self, offset: int) -> Entry:
        if offset not in self._entries:
            self._entries[offset] = Entry(self, offset)
        return self._entries[offset]

    def entry(self, offset: int) -> Entry:
        if offset not in self._entries:
            self._row(offset)
        return self._entry(offset)

    def get_top_DIE(self) -> Entry:
        return self._entry(self.header.top_entry)

    def children_of(self, entry: Entry, tags: Collection[str]) -> Iterator[Entry]:
        tree, parent = self._tree, self._row(entry.offset)
        row = parent + 1
        while row < tree.end[parent]:
            if not tags or TAG_NAMES.get(tree.tag[row]) in tags:
                yield self._entry(tree.offset[row])
            row = tree.end[row]

    def parent_of(self, entry: Entry) -> Entry | None:
        row = self._row(entry.offset)
        return self._entry(self._tree.offset[self._tree.parent[row]]) if row else None

    @cached_property
    def tags(self) -> set[str | None]:
        """These are the tags that its entries have."""
        return set(map(TAG_NAMES.get, np.unique(self._tree.tag).tolist()))

    @cached_property
    def _code(self) -> RangeIndex:
        rows = self.scanner.code()
        return RangeIndex(rows["start"], rows["end"], rows["entry"])

    def innermost_at(self, address: int) -> Entry | None:
        """Returns the deepest inlined call that holds an address, or else the function."""
        offsets = self._code.owners_at(address)
        return self._entry(max(offsets)) if offsets else None

    @property
    def build_folder(self) -> bytes:
        if self._skeleton:
            return self._skeleton.build_folder
        top = self.get_top_DIE()
        if self.header.type_entry is not None:
            return self.file.build_folders.get(top.number("DW_AT_stmt_list"), b"")
        return top.string("DW_AT_comp_dir")

    @cached_property
    def line_table(self) -> LineTable | None:
        if self._skeleton and self.header.type_entry is None:
            # With link-time optimization, a .dwo file also holds the units of other skeletons.
            return self._skeleton.line_table if self.id == self._skeleton.id else None
        if (offset := self.get_top_DIE().number("DW_AT_stmt_list")) is None:
            return None
        content = self.file.sections["line"][offset:]
        return LineTable(content, self.build_folder, self.value_of, self.file.code_start)

    def file_path(self, number: int | None) -> str | None:
        """Returns the file that DW_AT_decl_file or DW_AT_call_file means by a number."""
        table = self.line_table
        return table.path(number) if table and number is not None and number >= 0 else None
