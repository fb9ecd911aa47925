"""`hwcount.stat`: counting a command, or a running process, with all that it starts."""

import os
from collections.abc import Mapping, Sequence
from contextlib import closing, suppress
from dataclasses import replace

from hwcount._util import launchers
from hwcount._util.saving import Saver
from hwcount.counting.backends.meters import Accounts, ProcessMeter, with_accounts
from hwcount.counting.backends.tasks import TaskCounters
from hwcount.counting.counts import Counts
from hwcount.counting.plan import Missing, Plan, is_accounted, make_plan
from hwcount.counting.region_rows import RegionVisitTotals, region_rows, thread_rows
from hwcount.counting.scope import scope_of
from hwcount.counting.tally import Readings, Row, Tally, add_readings, event_counts, make_row
from hwcount.errors import EventUnavailable, UsageError
from hwcount.kernel.perf.attr import Flag
from hwcount.kernel.perf.refusals import explain_refusal
from hwcount.kernel.process import rusage as accounts
from hwcount.kernel.process.descendants import Leftovers
from hwcount.kernel.process.interrupts import Interrupts
from hwcount.kernel.process.limits import shortages_explained
from hwcount.kernel.process.targets import (
    CommandLine,
    RunningProcess,
    check_target,
    environment_for,
    find_program,
)
from hwcount.kernel.process.threads import process_of, thread_name
from hwcount.kernel.process.tracing import TracedCommand
from hwcount.kernel.shared.region_log import RegionLog


class _Threads:
    """Counters for each thread of a command. With INHERIT, the first thread's stand for all."""

    def __init__(self, plan: Plan) -> None:
        self._plan, self._accounted = plan, any(map(is_accounted, plan.natives))
        self._open: dict[int, tuple[TaskCounters, Accounts | None, int | None]] = {}
        self.readings: list[Readings] = []
        self.rows: list[Row] = []
        self.failure: OSError | None = None
        self.merged = False

    def _accounts(self, tid: int) -> Accounts | None:
        with suppress(OSError):
            return accounts.of_thread(tid, tid) if self._accounted else None
        return None

    def born(self, tid: int, flags: Flag = Flag.NONE) -> None:
        self.ending(tid)
        try:
            self._open[tid] = (
                TaskCounters(self._plan, [tid], flags),
                self._accounts(tid),
                process_of(tid),
            )
        except OSError as error:
            self.failure = error

    def let_go(self, tid: int) -> None:
        self.merged = True
        self.born(tid, Flag.INHERIT)

    def ending(self, tid: int) -> None:
        counters, before, pid = self._open.pop(tid, (None, None, None))
        if counters and counters.events:
            self.readings.append(counters.read(tid))
            counters.close()
            own = with_accounts(self._plan, self.readings[-1], before, self._accounts(tid))
            name = thread_name(tid, tid)
            self.rows.append(make_row(self._plan, own, pid=pid, tid=tid, thread=name))

    def close(self) -> None:
        for tid in list(self._open):
            self.ending(tid)


def _with_regions(tally: Tally, plan: Plan, log: RegionLog) -> Tally:
    log.read()
    visits = [RegionVisitTotals(*entry[1:7]) for entry in log.entries if entry.calls]
    notes = [*tally.notes, *log.notes]
    if log.failure:
        notes.append(f"Some threads' regions are left out: {explain_refusal(log.failure)}")
    regions, threads = region_rows(plan, visits), thread_rows(plan, visits)
    return replace(tally, regions=regions, region_threads=threads, notes=notes)


def _count_command(
    plan: Plan,
    command: TracedCommand,
    per_thread: bool,
    leftovers: Leftovers,
    interrupts: Interrupts,
) -> Tally:
    threads = _Threads(plan)
    with closing(threads), closing(command), interrupts:
        threads.born(command.pid, Flag.ENABLE_ON_EXEC | (Flag.NONE if per_thread else Flag.INHERIT))
        if error := threads.failure:
            raise EventUnavailable(f"cannot open the counters: {explain_refusal(error)}") from error
        before = None
        with suppress(OSError):
            before = accounts.of_process(command.pid)
        if per_thread:
            command.follow(threads.born, threads.ending, threads.let_go)
        else:
            command.start()
        command.wait(interrupts, None, leftovers, follow_seconds=0)
    total = add_readings(plan, threads.readings)
    total = with_accounts(plan, total, before, command.usage and accounts.of_usage(command.usage))
    notes = [*plan.notes, *(doubt.message for doubt in command.doubts), *command.notes]
    if threads.merged:
        notes.append(
            "A program that uses ptrace or has a sanitizer could not be traced, so its threads and "
            "children share one row."
        )
    if threads.failure:
        notes.append(f"Some threads are left out: {explain_refusal(threads.failure)}")
    rows = sorted(threads.rows, key=lambda row: (row.pid or 0, row.tid or 0)) * per_thread
    events = event_counts(plan, total)
    return Tally(
        command.seconds, events, rows, notes, command=command.command, status=command.status
    )


def _count_process(plan: Plan, process: RunningProcess, interrupts: Interrupts) -> Tally:
    with closing(ProcessMeter(plan, process.pid, children=True)) as meter, interrupts:
        process.start()
        process.wait(interrupts, meter.keep_accounts)
        tally = meter.tally()
    notes = list(tally.notes)
    if process.children:
        notes.append(f"Children that it already had are left out: {process.children}.")
    return replace(tally, command=process.command, notes=notes)


@shortages_explained()
def stat(
    command: CommandLine | None = None,
    *,
    events: str | Sequence[str] = (),
    pid: int | None = None,
    duration: float | None = None,
    per_thread: bool = False,
    kernel: bool = False,
    missing: Missing = "raise",
    environment: Mapping[str, str] | None = None,
    streams: Sequence[int] = (),
    timeout: float | None = None,
    output: str | os.PathLike[str] | None = None,
) -> Counts:
    """Run `command`, or watch the process `pid`, and count events in it and in the children that
    it starts from now on. `environment`, `streams`, `timeout` and `output` are as for
    `sharing`."""
    names = [events] if isinstance(events, str) else list(events)
    words = check_target(command, pid, duration)
    if words is None and (environment is not None or streams or timeout is not None):
        raise UsageError("an environment, streams and a timeout go with a command")
    saver = Saver(output)
    with closing(Interrupts(until_closed=output is not None)) as interrupts:
        if words is not None:
            plan, environment = make_plan(names, missing, kernel), environment_for(environment)
            with closing(RegionLog(environment, plan.thread_groups())) as log:
                leftovers = Leftovers(log.variable)
                child = TracedCommand(find_program(words[0]), words, environment, streams, timeout)
                tally = _count_command(plan, child, per_thread, leftovers, interrupts)
                tally = _with_regions(tally, plan, log)
            tally = replace(tally, scope=scope_of(plan, "process_and_children"))
        else:
            assert pid
            process = RunningProcess(pid, duration)
            tally = _count_process(make_plan(names, missing, kernel, pid), process, interrupts)
        counts = Counts(replace(tally, rank=launchers.rank(), host=launchers.host()))
        saver.save(counts.save)
    return saver.checked(counts)
