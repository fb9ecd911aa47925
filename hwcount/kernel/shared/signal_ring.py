"""The ring that signal handlers fill where perf_event_open is denied. See csrc/common/channel.h."""

import errno
import mmap
import os
import time
from enum import Flag
from typing import Any

from hwcount.errors import SourceUnavailable
from hwcount.kernel._native import ffi, lib
from hwcount.kernel.calls import checked, text_of
from hwcount.kernel.process.procfs import path_for_others

VARIABLE = text_of(lib.SIGNAL_RING_VARIABLE)
_CLOCK_MONOTONIC_COARSE = 6
_REFUSALS = {
    errno.EBUSY: "the signal source is already sampling this process",
    errno.EADDRINUSE: "the signal source needs SIGRTMAX-3, which this process uses",
    errno.ESRCH: "the signal source cannot find this process's threads, because /proc is that of "
    "another PID namespace; mount its own, as `unshare --mount-proc` does",
}


class MissedThreads(Flag):
    NO_TIMER = lib.HWC_THREAD_HAS_NO_TIMER
    BLOCKS_SIGNAL = lib.HWC_THREAD_BLOCKS_SIGNAL
    IN_NAMESPACE = lib.HWC_THREAD_IN_NAMESPACE
    TRACED = lib.HWC_THREAD_IS_TRACED


def tick_ns() -> int:
    """Returns the nanoseconds between the kernel's checks of CPU-time timers."""
    return round(time.clock_getres(_CLOCK_MONOTONIC_COARSE) * 1e9)


class SignalRing:
    """A ring in a memory file, which a command's processes open by `path`."""

    def __init__(self) -> None:
        self._file = checked(lib.hwc_memory_file(mmap.PAGESIZE + lib.HWC_SIGNAL_RING_BYTES, False))
        self.path = path_for_others(self._file)
        fields = {"event": self._file, "data_size": lib.HWC_SIGNAL_RING_BYTES}
        self._ring = ffi.new("struct hwc_ring *", fields)
        checked(lib.hwc_ring_map(self._ring))
        self._ring.event = -1  # a plain file would wake the drainer for ever
        self.handles: list[Any] = [self._ring]
        self.lost, self.missed = 0, MissedThreads(0)

    def sample_own_threads(self, but: int) -> None:
        """Starts sampling this process's threads, except the one whose id is `but`."""
        if failure := lib.hwc_signals_start(self._ring, but):
            raise SourceUnavailable(_REFUSALS[-failure])

    def disable(self) -> None:
        lib.hwc_signals_stop(self._ring)
        self.lost = lib.hwc_signals_lost(self._ring)
        known_bits = sum(reason.value for reason in MissedThreads)  # the program can write any
        self.missed = MissedThreads(lib.hwc_signals_missed(self._ring) & known_bits)

    def close(self) -> None:
        if self._ring.mapping:
            self.disable()
            lib.hwc_ring_unmap(self._ring)
            os.close(self._file)
