"""The C core's scanner of DWARF. `csrc/native/dwarf.h` describes the rows that it gives."""

from typing import Any, NamedTuple

import numpy as np

from hwcount._util.columns import Column
from hwcount.kernel._native import ffi, lib
from hwcount.kernel.dtypes import struct_dtype

_DECLARATION = np.dtype(np.uint32)
_ENTRY = struct_dtype("struct hwc_dwarf_entry")
_RANGE = struct_dtype("struct hwc_dwarf_range")
_CODE = struct_dtype("struct hwc_dwarf_code")
_VARIABLE = struct_dtype("struct hwc_dwarf_variable")
_PATH = struct_dtype("struct hwc_dwarf_path")
_LINE = struct_dtype("struct hwc_dwarf_line")
_ATTRIBUTE_ROWS = ffi.typeof(f"struct hwc_dwarf_attribute[{lib.HWC_DWARF_MAX_ATTRIBUTES + 1}]")
_USUAL_LINES = 1 << 14
_USUAL_ROWS = 16  # of one entry's ranges


class Malformed(Exception):
    """The scanner met bytes that are not DWARF."""


class Lists(NamedTuple):
    """This is a section of range lists or location lists, with the base of a unit's indices."""

    section: memoryview
    base: int


def _scan(function: Any, dtype: np.dtype[Any], room: int, *arguments: Any) -> Column:
    """Calls the scanner, and calls it again if the guess of `room` was too small."""
    rows = np.zeros(room, dtype)
    count = function(*arguments, ffi.cast("void *", ffi.from_buffer(rows)), room)
    if count < 0:
        raise Malformed(f"{function.__name__} met damage")
    if count > room:
        return _scan(function, dtype, count, *arguments)
    return rows[:count]


def _span(content: memoryview) -> tuple[Any, int]:
    """Returns a `struct hwc_bytes`, which does not keep the content alive."""
    return ffi.from_buffer("uint8_t[]", content), len(content)


def declarations(abbreviations: memoryview) -> Column:
    return _scan(lib.hwc_dwarf_declarations, _DECLARATION, 256, [_span(abbreviations)])


def paths(line_table: memoryview) -> Column:
    return _scan(lib.hwc_dwarf_paths, _PATH, 256, [_span(line_table)])


def lines(line_table: memoryview, code_start: int) -> Column:
    return _scan(lib.hwc_dwarf_lines, _LINE, _USUAL_LINES, [_span(line_table)], code_start)


class UnitScanner:
    """Scans one unit. Addresses and lists can be read only after `set_tables`."""

    def __init__(
        self,
        content: memoryview,
        abbreviations: memoryview,
        declared: Column,
        *,
        top_entry: int,
        version: int,
        offset_size: int,
        is_split: bool,
    ) -> None:
        self._buffers: list[object] = [content, abbreviations, declared]  # that C points into
        fields = {
            "content": _span(content),
            "abbreviations": _span(abbreviations),
            "declarations": ffi.from_buffer("uint32_t[]", declared),
            "declaration_count": len(declared),
            "top_entry": top_entry,
            "version": version,
            "offset_size": offset_size,
            "is_split": is_split,
        }
        self._unit = ffi.new("struct hwc_dwarf_unit *", fields)
        self._size = len(content)

    def set_tables(
        self,
        addresses: memoryview,
        ranges: Lists,
        locations: Lists,
        base_address: int,
        code_start: int,
    ) -> None:
        self._buffers += [addresses, ranges, locations]
        self._unit.addresses = _span(addresses)
        self._unit.ranges = _span(ranges.section), ranges.base
        self._unit.locations = _span(locations.section), locations.base
        self._unit.base_address = base_address
        self._unit.code_start = code_start

    def entries(self) -> Column:
        return _scan(lib.hwc_dwarf_entries, _ENTRY, self._size // 6, self._unit)

    def variables(self) -> Column:
        return _scan(lib.hwc_dwarf_variables, _VARIABLE, self._size // 64, self._unit)

    def code(self) -> Column:
        return _scan(lib.hwc_dwarf_code, _CODE, self._size // 16, self._unit)

    def attributes(self, entry: int) -> list[tuple[int, int, int, int]]:
        """This is called for each entry that is read, so it does without NumPy."""
        rows = ffi.new(_ATTRIBUTE_ROWS)
        if (count := lib.hwc_dwarf_attributes(self._unit, entry, rows, len(rows))) < 0:
            raise Malformed(f"no entry can be read at offset {entry}")
        return [(row.name, row.form, row.value, row.size) for row in rows[0:count]]

    def ranges(self, entry: int) -> Column:
        return _scan(lib.hwc_dwarf_ranges, _RANGE, _USUAL_ROWS, self._unit, entry)

    def locations(self, form: int, value: int) -> Column:
        return _scan(lib.hwc_dwarf_locations, _RANGE, _USUAL_ROWS, self._unit, form, value)
