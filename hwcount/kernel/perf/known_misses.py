"""A loop whose loads all miss the caches, at addresses that are known."""

import mmap

from hwcount.kernel._native import ffi, lib

STRIDE: int = lib.HWC_KNOWN_MISS_STRIDE
_BYTES = 256 * STRIDE
_ROUNDS = 100


class KnownMisses:
    def __init__(self) -> None:
        self._memory = ffi.from_buffer(mmap.mmap(-1, _BYTES, mmap.MAP_PRIVATE))
        start = int(ffi.cast("uintptr_t", self._memory))
        self.addresses = range(start, start + _BYTES, STRIDE)
        self.loads = 0

    def run(self) -> None:
        """Loads and stores at each address many times, which takes a few milliseconds."""
        self.loads += lib.hwc_known_misses(self._memory, _BYTES, _ROUNDS)
