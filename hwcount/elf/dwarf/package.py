"""A .dwp file, which packs the split DWARF of all a binary's units."""

import struct

import numpy as np

from hwcount.elf.damage import Damaged
from hwcount.elf.sections import Sections, no_sections

_HEADER = struct.Struct("<HxxIII")  # the version, and the counts of columns, rows and slots
# The section that each kind of column divides: in GNU's version 2, and in DWARF 5.
_SHARED_COLUMNS = {1: "info", 3: "abbrev", 4: "line", 6: "str_offsets"}
_COLUMNS = {
    2: _SHARED_COLUMNS | {2: "types", 5: "loc"},
    5: _SHARED_COLUMNS | {5: "loclists", 8: "rnglists"},
}


class PackageIndex:
    """It says which part of each section belongs to a unit. `name` is cu_index or tu_index."""

    def __init__(self, sections: Sections, name: str) -> None:
        self._sections = sections
        self._rows: dict[int, int] = {}
        if len(index := sections[name]) < _HEADER.size:
            return
        version, columns, rows, slots = _HEADER.unpack_from(index)
        if not rows:
            return
        word_count = slots + columns * (1 + 2 * rows)
        if version not in _COLUMNS or _HEADER.size + 8 * slots + 4 * word_count > len(index):
            raise Damaged(f"the package's {name} has a bad header")
        ids = np.frombuffer(index, "<u8", slots, _HEADER.size)
        words = np.frombuffer(index, "<u4", word_count, _HEADER.size + ids.nbytes)
        numbers, kinds, parts = np.split(words, [slots, slots + columns])
        used = (numbers > 0) & (numbers <= rows)
        self._rows = dict(zip(ids[used].tolist(), (numbers[used] - 1).tolist(), strict=True))
        self._names = [_COLUMNS[version].get(kind) for kind in kinds.tolist()]
        self._starts, self._sizes = parts.reshape(2, rows, columns)

    def sections_of(self, unit_id: int | None) -> Sections | None:
        """Returns a unit's parts, as if they were the sections of a .dwo file."""
        if unit_id is None or (row := self._rows.get(unit_id)) is None:
            return None
        parts = no_sections()
        parts["str"] = self._sections["str"]
        spans = zip(self._names, self._starts[row].tolist(), self._sizes[row].tolist(), strict=True)
        for name, start, size in spans:
            if name:
                parts[name] = self._sections[name][start : start + size]
        return parts
