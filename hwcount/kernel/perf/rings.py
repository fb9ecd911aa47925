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
    STACK_TOP_BYTES,
    TYPE_SOFTWARE,
    Attr,
    EventKey,
    Flag,
    open_group,
)
from hwcount.kernel.perf.refusals import kernel_setting

# What the kernel lets any user lock for each CPU, by default.
RING_BYTES = 512 << 10
# Copies of stacks are large, so rings for them grow up to these sizes, if the limits allow.
_MAX_RING_BYTES = 4 << 20
_MAX_BYTES_OF_ALL_RINGS = 64 << 20
# A copy of the stack is cut to what lets a ring hold this much time, and this many samples.
_MIN_SECONDS_IN_RING = 0.1
_MIN_SAMPLES_IN_RING = 64
# Loads and stores share a ring, and each overshoots until the kernel has found its period.
_HARDWARE_MARGIN = 4
MIN_RING_BYTES = max(16 << 10, mmap.PAGESIZE)
# Events are enabled one after another, so over less time than this their times cannot be compared.
_MIN_COMPARISON_NS = 10_000_000
_EVENT_ID = struct.Struct("=Q")
_COUNT_AND_TIMES = struct.Struct("=QQQ")  # what `read` gives with READ_TIMES
# The groups of events to open on a CPU. The first event owns the ring.
Groups: TypeAlias = Callable[[int], Sequence[Sequence[Attr]]]


class RingMemoryError(OSError):
    """The limit on locked memory leaves no room for the rings."""


class _OpenEvent(NamedTuple):
    attr: Attr
    cpu: int
    descriptor: int
    leads_group: bool

    def read_id(self) -> int:
        answer = fcntl.ioctl(self.descriptor, GET_ID, bytes(_EVENT_ID.size))
        return int(_EVENT_ID.unpack(answer)[0])

    def read_running_ns(self) -> int:
        answer = os.read(self.descriptor, _COUNT_AND_TIMES.size)
        _count, _enabled, running = _COUNT_AND_TIMES.unpack(answer)
        return int(running)


def first_ring_bytes(ring_count: int) -> int:
    """Returns the size to try first. All of a user's processes share one allowance of locked
    memory, so the ranks of a job each take only their part, or what `ulimit -l` gives any one."""
    ranks = launchers.ranks_on_host()
    own_limit, _ = resource.getrlimit(resource.RLIMIT_MEMLOCK)
    if ranks == 1 or own_limit == resource.RLIM_INFINITY:
        return RING_BYTES
    allowance = (kernel_setting("perf_event_mlock_kb") or 0) * 1024 * len(online_cpus())
    room = max(allowance // ranks, own_limit)
    size = RING_BYTES
    while size > MIN_RING_BYTES and ring_count * (size + mmap.PAGESIZE) > room:
        size //= 2
    return size


def ring_bytes_for_stacks(ring_count: int) -> int:
    """Returns the size to try first. It leaves half of `ulimit -l` to the process itself."""
    size = first_ring_bytes(ring_count)
    own_limit, _ = resource.getrlimit(resource.RLIMIT_MEMLOCK)
    room = _MAX_BYTES_OF_ALL_RINGS
    if own_limit != resource.RLIM_INFINITY:
        room = min(room, own_limit // 2)
    while size < _MAX_RING_BYTES and 2 * size * ring_count <= room:
        size *= 2
    return size


def stack_bytes_for(attr: Attr, ring_bytes: int) -> int:
    """Returns how much of the stack the event can copy without filling a ring of this size."""
    if not attr.stack_bytes or not attr.period:
        return attr.stack_bytes
    frequency = 1e9 / attr.period
    if attr.flags & Flag.FREQUENCY:
        frequency = _HARDWARE_MARGIN * attr.period
    samples = max(int(frequency * _MIN_SECONDS_IN_RING), _MIN_SAMPLES_IN_RING)
    return min(attr.stack_bytes, max(ring_bytes // samples // 8 * 8, STACK_TOP_BYTES))


class Rings:
    """Events on some threads, and their rings. An inherited event can be mapped only if it is tied
    to a CPU, so there is one for each thread and CPU. The events of one CPU share a ring."""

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
        has_stacks = any(
            attr.stack_bytes for cpu in cpus for group in groups(cpu) for attr in group
        )
        first_size = ring_bytes_for_stacks if has_stacks else first_ring_bytes
        self.ring_bytes = max(first_size(len(cpus)), smallest)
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
        flags, wakeup = attr.flags | self._flags, attr.wakeup
        if not wakeup:  # then the drainer is woken when a quarter of the ring has filled
            flags |= Flag.WATERMARK
            wakeup = self.ring_bytes // 4
        stack_bytes = stack_bytes_for(attr, self.ring_bytes // 2 if self._aux else self.ring_bytes)
        return replace(
            attr, flags=flags, wakeup=wakeup, read_format=READ_TIMES, stack_bytes=stack_bytes
        )

    def _map(self, events: list[_OpenEvent], cleanup: ExitStack) -> None:
        owner = events[0]
        ring = ffi.new("struct hwc_ring *", {"event": owner.descriptor, "cpu": owner.cpu})
        ring.data_size = self.ring_bytes
        if self._aux and owner.attr.type != TYPE_SOFTWARE:
            ring.data_size = ring.aux_size = self.ring_bytes // 2
            descriptors = [event.descriptor for event in events if event.attr == owner.attr]
            writers = ffi.new("int[]", descriptors)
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
        """Returns whether any thread is left. An event hangs up once its thread, and all that
        inherited it, have ended."""
        waits = select.poll()
        waits.register(self._events[0].descriptor, 0)
        return not waits.poll(0)

    def _tell_groups(self, request: int) -> None:
        for event in self._events:
            if event.leads_group:
                fcntl.ioctl(event.descriptor, request)

    def enable(self) -> None:
        self._tell_groups(ENABLE)

    def disable(self) -> None:
        """Stops the events, which also flushes what the hardware has kept back."""
        self._tell_groups(DISABLE)

    def attrs_by_id(self) -> dict[int, Attr]:
        """Returns each event by the id that its records carry, as do its inherited copies'."""
        return {event.read_id(): event.attr for event in self._events}

    def watched_seconds(self) -> float:
        """Returns the CPU time, in user and kernel mode, for which the threads had their events.

        That is the running time of the software events that report the switches.
        """
        sideband = [event for event in self._events if event.attr.flags & Flag.CONTEXT_SWITCH]
        return sum(event.read_running_ns() for event in sideband) / 1e9

    def running_parts(self) -> dict[EventKey, float]:
        """Returns the part of the threads' time for which each hardware event had a counter.

        An event's own time enabled includes its thread's time on other CPUs. So it is compared with
        the software event that reports the switches on its CPU, which always runs.
        """
        if all(event.attr.type == TYPE_SOFTWARE for event in self._events):
            return {}
        ns_by_cpu = Counter[int]()
        ns_by_event = Counter[EventKey]()
        cpus_by_event: dict[EventKey, set[int]] = {}
        for event in self._events:
            running_ns = event.read_running_ns()
            if event.attr.flags & Flag.CONTEXT_SWITCH:
                ns_by_cpu[event.cpu] += running_ns
            elif event.attr.period:
                ns_by_event[event.attr.code] += running_ns
                cpus_by_event.setdefault(event.attr.code, set()).add(event.cpu)
        parts = {}
        for code, cpus in cpus_by_event.items():
            whole_ns = sum(ns_by_cpu[cpu] for cpu in cpus)
            if whole_ns >= _MIN_COMPARISON_NS:
                parts[code] = ns_by_event[code] / whole_ns
        return parts
