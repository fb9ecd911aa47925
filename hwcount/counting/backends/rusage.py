"""Counting with getrusage and /proc, for the software events that perf_event_open is denied."""

import os
import resource
from collections.abc import Collection, Sequence
from contextlib import suppress

from hwcount.counting.backends.base import (
    Backend,
    CommandCounters,
    Counter,
    Group,
    PendingCommand,
    PlannedEvent,
    ProcessCounters,
    ProcessReadings,
    Readings,
)
from hwcount.counting.backends.perf import PERF
from hwcount.counting.probe import try_group
from hwcount.events.codes import GENERIC
from hwcount.events.names import SOFTWARE, Event, Native
from hwcount.kernel.perf.attr import Flag
from hwcount.kernel.perf.counters import CounterReading, CounterSpec, rusage_spec
from hwcount.kernel.process.rusage import (
    Usage,
    UsageFigure,
    process_usage,
    thread_usage,
    usage_from_struct,
)

_FIGURE_BY_CONFIG = {
    GENERIC["cpu-clock"].config: UsageFigure.CPU_TIME,
    GENERIC["task-clock"].config: UsageFigure.CPU_TIME,
    GENERIC["page-faults"].config: UsageFigure.FAULTS,
    GENERIC["minor-faults"].config: UsageFigure.MINOR_FAULTS,
    GENERIC["major-faults"].config: UsageFigure.MAJOR_FAULTS,
    GENERIC["context-switches"].config: UsageFigure.SWITCHES,
}


def _figure_for(native: Native) -> UsageFigure | None:
    """Returns the figure that can stand in for a perf event. No figure is of kernel mode alone."""
    if native.pmu != SOFTWARE or native.attr.flags & Flag.EXCLUDE_USER:
        return None
    return _FIGURE_BY_CONFIG.get(native.attr.config)


def _figures(groups: Sequence[Group]) -> list[UsageFigure]:
    return [counter.key for group in groups for counter in group]


def _try_thread_usage(pid: int, tid: int) -> Usage | None:
    with suppress(OSError):
        return thread_usage(pid, tid)
    return None


def _try_process_usage(pid: int) -> Usage | None:
    with suppress(OSError):
        return process_usage(pid)
    return None


def _readings_between(
    figures: Sequence[UsageFigure], before: Usage | None, after: Usage | None
) -> Readings:
    if before is None or after is None:
        return [None] * len(figures)
    changes = [after[figure] - before[figure] for figure in figures]
    # Another process's switches fall when one of its threads ends.
    return [CounterReading(change, 0, 0) if change >= 0 else None for change in changes]


class _RusageProcessCounters:
    """A thread that is born meanwhile counts in the total, but as part of no other thread."""

    includes_children = False

    def __init__(self, groups: Sequence[Group], pid: int, tids: Collection[int]) -> None:
        self._figures = _figures(groups)
        self._pid = pid
        self.tids = tids
        self.notes: list[str] = []
        if pid != os.getpid():
            self.notes.append(
                "For another process, the kernel's accounts leave out its children, the context "
                "switches of threads that have ended, and the last 20 ms before it ends."
            )
        self._threads_at_start: dict[int, Usage | None] = {}
        self._at_start: Usage | None = None
        self._latest: Usage | None = None

    def start(self, tids: Sequence[int]) -> None:
        self._threads_at_start = {tid: _try_thread_usage(self._pid, tid) for tid in tids}
        self._at_start = self._latest = _try_process_usage(self._pid)

    def poll(self) -> None:
        self._latest = _try_process_usage(self._pid) or self._latest

    def stop(self) -> None:
        pass

    def read(self) -> ProcessReadings:
        self.poll()
        total = _readings_between(self._figures, self._at_start, self._latest)
        by_thread = {}
        for tid, at_start in reversed(self._threads_at_start.items()):
            now = _try_thread_usage(self._pid, tid)
            by_thread[tid] = _readings_between(self._figures, at_start, now)
        return ProcessReadings(total, by_thread)

    def close(self) -> None:
        pass


class _RusageCommandCounters(CommandCounters):
    def __init__(self, groups: Sequence[Group]) -> None:
        self._figures = _figures(groups)
        self._threads_at_start: dict[int, Usage | None] = {}
        self._before_exec: Usage | None = None

    def add_thread(self, tid: int, inherit: bool, before_exec: bool) -> None:
        self._threads_at_start[tid] = _try_thread_usage(tid, tid)
        if before_exec:
            self._before_exec = _try_process_usage(tid)

    def end_thread(self, tid: int) -> Readings:
        at_start = self._threads_at_start.pop(tid)
        return _readings_between(self._figures, at_start, _try_thread_usage(tid, tid))

    def total(self, rusage: resource.struct_rusage | None) -> Readings:
        at_end = usage_from_struct(rusage) if rusage else None
        return _readings_between(self._figures, self._before_exec, at_end)

    def close(self) -> None:
        pass


class RusageBackend(Backend):
    """The key of each counter is a `UsageFigure`."""

    def choose_counters(self, event: Event) -> PlannedEvent | None:
        """Takes the terms that perf is denied, and leaves any others in the formula to perf."""
        substitutes = {}
        for native in event.natives():
            figure = _figure_for(native)
            if figure is not None and try_group([native]).denied:
                substitutes[native] = Counter(self, figure, "user_and_kernel")
        return PERF.choose_counters(event, substitutes) if substitutes else None

    def can_group(self, counters: Group) -> bool:
        return True

    def thread_spec(self, counter: Counter) -> CounterSpec:
        return rusage_spec(counter.key)

    def open_process(
        self, groups: Sequence[Group], pid: int, tids: Collection[int], children: bool
    ) -> ProcessCounters:
        return _RusageProcessCounters(groups, pid, tids)

    def open_command(self, groups: Sequence[Group], command: PendingCommand) -> CommandCounters:
        return _RusageCommandCounters(groups)

    def notes(self, events: Sequence[PlannedEvent], pid: int) -> list[str]:
        names = [
            planned.event.name
            for planned in events
            if planned.parts and planned.counters()[0].backend is self
        ]
        if not names:
            return []
        return [
            f"perf_event_open is not allowed to count {', '.join(names)} here, so hwcount uses the "
            "kernel's own accounts (getrusage and /proc). Those include kernel mode. A thread that "
            "starts meanwhile is in the total, but in no row."
        ]


RUSAGE = RusageBackend()
