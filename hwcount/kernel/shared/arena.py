"""The memory in which the exact model leaves its results. See csrc/exact/arena.h."""

import mmap
import os
from array import array
from enum import IntEnum
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from hwcount.kernel._native import ffi, lib
from hwcount.kernel.calls import checked
from hwcount.kernel.process.limits import allowed_bytes
from hwcount.kernel.process.procfs import path_for_others

VARIABLE = "HWCOUNT_ARENA"
_MAGIC, _CHUNK_BYTES, _CHUNK_HEAD, _SLOT_SHIFT = 0x31616E6572617768, 64 << 10, 64, 48
_MIN_BYTES, _MAX_BYTES = 16 << 20, 64 << 30
_SLOT, _CHUNKS, _ESCAPES, _FULL, _MEMORY_REFUSED = 4, 16, 19, 20, 21  # words of the header
_BLOCK_BYTES, _SECTORS = 1408, 64
LAST_SLOT = (1 << 15) - 1


class Kind(IntEnum):
    THREADS, SITES, MISSES, ACTIVITY, BLOCKS, MAPS, SIGHTINGS, STACKS, SHARED_MAPS = range(9)


def _fields(kind: Any, names: str) -> list[tuple[str, Any]]:
    return [(name, kind) for name in names.split()]


_SHARING = _fields("i8", "false true false_invalidations true_invalidations")
_LAYOUTS = {
    Kind.THREADS: _fields("i4", "thread process pid tid"),
    Kind.SITES: [
        *(("ip", "u8"), ("accesses", "i8"), ("links", "V24")),
        *_fields("i8", "thread cold capacity conflict"),
        *_SHARING,
    ],
    Kind.MISSES: [
        *(*_fields("u8", "ip address"), ("callers", "3u8"), *_SHARING),
        *(*_fields("i4", "thread other"), ("era", "u4"), *_fields("i2", "slot cpu")),
        *(*_fields("u1", "size op repeated"), ("padding", "V5")),
    ],
    Kind.ACTIVITY: [
        *(*_fields("u8", "address lines"), *_fields("i8", "reads writes")),
        *(("ip_low", "u4"), ("thread", "i4"), ("era", "u4"), *_fields("i2", "slot cpu")),
    ],
    Kind.MAPS: [("process", "i8"), ("text", "S504")],
    Kind.SHARED_MAPS: [
        *(("links", "V24"), ("process", "i8")),
        *(*_fields("u4", "since until"), ("text", "S504")),
    ],
    Kind.SIGHTINGS: _fields("i4", "process slot") + _fields("u8", "address size origin"),
    Kind.STACKS: [
        *_fields("i4", "process origin"),
        *_fields("u8", "pc sp fp size"),
        ("stack", "V2016"),
    ],
}


class Gaps(NamedTuple):
    """What the model knows that it missed."""

    escapes: int  # programs that left the emulator
    filled_bytes: int | None  # the arena's size, if it became full
    memory_refused: bool


class Arena:
    """It is sparse: only what is written takes memory."""

    def __init__(self, line_size: int, cache_size: int = 0, cache_ways: int = 0) -> None:
        allowed = allowed_bytes(_MAX_BYTES, _MIN_BYTES, "the exact source")
        self._bytes, self._line_size = allowed // _CHUNK_BYTES * _CHUNK_BYTES, line_size
        self._file = checked(lib.hwc_memory_file(self._bytes, False))
        self._mapping = mmap.mmap(self._file, mmap.PAGESIZE)  # which has a descriptor of its own
        self._header = memoryview(self._mapping).cast("Q")
        self._header[:4] = array("Q", (_MAGIC, line_size, cache_size, cache_ways))
        self.path = path_for_others(self._file)
        self.start_slot(1)

    def close(self) -> None:
        self._header.release()
        self._mapping.close()
        os.close(self._file)

    def start_slot(self, number: int) -> None:
        self._header[_SLOT] = number << _SLOT_SHIFT

    def gaps(self) -> Gaps:
        header = self._header
        filled_bytes = self._bytes if header[_FULL] else None
        return Gaps(header[_ESCAPES], filled_bytes, bool(header[_MEMORY_REFUSED]))

    def _used(self) -> int:
        return min((1 + self._header[_CHUNKS]) * _CHUNK_BYTES, self._bytes)

    def _leftovers(self, blocks: bytes, count: int) -> bytes:
        count = min(count, len(blocks) // _BLOCK_BYTES)
        rows = np.empty(count * _SECTORS, _LAYOUTS[Kind.ACTIVITY])
        # The C code may rely on the alignment that a block has in the arena.
        aligned = mmap.mmap(-1, _CHUNK_BYTES)
        aligned[: len(blocks)] = blocks
        found = lib.hwc_leftover_activity(
            ffi.from_buffer(aligned), count, self._line_size, ffi.from_buffer(rows)
        )
        return rows[:found].tobytes()

    def records(self) -> dict[Kind, NDArray[np.void]]:
        parts = {kind: bytearray() for kind in _LAYOUTS}
        sizes = {kind: np.dtype(layout).itemsize for kind, layout in _LAYOUTS.items()}
        for offset in range(_CHUNK_BYTES, self._used(), _CHUNK_BYTES):
            chunk = os.pread(self._file, _CHUNK_BYTES, offset)
            (kind, count), body = np.frombuffer(chunk, np.uint64, 2).tolist(), chunk[_CHUNK_HEAD:]
            if kind == Kind.BLOCKS:
                parts[Kind.ACTIVITY] += self._leftovers(body, count)
            elif kind in parts:
                parts[kind] += body[: min(count, len(body) // sizes[kind]) * sizes[kind]]
        return {kind: np.frombuffer(part, _LAYOUTS[kind]) for kind, part in parts.items()}
