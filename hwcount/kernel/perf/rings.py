"""Sampling a set of threads, and all that they start, into one ring buffer per CPU."""

import errno
import fcntl
import mmap
import os
import resource
import select
import struct
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Sequence
from contextlib import ExitStack, suppress
from dataclasses import replace
from typing import Any, NamedTuple, Self, TypeAlias

from hwcount._util import launchers
from hwcount.kernel._native import ffi, lib
from hwcount.kernel.calls import checked
from hwcount.kernel.host.topology import online_cpus
from hwcount.kernel.perf.attr import (
    DISABLE,
    ENABLE,
    GET_ID,
    READ_TIMES,
    SET_OUTPUT,
    TYPE_SOFTWARE,
    Attr,
    EventKey,
    Flag,
    open_group,
)
from hwcount.kernel.perf.refusals import kernel_setting

# What the kernel lets any user lock for each CPU, by default.
RING_BYTES = 512 << 10
_MIN_COMPARISON_NS = 10_000_000  # events are enabled one after another
MIN_RING_BYTES = max(16 << 10, mmap.PAGESIZE)
# The groups of events to open on a CPU. The first event owns the ring.
Groups: TypeAlias = Callable[[int], Sequence[Sequence[Attr]]]


class RingMemoryError(OSError):
    """The limit on locked memory leaves no room for the rings."""


class _OpenEvent(NamedTuple):
    attr: Attr
    cpu: int
    descriptor: int
    leads: bool


def first_ring_bytes(ring_count: int) -> int:
    """Returns the size to try first. All of a user's processes share one allowance of locked
    memory, so the ranks of a job each take only their part, or what `ulimit -l` gives any one."""
    ranks, own_limit = launchers.ranks_on_host(), resource.getrlimit(resource.RLIMIT_MEMLOCK)[0]
    if ranks == 1 or own_limit == resource.RLIM_INFINITY:
        return RING_BYTES
    allowance = (kernel_setting("perf_event_mlock_kb") or 0) * 1024 * len(online_cpus())
    room, size = max(allowance // ranks, own_limit), RING_BYTES
    while size > MIN_RING_BYTES and ring_count * (size + mmap.PAGESIZE) > room:
        size //= 2
    return size


class Rings:
    """An inherited event can be mapped only if it is tied to a CPU, hence one for each."""

    def __init__(
        self,
        groups: Groups,
        tids: Iterable[int],
        cpus: Collection[int],
        flags: int = 0,
        aux: bool = False,
    ) -> None:
        """`flags` are added to every event's. With `aux`, half of each ring is an AUX area."""
        self._flags, self._aux = flags, aux
        smallest = 4 * MIN_RING_BYTES if aux else MIN_RING_BYTES
        self.ring_bytes = max(first_ring_bytes(len(cpus)), smallest)
        tids = list(tids)
        while True:
            try:
                self._open(groups, tids, sorted(cpus))
                break
            except RingMemoryError:
                self.ring_bytes //= 2
                if self.ring_bytes < smallest:
                    raise

    def _for_ring(self, attr: Attr) -> Attr:
        flags = attr.flags | self._flags | Flag.WATERMARK * (not attr.wakeup)
        wakeup = attr.wakeup or self.ring_bytes // 4
        return replace(attr, flags=flags, wakeup=wakeup, read_format=READ_TIMES)

    def _map(self, events: list[_OpenEvent], cleanup: ExitStack) -> None:
        owner = events[0]
        ring = ffi.new("struct hwc_ring *", {"event": owner.descriptor, "cpu": owner.cpu})
        ring.data_size = self.ring_bytes
        if self._aux and owner.attr.type != TYPE_SOFTWARE:
            ring.data_size = ring.aux_size = self.ring_bytes // 2
            writers = ffi.new("int[]", [e.descriptor for e in events if e.attr == owner.attr])
            ring.aux_events, ring.aux_event_count = writers, len(writers)
            cleanup.enter_context(writers)  # which keeps it alive
        cleanup.callback(lib.hwc_ring_unmap, ring)
        result = lib.hwc_ring_map(ring)
        if -result in (errno.EPERM, errno.ENOMEM):
            raise RingMemoryError(-result, os.strerror(-result))
        checked(result)
        self.handles.append(ring)

    def _open_on_cpu(
        self, groups: Groups, tids: list[int], cpu: int, cleanup: ExitStack
    ) -> list[_OpenEvent]:
        events = []
        for tid in tids:
            with suppress(ProcessLookupError):
                for group in groups(cpu):
                    descriptors = open_group(map(self._for_ring, group), tid, cpu, cleanup)
                    for attr, descriptor in zip(group, descriptors, strict=True):
                        events.append(_OpenEvent(attr, cpu, descriptor, attr is group[0]))
        if not events:
            raise ProcessLookupError(errno.ESRCH, os.strerror(errno.ESRCH))
        return events

    def _open(self, groups: Groups, tids: list[int], cpus: list[int]) -> None:
        self._events: list[_OpenEvent] = []
        self.handles: list[Any] = []
        with ExitStack() as cleanup:
            for cpu in cpus:
                events = self._open_on_cpu(groups, tids, cpu, cleanup)
                self._map(events, cleanup)
                for event in events[1:]:
                    fcntl.ioctl(event.descriptor, SET_OUTPUT, events[0].descriptor)
                self._events += events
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
        waits.register(self._events[0].descriptor, 0)
        return not waits.poll(0)

    def enable(self) -> None:
        for event in self._events:
            if event.leads:
                fcntl.ioctl(event.descriptor, ENABLE)

    def disable(self) -> None:
        """This also flushes what the hardware has kept back."""
        for event in self._events:
            if event.leads:
                fcntl.ioctl(event.descriptor, DISABLE)

    def attrs_by_id(self) -> dict[int, Attr]:
        """Returns each event by the id that its records carry, as do those of its heirs."""
        return {
            struct.unpack("=Q", fcntl.ioctl(event.descriptor, GET_ID, bytes(8)))[0]: event.attr
            for event in self._events
        }

    def running_parts(self) -> dict[EventKey, float]:
        """Returns the part of the threads' time for which each hardware event had a counter.

        An event's own time enabled includes its thread's time on other CPUs. So it is compared with
        the software event that reports the switches on its CPU, which always runs.
        """
        if all(event.attr.type == TYPE_SOFTWARE for event in self._events):
            return {}
        on_cpu, running = Counter[int](), Counter[EventKey]()
        cpus: dict[EventKey, set[int]] = {}
        for attr, cpu, descriptor, _ in self._events:
            _count, _enabled, nanoseconds = struct.unpack("=3Q", os.read(descriptor, 24))
            if attr.flags & Flag.CONTEXT_SWITCH:
                on_cpu[cpu] += nanoseconds
            elif attr.period:
                running[attr.code] += nanoseconds
                cpus.setdefault(attr.code, set()).add(cpu)
        wholes = {code: sum(on_cpu[cpu] for cpu in own) for code, own in cpus.items()}
        return {
            code: running[code] / whole
            for code, whole in wholes.items()
            if whole >= _MIN_COMPARISON_NS
        }
