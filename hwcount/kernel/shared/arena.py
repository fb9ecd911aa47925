"""The memory in which the exact model leaves its results. See csrc/exact/arena.h."""

import mmap
import os
from enum import IntEnum
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from hwcount.kernel._native import ffi, lib
from hwcount.kernel.calls import checked, text_of
from hwcount.kernel.dtypes import struct_dtype
from hwcount.kernel.process.limits import allowed_bytes
from hwcount.kernel.process.procfs import path_for_others

VARIABLE = text_of(lib.ARENA_VARIABLE)
_MIN_BYTES = 16 << 20
_MAX_BYTES = 64 << 30


class Kind(IntEnum):
    """What a chunk holds."""

    THREADS = lib.KIND_THREAD
    SITES = lib.KIND_SITE
    MISSES = lib.KIND_MISS
    ACTIVITY = lib.KIND_ACTIVITY
    THREAD_PAGES = lib.KIND_THREAD_PAGE
    MAPS = lib.KIND_MAP_LINE
    HEAP_OBSERVATIONS = lib.KIND_HEAP_OBSERVATION
    STACKS = lib.KIND_ALLOCATION_STACK
    SHARED_MAPS = lib.KIND_SHARED_MAPPING
    SAMPLED_STACKS = lib.KIND_SAMPLED_STACK


_SHARING_NAMES = {
    "misses": ("false", "true"),
    "invalidations": ("false_invalidations", "true_invalidations"),
}
DTYPES = {
    Kind.THREADS: struct_dtype("struct thread_record"),
    Kind.SITES: struct_dtype("struct site", _SHARING_NAMES),
    Kind.MISSES: struct_dtype("struct miss", _SHARING_NAMES),
    Kind.ACTIVITY: struct_dtype("struct activity"),
    Kind.MAPS: struct_dtype("struct map_line"),
    Kind.HEAP_OBSERVATIONS: struct_dtype("struct heap_observation"),
    Kind.STACKS: struct_dtype("struct allocation_stack"),
    Kind.SHARED_MAPS: struct_dtype("struct shared_mapping"),
    Kind.SAMPLED_STACKS: struct_dtype("struct sampled_stack"),
}
LAST_SLOT = int(np.iinfo(DTYPES[Kind.MISSES]["slot"]).max)
_CHUNK_HEAD = struct_dtype("struct chunk")


class Gaps(NamedTuple):
    """What the model knows that it missed."""

    escapes: int  # programs that the feed could not follow through exec
    filled_bytes: int | None  # the arena's size, if it became full
    memory_refused: bool


class Arena:
    """A sparse file in memory, which a command's processes open by `path`."""

    def __init__(self, line_size: int, cache_size: int = 0, cache_ways: int = 0) -> None:
        allowed = allowed_bytes(_MAX_BYTES, _MIN_BYTES, "the exact source")
        self._bytes = allowed - allowed % lib.CHUNK_BYTES
        self._line_size = line_size  # the program could write over the header's
        self._file = checked(lib.hwc_memory_file(self._bytes, False))
        self._mapping = mmap.mmap(self._file, mmap.PAGESIZE)  # which has a descriptor of its own
        self._header = ffi.from_buffer("struct arena *", self._mapping)
        self._header.magic = lib.ARENA_MAGIC
        self._header.line_size = line_size
        self._header.cache_size = cache_size
        self._header.cache_ways = cache_ways
        self.path = path_for_others(self._file)
        self.start_slot(1)

    def close(self) -> None:
        ffi.release(self._header)
        del self._header  # so that a later use is an error, and not a crash
        self._mapping.close()
        os.close(self._file)

    def start_slot(self, number: int) -> None:
        self._header.slot = number << lib.SLOT_SHIFT

    def gaps(self) -> Gaps:
        filled_bytes = self._bytes if self._header.full else None
        return Gaps(self._header.escapes, filled_bytes, bool(self._header.memory_refused))

    def _used_bytes(self) -> int:
        chunks: int = 1 + self._header.chunks
        return min(chunks * int(lib.CHUNK_BYTES), self._bytes)

    def _final_activity(self, body: bytes, count: int) -> bytes:
        """Returns records of activity for what a chunk's thread pages were still counting."""
        count = min(count, len(body) // ffi.sizeof("struct thread_page"))
        rows = np.empty(count * lib.SECTORS, DTYPES[Kind.ACTIVITY])
        # The C code may rely on the alignment that a thread page has in the arena.
        aligned = mmap.mmap(-1, lib.CHUNK_BYTES)
        aligned[: len(body)] = body
        stored = lib.hwc_final_slot_activity(
            ffi.from_buffer("struct thread_page[]", aligned),
            count,
            self._line_size,
            ffi.from_buffer("struct activity[]", rows),
        )
        return rows[:stored].tobytes()

    def records(self) -> dict[Kind, NDArray[np.void]]:
        """Returns the records of each kind in DTYPES. A chunk's kind and count are not trusted."""
        joined = {kind: bytearray() for kind in DTYPES}
        for offset in range(lib.CHUNK_BYTES, self._used_bytes(), lib.CHUNK_BYTES):
            chunk = os.pread(self._file, lib.CHUNK_BYTES, offset)
            kind, count = np.frombuffer(chunk, _CHUNK_HEAD, 1).item()
            body = chunk[_CHUNK_HEAD.itemsize :]
            if kind == Kind.THREAD_PAGES:
                joined[Kind.ACTIVITY] += self._final_activity(body, count)
            elif kind in joined:
                size = DTYPES[Kind(kind)].itemsize
                joined[Kind(kind)] += body[: min(count, len(body) // size) * size]
        records = {kind: np.frombuffer(data, DTYPES[kind]) for kind, data in joined.items()}
        sites = records[Kind.SITES]
        sites["accesses"] -= sites["credit"]  # these hits were counted in advance, and never came
        return records
