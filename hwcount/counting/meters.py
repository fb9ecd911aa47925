"""Running a plan on a thread, a process or a command, over all of the plan's back ends."""

import os
import resource
import threading
import time
from collections.abc import Collection, Iterable
from contextlib import ExitStack
from typing import NamedTuple

from hwcount.counting.backends.base import PendingCommand, ProcessCounters, Readings
from hwcount.counting.model import own_process
from hwcount.counting.plan import Plan
from hwcount.counting.scope import scope_of
from hwcount.counting.tally import CountRow, Tally, event_counts, make_row
from hwcount.errors import EventUnavailable, UsageError
from hwcount.kernel.perf.counters import CounterReading, ThreadCounters, split_words
from hwcount.kernel.perf.refusals import explain_refusal
from hwcount.kernel.process.threads import open_on_threads, process_of, thread_ids, thread_name
from hwcount.kernel.shared.own_model import Hold


def _cannot_open(error: OSError) -> EventUnavailable:
    return EventUnavailable(f"cannot open the counters: {explain_refusal(error)}")


def _join(by_backend: Iterable[Readings]) -> Readings:
    """Returns the readings of the whole plan, from those of each back end in the plan's order."""
    joined: list[CounterReading | None] = []
    for readings in by_backend:
        joined += readings
    return joined


def open_thread_counters(plan: Plan) -> ThreadCounters:
    if plan.model:
        own_process.prepare()
    try:
        return ThreadCounters(plan.thread_specs())
    except OSError as error:
        raise _cannot_open(error) from error


class ThreadMeter:
    """Counts in the calling thread, from now."""

    def __init__(self, plan: Plan) -> None:
        self._plan = plan
        self._counters = open_thread_counters(plan)
        self.pid = os.getpid()
        self.tid = threading.get_native_id()
        self.scope = scope_of(plan, "thread")
        self._name = thread_name(self.pid, self.tid)
        self._hold = Hold(plan.model.settings) if plan.model else None
        self.restart()

    def restart(self) -> None:
        self._at_finish: list[int] | None = None
        try:
            if self._hold:
                own_process.take_hold(self._hold)
            self._at_start = self._counters.read()
        except BaseException:
            self._release()
            raise

    def _read(self) -> list[int]:
        if threading.get_native_id() != self.tid:
            raise UsageError(f"these counters are thread {self.tid}'s, and only it can read them")
        return self._counters.read()

    def finish(self) -> Tally:
        """Returns the last tally before a restart. The model stops first, so that this is quick."""
        self._at_finish = self._at_finish or self._read()
        self._release()
        return self._tally_at(self._at_finish)

    def tally(self) -> Tally:
        return self._tally_at(self._read())

    def _tally_at(self, now: list[int]) -> Tally:
        changes = [last - first for first, last in zip(self._at_start, now, strict=True)]
        nanoseconds, readings = split_words(changes)
        row = make_row(self._plan, readings, pid=self.pid, tid=self.tid, thread=self._name)
        events = event_counts(self._plan, readings)
        return Tally(nanoseconds / 1e9, events, [row], self._plan.notes, scope=self.scope)

    def _release(self) -> None:
        if self._hold:
            self._hold.release()

    def close(self) -> None:
        self._release()
        self._counters.close()


class _OpenedBackends(NamedTuple):
    counters: list[ProcessCounters]
    tids: list[int]  # those that all of them count

    def close(self) -> None:
        for counters in self.counters:
            counters.close()


def _open_backends(plan: Plan, pid: int, tids: Collection[int], children: bool) -> _OpenedBackends:
    opened = []
    with ExitStack() as on_failure:
        for backend, groups in plan.groups_by_backend.items():
            counters = backend.open_process(groups, pid, tids, children)
            on_failure.callback(counters.close)
            opened.append(counters)
            tids = counters.tids
        on_failure.pop_all()
    return _OpenedBackends(opened, sorted(tids))


