"""Counting with perf_event_open: the PMU's events, and the kernel's software events."""

import fcntl
import os
import resource
import struct
from collections.abc import Collection, Mapping, Sequence
from contextlib import ExitStack, suppress
from dataclasses import replace

from hwcount.counting.backends.base import (
    Backend,
    CommandCounters,
    Counter,
    Group,
    Mode,
    PendingCommand,
    PlannedEvent,
    ProcessCounters,
    ProcessReadings,
    Readings,
    Term,
    add_readings,
    count_counters,
)
from hwcount.counting.probe import try_group
from hwcount.events.codes import GENERIC
from hwcount.events.host import core_kinds
from hwcount.events.names import SOFTWARE, Event, Native, cycles_on
from hwcount.events.shared_pmu import binding_notes
from hwcount.kernel.perf.attr import (
    ENABLE,
    READ_TIMES,
    Flag,
    can_leave_children_out,
    open_error,
    open_group,
)
from hwcount.kernel.perf.counters import MAX_GROUP_COUNTERS, CounterReading, CounterSpec, perf_spec
from hwcount.kernel.perf.pmus import core_pmus
from hwcount.kernel.perf.refusals import NO_PMU

# The kernel runs these in both modes, whichever is asked for.
_CLOCKS = (GENERIC["cpu-clock"].config, GENERIC["task-clock"].config)
_READING = struct.Struct("=QQQ")  # what read() gives with READ_TIMES
_STUCK_AT_ZERO = "it opens but stays at 0: a hypervisor may be hiding it"


def _mode(native: Native) -> Mode:
    if native.pmu == SOFTWARE and native.attr.config in _CLOCKS:
        return "user_and_kernel"
    if native.attr.flags & Flag.EXCLUDE_KERNEL:
        return "user"
    if native.attr.flags & Flag.EXCLUDE_USER:
        return "kernel"
    return "user_and_kernel"


def _natives(group: Group) -> list[Native]:
    return [counter.key for counter in group]


def _read_event(descriptor: int) -> CounterReading | None:
    packed = os.read(descriptor, _READING.size)
    return CounterReading(*_READING.unpack(packed)) if packed else None


class _TaskEvents:
    """Perf events on any one thread, which the threads that it starts may inherit.

    They are never reset or stopped, only read twice. A reset would keep what ended threads added,
    and a forked child, which shares the descriptors, could stop them for its parent.
    """

    def __init__(self, groups: Sequence[Group], tid: int, flags: Flag) -> None:
        self._descriptors: list[int] = []
        with ExitStack() as cleanup:
            for group in groups:
                attrs = [
                    replace(native.attr, flags=native.attr.flags | flags, read_format=READ_TIMES)
                    for native in _natives(group)
                ]
                descriptors = open_group(attrs, tid, -1, cleanup)
                if not flags & Flag.ENABLE_ON_EXEC:
                    fcntl.ioctl(descriptors[0], ENABLE)
                self._descriptors += descriptors
            self._cleanup = cleanup.pop_all()

    def read(self) -> Readings:
        # One by one, because the read of an inherited group fails while a thread exits.
        return [_read_event(descriptor) for descriptor in self._descriptors]

    def close(self) -> None:
        self._cleanup.close()


class _PerfProcessCounters:
    """A thread that is born meanwhile counts as part of the thread that started it."""

    def __init__(self, groups: Sequence[Group], tids: Collection[int], children: bool) -> None:
        self._counter_count = count_counters(groups)
        self.includes_children = children or not can_leave_children_out()
        self.notes: list[str] = []
        if self.includes_children and not children:
            self.notes.append(
                "Child processes are included, since only Linux 5.13 and later can leave them out."
            )
        flags = Flag.INHERIT if self.includes_children else Flag.INHERIT | Flag.INHERIT_THREAD
        self._events: dict[int, _TaskEvents] = {}
        self._at_start: dict[int, Readings] = {}
        try:
            for tid in sorted(tids):
                with suppress(ProcessLookupError):
                    self._events[tid] = _TaskEvents(groups, tid, flags)
        except BaseException:
            self.close()
            raise

    @property
    def tids(self) -> Collection[int]:
        return self._events.keys()

    def start(self, tids: Sequence[int]) -> None:
        self._at_start = {tid: self._events[tid].read() for tid in tids}

    def poll(self) -> None:
        pass  # an event stays readable after its thread has ended

    def stop(self) -> None:
        pass

    def read(self) -> ProcessReadings:
        # In reverse, so that the calling thread is read before it has done this work.
        now = {tid: self._events[tid].read() for tid in reversed(self._at_start)}
        by_thread = {}
        for tid, at_start in self._at_start.items():
            pairs = zip(at_start, now[tid], strict=True)
            by_thread[tid] = [
                last.minus(first) if first and last else None for first, last in pairs
            ]
        return ProcessReadings(add_readings(self._counter_count, by_thread.values()), by_thread)

    def close(self) -> None:
        for events in self._events.values():
            events.close()


