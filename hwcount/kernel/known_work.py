"""The C core's loops, whose counts and sharing are known. See csrc/native/known_work.h."""

import mmap
import random
import sys
from contextlib import suppress
from enum import IntEnum

from hwcount.kernel import _native
from hwcount.kernel._native import ffi, lib
from hwcount.kernel.calls import checked

SHARED_OBJECT = "hwc_known_tallies"  # the variable that the threads of `sharing_command` write
MISS_STRIDE: int = lib.HWC_KNOWN_MISS_STRIDE
_MISS_BYTES = 256 * MISS_STRIDE
_MISS_ROUNDS = 100
# Its arguments are a library, a function and the function's own. It exits with the errno, or 0.
_CALL_SCRIPT = (
    "import ctypes, sys; function = ctypes.CDLL(sys.argv[1])[sys.argv[2]]; "
    "sys.exit(-function(*map(ctypes.c_long, map(int, sys.argv[3:]))))"
)


class Loop(IntEnum):
    MIX = lib.HWC_LOOP_MIX
    ADDITIONS = lib.HWC_LOOP_ADDITIONS
    COIN = lib.HWC_LOOP_COIN
    SCALARS = lib.HWC_LOOP_SCALARS
    VECTORS = lib.HWC_LOOP_VECTORS
    PAGES = lib.HWC_LOOP_PAGES

    def run(self, rounds: int) -> None:
        checked(lib.hwc_known_loop(self, rounds))

    def command(self, rounds: int) -> list[str]:
        return _command("hwc_known_loop", self.value, rounds)


class Tallies(IntEnum):
    """How two threads' counters share a cache line."""

    PACKED = lib.HWC_TALLIES_PACKED
    PADDED = lib.HWC_TALLIES_PADDED
    SELDOM_READ = lib.HWC_TALLIES_SELDOM_READ


def _command(function: str, *arguments: int) -> list[str]:
    """Returns a command that calls a function of the C core. It runs a bare interpreter, which is
    the one program that is sure to be here without a compiler."""
    interpreter = [sys.executable, "-I", "-S"]
    return [*interpreter, "-c", _CALL_SCRIPT, str(_native.__file__), function, *map(str, arguments)]


def sharing_command(tallies: Tallies, seconds: float, cpus: tuple[int, int]) -> list[str]:
    """Returns a command whose two threads each update a tally, for that much CPU time."""
    return _command("hwc_known_sharing", tallies.value, round(1000 * seconds), *cpus)


class Chain:
    """Cache lines that are linked in a random cycle, which no prefetcher can guess."""

    def __init__(self, links: int, stride: int, huge_pages: bool = True) -> None:
        self.links, self._stride = links, stride
        memory = mmap.mmap(-1, links * stride, mmap.MAP_PRIVATE)
        with suppress(OSError):
            memory.madvise(mmap.MADV_HUGEPAGE if huge_pages else mmap.MADV_NOHUGEPAGE)
        self._bytes = ffi.from_buffer(memory)
        start = int(ffi.cast("uintptr_t", self._bytes))
        words = memoryview(memory).cast("Q")
        offsets = list(range(0, len(memory), stride))
        random.Random(0).shuffle(offsets)
        for offset, following in zip(offsets, offsets[1:] + offsets[:1], strict=True):
            words[offset // 8] = start + following
        self._next = self._bytes

    def chase(self, loads: int) -> None:
        self._next = lib.hwc_chase(self._next, loads)

    def flush(self) -> None:
        lib.hwc_flush(self._bytes, len(self._bytes), self._stride)

    def hand_over(self, lines: int, writes: bool, other_cpu: int) -> None:
        """Passes about that many lines between this thread and one on the other CPU. One writes
        them and the other reads them; `writes` says that this thread is the writer."""
        rounds = lines // self.links
        checked(lib.hwc_hand_over(self._bytes, self.links, rounds, writes, other_cpu))


class KnownMisses:
    """This is a loop whose loads all miss the caches, at addresses that are known."""

    def __init__(self) -> None:
        self._memory = ffi.from_buffer(mmap.mmap(-1, _MISS_BYTES, mmap.MAP_PRIVATE))
        start = int(ffi.cast("uintptr_t", self._memory))
        self.addresses = range(start, start + _MISS_BYTES, MISS_STRIDE)
        self.loads = 0

    def run(self) -> None:
        """Loads and stores at each address many times, which takes a few milliseconds."""
        self.loads += lib.hwc_known_misses(self._memory, _MISS_BYTES, _MISS_ROUNDS)
