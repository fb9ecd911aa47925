"""Sampling a set of threads, and all that they start, into one ring buffer per CPU."""

import errno
import fcntl
import mmap
import os
import select
from collections.abc import Callable, Iterable, Sequence
from contextlib import ExitStack, suppress
from dataclasses import replace
from typing import Any, Self, TypeAlias

from hwcount.kernel._native import ffi, lib
from hwcount.kernel.calls import checked
from hwcount.kernel.event import DISABLE, ENABLE, SET_OUTPUT, Attr, Flag, open_group
from hwcount.kernel.topology import online_cpus

# What the kernel lets any user lock for each CPU, by default.
RING_BYTES = 512 << 10
SMALLEST_RING_BYTES = max(16 << 10, mmap.PAGESIZE)
# The groups of events to open on a CPU. The first event owns the ring.
Groups: TypeAlias = Callable[[int], Sequence[Sequence[Attr]]]


class RingMemoryError(OSError):
    """The limit on locked memory leaves no room for the rings."""


class Rings:
    """An inherited event can be mapped only if it is tied to a CPU, hence one for each."""

    def __init__(
        self, groups: Groups, tids: Iterable[int], flags: int = 0, aux: bool = False
    ) -> None:
        """`flags` are added to every event's. With `aux`, half of each ring is an AUX area."""
        self._flags, self._aux, self.ring_bytes = flags, aux, RING_BYTES
        tids = list(tids)
        while True:
            try:
                self._open(groups, tids)
                break
            except RingMemoryError:
                self.ring_bytes //= 2
                if self.ring_bytes < SMALLEST_RING_BYTES << 2 * aux:
                    raise

    def _for_ring(self, attr: Attr) -> Attr:
        flags = attr.flags | self._flags | Flag.WATERMARK * (not attr.wakeup)
        return replace(attr, flags=flags, wakeup=attr.wakeup or self.ring_bytes // 4)

    def _map(self, owner: int, cpu: int, cleanup: ExitStack) -> None:
        ring = ffi.new("struct hwc_ring *", {"event": owner, "cpu": cpu})
        ring.data_size = self.ring_bytes >> self._aux
        ring.aux_size = ring.data_size * self._aux
        cleanup.callback(lib.hwc_ring_unmap, ring)
        result = lib.hwc_ring_map(ring)
        if -result in (errno.EPERM, errno.ENOMEM):
            raise RingMemoryError(-result, os.strerror(-result))
        checked(result)
        self.handles.append(ring)

    def _open(self, groups: Groups, tids: list[int]) -> None:
        self._leaders: list[int] = []
        self.handles: list[Any] = []
        with ExitStack() as cleanup:
            for cpu in online_cpus():
                events = []
                for tid in tids:
                    with suppress(ProcessLookupError):
                        for group in groups(cpu):
                            events += open_group(map(self._for_ring, group), tid, cpu, cleanup)
                            self._leaders.append(events[-len(group)])
                if not events:
                    raise ProcessLookupError(errno.ESRCH, os.strerror(errno.ESRCH))
                self._map(events[0], cpu, cleanup)
                for event in events[1:]:
                    fcntl.ioctl(event, SET_OUTPUT, events[0])
            self._cleanup = cleanup.pop_all()

    def close(self) -> None:
        self._cleanup.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def has_threads(self) -> bool:
        """An event hangs up once its thread, and all that inherited it, have ended."""
        waits = select.poll()
        waits.register(self._leaders[0], 0)
        return not waits.poll(0)

    def enable(self) -> None:
        for event in self._leaders:
            fcntl.ioctl(event, ENABLE)

    def disable(self) -> None:
        """This also flushes what the hardware has kept back."""
        for event in self._leaders:
            fcntl.ioctl(event, DISABLE)