class ProcessMeter:
    """Counts in every thread of a running process, from now.

    There is a row for each thread that it has now, and none for those that are born later.
    """

    def __init__(self, plan: Plan, pid: int, children: bool) -> None:
        self._plan = plan
        self._pid = pid
        try:
            self._opened, missed = open_on_threads(
                pid, lambda tids: _open_backends(plan, pid, tids, children)
            )
        except OSError as error:
            cause = explain_refusal(error, pid if pid != os.getpid() else None)
            count = len(thread_ids(pid))
            raise EventUnavailable(f"cannot count the {count} threads of {pid}: {cause}") from error
        if not self._opened.tids:
            raise UsageError(f"there is no process {pid}")

        self._notes = list(plan.notes)
        if missed:
            self._notes.append(
                f"{missed} threads started just as counting began, and may be left out."
            )
        if children or any(counters.includes_children for counters in self._opened.counters):
            self.scope = scope_of(plan, "process_and_new_children")
        else:
            self.scope = scope_of(plan, "process")
        self._thread_names = {tid: thread_name(pid, tid) for tid in self._opened.tids}

        # The calling thread starts last, to keep this work out of its count.
        caller = threading.get_native_id()
        caller_last = sorted(self._opened.tids, key=lambda tid: tid == caller)
        try:
            for counters in reversed(self._opened.counters):
                counters.start(caller_last)
            self._began = time.perf_counter()
        except BaseException:
            self.close()
            raise

    def poll(self) -> None:
        """Saves whatever would be lost if the process ended now."""
        for counters in self._opened.counters:
            counters.poll()

    def finish(self) -> Tally:
        """Returns the last tally. The model stops first, so that making it is quick."""
        ended = time.perf_counter()
        for counters in self._opened.counters:
            counters.stop()
        return self._tally_at(ended)

    def tally(self) -> Tally:
        return self._tally_at(time.perf_counter())

    def _tally_at(self, now: float) -> Tally:
        seconds = now - self._began
        by_backend = [counters.read() for counters in self._opened.counters]
        rows = []
        for tid, name in self._thread_names.items():
            readings = _join(own.by_thread[tid] for own in by_backend)
            rows.append(make_row(self._plan, readings, pid=self._pid, tid=tid, thread=name))
        events = event_counts(self._plan, _join(own.total for own in by_backend))
        notes = self._notes + [note for own in self._opened.counters for note in own.notes]
        tally = Tally(seconds, events, rows, notes, scope=self.scope)
        return tally.modelled_in_part() if any(own.is_partial for own in by_backend) else tally

    def close(self) -> None:
        self._opened.close()


class CommandMeter:
    """Counts in a command, whose threads are reported to it as they start and end."""

    def __init__(self, plan: Plan, command: PendingCommand) -> None:
        self._plan = plan
        self._counters = [
            backend.open_command(groups, command)
            for backend, groups in plan.groups_by_backend.items()
        ]
        self._pid_by_tid: dict[int, int | None] = {}  # of the threads that are being counted
        self._rows: list[CountRow] = []
        self._failure: OSError | None = None
        self._has_untraced_process = False

    def _add_thread(self, tid: int, inherit: bool, before_exec: bool = False) -> None:
        self.end_thread(tid)  # in case its id was in use before
        try:
            for counters in self._counters:
                counters.add_thread(tid, inherit, before_exec)
        except ProcessLookupError:
            return
        except OSError as error:
            self._failure = error
            return
        self._pid_by_tid[tid] = process_of(tid)

    def add_first_thread(self, pid: int, inherit: bool) -> None:
        """With `inherit`, its counters stand for the whole command, and no other is added."""
        self._add_thread(pid, inherit, before_exec=True)
        if self._failure:
            raise _cannot_open(self._failure) from self._failure

    def add_thread(self, tid: int) -> None:
        self._add_thread(tid, inherit=False)

    def add_untraced_process(self, pid: int) -> None:
        """Counts all that the process starts in one row, since no more of it will be reported."""
        self._has_untraced_process = True
        self._add_thread(pid, inherit=True)

    def end_thread(self, tid: int) -> None:
        try:
            pid = self._pid_by_tid.pop(tid)
        except KeyError:
            return
        readings = _join(counters.end_thread(tid) for counters in self._counters)
        name = thread_name(tid, tid)
        self._rows.append(make_row(self._plan, readings, pid=pid, tid=tid, thread=name))

    def finish(self, rusage: resource.struct_rusage | None) -> tuple[Readings, list[CountRow]]:
        """Returns the total and the threads' rows, once the command has ended."""
        for tid in list(self._pid_by_tid):
            self.end_thread(tid)
        total = _join(counters.total(rusage) for counters in self._counters)
        return total, sorted(self._rows, key=lambda row: (row.pid or 0, row.tid or 0))

    def amend(self, tally: Tally) -> Tally:
        for counters in self._counters:
            tally = counters.amend(tally)
        return tally

    @property
    def notes(self) -> list[str]:
        notes = []
        if self._has_untraced_process:
            notes.append(
                "A program that uses ptrace or has a sanitizer could not be traced, so its threads "
                "and children share one row."
            )
        if self._failure:
            notes.append(f"Some threads are left out: {explain_refusal(self._failure)}")
        return notes

    def close(self) -> None:
        for counters in self._counters:
            counters.close()
