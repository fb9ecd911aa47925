"""The C core's counters of the calling thread. See csrc/native/counters.h."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from hwcount.kernel._native import ffi, lib
from hwcount.kernel.calls import checked
from hwcount.kernel.perf.attr import Attr

MAX_GROUP: int = lib.HWC_MAX_GROUP
# Both take a region's handle, and return 0 or a negative errno.
enter_region: Callable[[Any], int] = lib.hwc_region_enter
leave_region: Callable[[Any], int] = lib.hwc_region_leave
reference_ticks: Callable[[], int] = lib.hwc_reference_ticks


class Reading(NamedTuple):
    value: int
    enabled: int  # nanoseconds
    running: int

    def since(self, earlier: "Reading") -> "Reading":
        return Reading(self[0] - earlier[0], self[1] - earlier[1], self[2] - earlier[2])


def split_words(words: Sequence[int]) -> tuple[int, list[Reading]]:
    """The clock in nanoseconds, and each counter."""
    return words[0], list(map(Reading, words[1::3], words[2::3], words[3::3]))


def pack_groups(groups: Sequence[Sequence[Attr]]) -> tuple[bytes, list[int]]:
    sizes = [len(group) * (n == 0) for group in groups for n in range(len(group))]
    return b"".join(attr.pack() for group in groups for attr in group), sizes


class ThreadCounters:
    """They run from now until they are closed or collected."""

    def __init__(self, groups: Sequence[Sequence[Attr]]) -> None:
        attrs, sizes = pack_groups(groups)
        out = ffi.new("struct hwc_counters **")
        checked(lib.hwc_counters_open(out, attrs, sizes, len(sizes)))
        self.handle = ffi.gc(out[0], lib.hwc_counters_close)
        self.words = 1 + 3 * len(sizes)
        self._reading = ffi.new("int64_t[]", self.words)
        self._out = ffi.cast("uint64_t *", self._reading)

    def read(self) -> list[int]:
        checked(lib.hwc_counters_read(self.handle, self._out))
        words: list[int] = ffi.unpack(self._reading, self.words)
        return words

    @property
    def system_reads(self) -> int:
        return int(lib.hwc_counters_system_reads(self.handle))

    def close(self) -> None:
        ffi.release(self.handle)


class RegionTotals:
    """They outlive the counters, which only handles keep open."""

    def __init__(self, words: int) -> None:
        self._total = ffi.new("int64_t[]", words)
        self._region = ffi.new(
            "struct hwc_region *", {"total": ffi.cast("uint64_t *", self._total)}
        )

    def handle(self, counters: ThreadCounters) -> Any:
        self._region.counters = counters.handle
        return ffi.gc(self._region, lambda own, kept=(self, counters): lib.hwc_region_close(own))

    def read(self) -> tuple[int, list[int]]:
        """The calls and the sum of their readings, at one instant. Any thread may ask."""
        words = ffi.new("int64_t[]", len(self._total))
        calls = lib.hwc_region_read(self._region, ffi.cast("uint64_t *", words), len(words))
        return calls, list(words)