class _PerfCommandCounters(CommandCounters):
    def __init__(self, groups: Sequence[Group]) -> None:
        self._groups = groups
        self._running: dict[int, _TaskEvents] = {}
        self._ended: list[Readings] = []

    def add_thread(self, tid: int, inherit: bool, before_exec: bool) -> None:
        flags = Flag.NONE
        if inherit:
            flags |= Flag.INHERIT
        if before_exec:
            flags |= Flag.ENABLE_ON_EXEC
        self._running[tid] = _TaskEvents(self._groups, tid, flags)

    def end_thread(self, tid: int) -> Readings:
        events = self._running.pop(tid)
        readings = events.read()
        events.close()
        self._ended.append(readings)
        return readings

    def total(self, rusage: resource.struct_rusage | None) -> Readings:
        return add_readings(count_counters(self._groups), self._ended)

    def close(self) -> None:
        for events in list(self._running.values()):
            events.close()


class PerfBackend(Backend):
    """The key of each counter is a `Native`."""

    def _counter(self, native: Native) -> Counter:
        return Counter(self, native, _mode(native), None if native.pmu == SOFTWARE else native.pmu)

    def choose_counters(
        self, event: Event, substitutes: Mapping[Native, Counter] | None = None
    ) -> PlannedEvent:
        """Tries each of the event's terms, except those for which there are `substitutes`."""
        if event.absent:
            if not core_pmus():
                event = replace(event, absent=f"{NO_PMU}. Besides, {event.absent}")
            return PlannedEvent(event)
        parts = []
        for part in event.parts:
            terms = []
            has_counted = False
            for factor, native in part:
                if substitutes and native in substitutes:
                    terms.append(Term(factor, substitutes[native]))
                    continue
                probe = try_group([native])
                if probe.failure:
                    return PlannedEvent(replace(event, absent=probe.failure))
                has_counted |= probe.counted
                terms.append(Term(factor, self._counter(native)))
            if event.always and not has_counted:
                return PlannedEvent(replace(event, absent=_STUCK_AT_ZERO))
            parts.append(terms)
        return PlannedEvent(event, parts)

    def can_group(self, counters: Group) -> bool:
        if len(counters) > MAX_GROUP_COUNTERS:
            return False
        if any(counter.pmu != counters[0].pmu for counter in counters):
            return False
        return not try_group(_natives(counters)).failure

    def thread_spec(self, counter: Counter) -> CounterSpec:
        native: Native = counter.key
        attr = native.attr
        # Arm's driver allows reads from user space only if asked. x86's allows them once the
        # event's page is mapped.
        if native.pmu.cpus and "rdpmc" in native.pmu.fields():
            _, config1, _ = native.pmu.encode("rdpmc")
            attr = replace(attr, config1=attr.config1 | config1)
        return perf_spec(attr)

    def open_process(
        self, groups: Sequence[Group], pid: int, tids: Collection[int], children: bool
    ) -> ProcessCounters:
        return _PerfProcessCounters(groups, tids, children)

    def open_command(self, groups: Sequence[Group], command: PendingCommand) -> CommandCounters:
        return _PerfCommandCounters(groups)

    def core_sentinels(self, groups: Sequence[Group]) -> list[Counter] | None:
        in_use = {group[0].pmu for group in groups}
        sentinels = [cycles_on(pmu) for pmu in core_pmus() if pmu not in in_use]
        if any(open_error([sentinel.attr]) for sentinel in sentinels):
            return None
        return [self._counter(sentinel) for sentinel in sentinels]

    def notes(self, events: Sequence[PlannedEvent], pid: int) -> list[str]:
        for planned in events:
            if any(counter.core_pmu for counter in planned.counters()):
                return binding_notes(core_kinds(pid))
        return []


PERF = PerfBackend()
