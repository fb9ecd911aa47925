"""Counting in one thread or in a whole process, from now until asked."""

import os
import threading
import time
from collections.abc import Mapping
from contextlib import suppress
from functools import partial

from hwcount.counting.backends.tasks import TaskCounters
from hwcount.counting.plan import Plan, is_accounted
from hwcount.counting.scope import scope_of
from hwcount.counting.tally import Readings, Tally, add_readings, event_counts, make_row
from hwcount.errors import EventUnavailable, UsageError
from hwcount.kernel.perf.attr import Flag, can_leave_children_out
from hwcount.kernel.perf.counters import Reading, ThreadCounters, split_words
from hwcount.kernel.perf.refusals import explain_refusal
from hwcount.kernel.process import rusage as accounts
from hwcount.kernel.process.threads import open_on_threads, thread_ids, thread_name

Accounts = Mapping[int, int]


def open_thread_counters(plan: Plan) -> ThreadCounters:
    try:
        return ThreadCounters(plan.thread_groups())
    except OSError as error:
        raise EventUnavailable(f"cannot open the counters: {explain_refusal(error)}") from error


def with_accounts(
    plan: Plan, readings: Readings, before: Accounts | None, after: Accounts | None
) -> list[Reading | None]:
    filled = list(readings)
    for number, native in enumerate(plan.natives):
        if is_accounted(native) and before and after:
            change = after[native.attr.config] - before[native.attr.config]
            filled[number] = Reading(change, 0, 0) if change >= 0 else None
    return filled


def _since(now: Readings, start: Readings) -> list[Reading | None]:
    return [a.since(b) if a and b else None for a, b in zip(now, start, strict=True)]


class ThreadMeter:
    def __init__(self, plan: Plan) -> None:
        self._plan, self._counters = plan, open_thread_counters(plan)
        self.pid, self.tid = os.getpid(), threading.get_native_id()
        self._name, self.scope = thread_name(self.pid, self.tid), scope_of(plan, "thread")
        self.restart()

    def restart(self) -> None:
        self._start = self._counters.read()

    def tally(self) -> Tally:
        if threading.get_native_id() != self.tid:
            raise UsageError(f"these counters are thread {self.tid}'s, and only it can read them")
        now = self._counters.read()
        nanoseconds, readings = split_words([a - b for a, b in zip(now, self._start, strict=True)])
        row = make_row(self._plan, readings, pid=self.pid, tid=self.tid, thread=self._name)
        events = event_counts(self._plan, readings)
        return Tally(nanoseconds / 1e9, events, [row], self._plan.notes, scope=self.scope)

    def close(self) -> None:
        self._counters.close()


class ProcessMeter:
    """A thread born meanwhile counts in the row of the thread that started it."""

    def __init__(self, plan: Plan, pid: int, children: bool) -> None:
        self._plan, self._pid, self._notes = plan, pid, list(plan.notes)
        self._accounted = any(map(is_accounted, plan.natives))
        flags = Flag.INHERIT_THREAD if not children and can_leave_children_out() else Flag.NONE
        self.scope = scope_of(plan, "process" if flags else "process_and_new_children")
        if not children and not flags:
            self._notes.append("Child processes are included: before Linux 5.13 they must be.")
        try:
            self._counters, missed = open_on_threads(
                pid, partial(TaskCounters, plan, flags=flags | Flag.INHERIT)
            )
        except OSError as error:
            cause = explain_refusal(error, pid if pid != os.getpid() else None)
            count = len(thread_ids(pid))
            raise EventUnavailable(f"cannot count the {count} threads of {pid}: {cause}") from error
        if not self._counters.events:
            raise UsageError(f"there is no process {pid}")
        if missed:
            self._notes.append(
                f"{missed} threads were born as counting began, and may be left out."
            )
        if self._accounted and pid != os.getpid():
            self._notes.append(
                "Those accounts lack children, ended threads' switches and the last 20 ms."
            )
        self._names = {tid: thread_name(pid, tid) for tid in self._counters.events}
        # The calling thread is read last now and first later, to keep this work out of its count.
        self._tids = sorted(self._names, key=threading.get_native_id().__eq__)
        self._thread_accounts = {tid: self._accounts(tid) for tid in self._tids}
        self._start = {tid: self._counters.read(tid) for tid in self._tids}
        self._process_accounts = self._latest_accounts = self._accounts()
        self._began = time.perf_counter()

    def _accounts(self, tid: int | None = None) -> Accounts | None:
        with suppress(OSError):
            if self._accounted:
                return accounts.of_thread(self._pid, tid) if tid else accounts.of_process(self._pid)
        return None

    def keep_accounts(self) -> None:
        """They vanish with their process."""
        self._latest_accounts = self._accounts() or self._latest_accounts

    def tally(self) -> Tally:
        plan, seconds = self._plan, time.perf_counter() - self._began
        self.keep_accounts()
        now = {tid: self._counters.read(tid) for tid in reversed(self._tids)}
        changes = {tid: _since(now[tid], self._start[tid]) for tid in self._names}
        total = add_readings(plan, changes.values())
        total = with_accounts(plan, total, self._process_accounts, self._latest_accounts)
        rows = [
            make_row(
                plan,
                with_accounts(plan, changes[tid], self._thread_accounts[tid], self._accounts(tid)),
                pid=self._pid,
                tid=tid,
                thread=name,
            )
            for tid, name in self._names.items()
        ]
        return Tally(seconds, event_counts(plan, total), rows, self._notes, scope=self.scope)

    def close(self) -> None:
        self._counters.close()
