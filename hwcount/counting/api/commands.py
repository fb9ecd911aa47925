"""`hwcount.stat`: counting a command, or a running process, with all that it starts."""

import os
from collections.abc import Mapping, Sequence
from contextlib import closing, nullcontext
from dataclasses import replace

from hwcount._util import launchers
from hwcount._util.saving import Saver
from hwcount.counting.backends.base import PendingCommand
from hwcount.counting.counts import Counts
from hwcount.counting.meters import CommandMeter, ProcessMeter
from hwcount.counting.model.readings import RANDOM_ADDRESSES
from hwcount.counting.model.request import By, Source, count_request
from hwcount.counting.plan import Missing, Plan, make_plan
from hwcount.counting.region_rows import RegionTotals, region_rows, thread_rows
from hwcount.counting.scope import scope_of
from hwcount.counting.tally import Tally, event_counts
from hwcount.errors import UsageError
from hwcount.kernel.perf.refusals import explain_refusal
from hwcount.kernel.process.child import fixed_addresses
from hwcount.kernel.process.descendants import BackgroundProcesses
from hwcount.kernel.process.interrupts import Interrupts
from hwcount.kernel.process.limits import explain_shortages
from hwcount.kernel.process.targets import (
    CommandLine,
    RunningProcess,
    check_target,
    environment_for,
    find_program,
)
from hwcount.kernel.process.tracing import TracedCommand
from hwcount.kernel.shared.region_log import RegionLog


def _with_regions(tally: Tally, plan: Plan, log: RegionLog) -> Tally:
    log.read()
    totals = [
        RegionTotals(entry.region, entry.pid, entry.tid, entry.thread, entry.calls, entry.words)
        for entry in log.entries
        if entry.calls
    ]
    notes = [*tally.notes, *log.notes]
    if log.failure:
        notes.append(f"Some threads' regions are left out: {explain_refusal(log.failure)}")
    return replace(
        tally,
        regions=region_rows(plan, totals),
        region_threads=thread_rows(plan, totals),
        notes=notes,
    )


def _start(pending: PendingCommand, streams: Sequence[int], timeout: float | None) -> TracedCommand:
    with fixed_addresses() if pending.fixed_addresses else nullcontext(True) as is_as_wanted:
        child = TracedCommand(pending.program, pending.argv, pending.environment, streams, timeout)
    if not is_as_wanted:
        child.notes.append(RANDOM_ADDRESSES)
    return child


def _count_command(
    plan: Plan,
    meter: CommandMeter,
    command: TracedCommand,
    per_thread: bool,
    background: BackgroundProcesses,
    interrupts: Interrupts,
) -> Tally:
    with closing(command), interrupts:
        meter.add_first_thread(command.pid, inherit=not per_thread)
        if per_thread:
            command.follow(meter.add_thread, meter.end_thread, meter.add_untraced_process)
        else:
            command.start()
        command.wait(interrupts, None, background, follow_seconds=0)
    total, rows = meter.finish(command.usage)
    doubts = [doubt.message for doubt in command.doubts]
    return Tally(
        seconds=command.seconds,
        events=event_counts(plan, total),
        threads=rows if per_thread else [],
        notes=[*plan.notes, *doubts, *command.notes, *meter.notes],
        status=command.status,
        scope=scope_of(plan, "process_and_children"),
    )


def _count_process(plan: Plan, process: RunningProcess, interrupts: Interrupts) -> Tally:
    with closing(ProcessMeter(plan, process.pid, children=True)) as meter, interrupts:
        process.start()
        process.wait(interrupts, meter.poll)
        tally = meter.tally()
    notes = list(tally.notes)
    if process.children:
        notes.append(f"The children that the process already had are left out: {process.children}.")
    return replace(tally, command=process.command, notes=notes)


@explain_shortages()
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
    source: Source | None = None,
    cache: str | None = None,
    by: By | None = None,
) -> Counts:
    """Run `command`, or watch the process `pid`, and count events in it and in the children that
    it starts from now on. `environment`, `streams`, `timeout` and `output` are as for
    `sharing`, and `source` and `cache` as for `count`. With `by`, the model also says in which
    functions or lines the counts fall."""
    names = [events] if isinstance(events, str) else list(events)
    words = check_target(command, pid, duration)
    if words is None and (environment is not None or streams or timeout is not None):
        raise UsageError("an environment, streams and a timeout go with a command")
    request = count_request(source, cache, by, words[0] if words else None)
    saver = Saver(output)
    with closing(Interrupts(until_closed=output is not None)) as interrupts:
        if words is not None:
            plan = make_plan(names, missing, kernel, request=request)
            pending = PendingCommand(find_program(words[0]), words, environment_for(environment))
            with (
                closing(RegionLog(pending.environment, plan.thread_specs())) as log,
                closing(CommandMeter(plan, pending)) as meter,
            ):
                background = BackgroundProcesses(log.variable)
                child = _start(pending, streams, timeout)
                tally = _count_command(plan, meter, child, per_thread, background, interrupts)
                tally = meter.amend(_with_regions(replace(tally, command=words), plan, log))
        else:
            assert pid
            process = RunningProcess(pid, duration)
            plan = make_plan(names, missing, kernel, pid, request)
            if plan.model:
                raise UsageError("to model this very process, use `hwcount.count` round a block")
            tally = _count_process(plan, process, interrupts)
        counts = Counts(replace(tally, rank=launchers.rank(), host=launchers.host()))
        saver.save(counts.save)
    return saver.checked(counts)
