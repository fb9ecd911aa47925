"""Sampling a set of threads, and all that they start, into one ring buffer per CPU."""

import errno
import fcntl
import mmap
import os
import select
from collections.abc import Iterable
from contextlib import ExitStack, suppress
from dataclasses import replace
from typing import Any, Self

from hwcount.kernel._native import ffi, lib
from hwcount.kernel.calls import checked
from hwcount.kernel.event import DISABLE, ENABLE, SET_OUTPUT, Attr, Flag, open_event
from hwcount.kernel.topology import online_cpus

# What the kernel lets any user lock for each CPU, by default.
RING_BYTES = 512 << 10
SMALLEST_RING_BYTES = max(16 << 10, mmap.PAGESIZE)


class RingMemoryError(OSError):
    """The limit on locked memory leaves no room for the rings."""


def _map_ring(event: int, size: int) -> Any:
    ring = ffi.new("struct hwc_ring *")
    result = lib.hwc_ring_map(ring, event, size)
    if -result in (errno.EPERM, errno.ENOMEM):
        raise RingMemoryError(-result, os.strerror(-result))
    checked(result)
    return ring


def _detuned(attr: Attr, cpu: int) -> Attr:
    """With periods up to 1.6% apart, the CPUs' timers drift past each other. So now and then two
    threads are sampled at almost the same moment, which shows whether they take turns."""
    return replace(attr, period=attr.period + attr.period * ((7 * cpu + 4) % 16 - 8) // 500)


class Rings:
    """An inherited event can be mapped only if it is tied to a CPU, hence one for each."""

    def __init__(self, attr: Attr, tids: Iterable[int]) -> None:
        tids, size = list(tids), RING_BYTES
        while True:
            try:
                self._open(attr, tids, size)
                break
            except RingMemoryError:
                size //= 2
                if size < SMALLEST_RING_BYTES:
                    raise
        self.ring_bytes = size
        self._buffer = bytearray(size * len(self._rings))

    def _open(self, attr: Attr, tids: list[int], size: int) -> None:
        attr = replace(attr, flags=attr.flags | Flag.WATERMARK, wakeup=size // 4)
        self._events: list[int] = []
        self._rings: list[Any] = []
        self._poll = select.poll()
        with ExitStack() as cleanup:
            for cpu in online_cpus():
                opened = len(self._events)
                for tid in tids:
                    with suppress(ProcessLookupError):
                        self._events.append(open_event(_detuned(attr, cpu), tid, cpu))
                        cleanup.callback(os.close, self._events[-1])
                if len(self._events) == opened:
                    raise ProcessLookupError(errno.ESRCH, os.strerror(errno.ESRCH))
                owner, *others = self._events[opened:]
                ring = _map_ring(owner, size)
                cleanup.callback(lib.hwc_ring_unmap, ring)
                self._rings.append(ring)
                self._poll.register(owner, select.POLLIN)
                for event in others:
                    fcntl.ioctl(event, SET_OUTPUT, owner)
            self._cleanup = cleanup.pop_all()

    def close(self) -> None:
        self._cleanup.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def enable(self) -> None:
        for event in self._events:
            fcntl.ioctl(event, ENABLE)

    def disable(self) -> None:
        for event in self._events:
            fcntl.ioctl(event, DISABLE)

    def wait(self, seconds: float) -> None:
        """Sleep until a ring is filling up, for `seconds` at most."""
        for event, state in self._poll.poll(seconds * 1000):
            # An event whose thread has ended would wake us for ever.
            if state & select.POLLHUP:
                self._poll.unregister(event)

    def drain(self) -> memoryview:
        """Every waiting record, ring after ring. The next call overwrites them."""
        start, used = ffi.from_buffer(self._buffer), 0
        for ring in self._rings:
            used += lib.hwc_ring_drain(ring, start + used)
        return memoryview(self._buffer)[:used]
