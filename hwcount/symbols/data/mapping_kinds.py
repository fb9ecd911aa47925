"""What a private mapping is for. The kernel labels only the first stack, and not every heap."""

import mmap

import numpy as np

from hwcount.data.objects import Storage
from hwcount.process_map.address_spaces import Mapping

_MAX_GUARD = 1 << 16
_ARENA_ALIGNMENT = 64 << 20  # of glibc's heaps for other threads, and of Go's
_MAX_BREAK = 2 << 30  # from the program's code; other mappings lie terabytes away


class MappingKinds:
    def __init__(self, mappings: list[Mapping]) -> None:
        self._reserved = np.array(
            [m.start for m in mappings if not m.protection and not m.has_file]
        )
        self._program = next((m.start for m in mappings if m.executable and m.has_file), None)

    def _reserved_within(self, start: int, distance: int) -> bool:
        return bool(((self._reserved < start) & (self._reserved >= start - distance)).any())

    def storage(self, mapping: Mapping) -> Storage:
        start = mapping.start
        if mapping.path in ("[stack]", "[heap]"):
            return "stack" if mapping.path == "[stack]" else "heap"
        if mapping.has_file or not mapping.protection & mmap.PROT_WRITE:
            return "mapping"
        if start % _ARENA_ALIGNMENT == 0 and self._reserved_within(
            mapping.end + 1, 2 * _ARENA_ALIGNMENT
        ):
            return "heap"
        if self._reserved_within(start, _MAX_GUARD):
            return "stack"
        at_break = self._program is not None and 0 < start - self._program < _MAX_BREAK
        return "heap" if at_break else "mapping"
