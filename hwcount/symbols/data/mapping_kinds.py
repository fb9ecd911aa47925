"""What a private mapping is for. The kernel labels only the first stack, and not every heap."""

import mmap

import numpy as np

from hwcount.data.objects import Storage
from hwcount.process_map.address_spaces import Mapping

_MAX_GUARD_BYTES = 1 << 16
_ARENA_ALIGNMENT = 64 << 20  # of glibc's heaps for other threads, and of Go's
# The heap that brk grows lies this near the program's code. Other mappings lie terabytes away.
_MAX_BREAK_DISTANCE_BYTES = 2 << 30


class MappingKinds:
    """Tells the stacks and heaps among one process's mappings by what lies round them."""

    def __init__(self, mappings: list[Mapping]) -> None:
        # A guard page and the unused part of an arena are both anonymous and inaccessible.
        self._reserved_starts = np.array(
            [m.start for m in mappings if not m.protection and not m.has_file]
        )
        self._program_start = next((m.start for m in mappings if m.executable and m.has_file), None)

    def _has_reserved_below(self, address: int, distance: int) -> bool:
        starts = self._reserved_starts
        return bool(((starts < address) & (starts >= address - distance)).any())

    def _is_arena(self, mapping: Mapping) -> bool:
        is_aligned = mapping.start % _ARENA_ALIGNMENT == 0
        return is_aligned and self._has_reserved_below(mapping.end + 1, 2 * _ARENA_ALIGNMENT)

    def _is_at_break(self, mapping: Mapping) -> bool:
        if self._program_start is None:
            return False
        return 0 < mapping.start - self._program_start < _MAX_BREAK_DISTANCE_BYTES

    def storage(self, mapping: Mapping) -> Storage:
        if mapping.path == "[stack]":
            return "stack"
        if mapping.path == "[heap]":
            return "heap"
        if mapping.has_file or not mapping.protection & mmap.PROT_WRITE:
            return "mapping"
        if self._is_arena(mapping):
            return "heap"
        if self._has_reserved_below(mapping.start, _MAX_GUARD_BYTES):
            return "stack"
        return "heap" if self._is_at_break(mapping) else "mapping"
