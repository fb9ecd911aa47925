"""Each thread's life and its times off the CPU, from the kernel's switches or from the samples."""

from dataclasses import dataclass

import numpy as np

from hwcount._util.columns import Column, History, Table, run_starts, sort_order
from hwcount.data.scheduling import (
    BlockedStacks,
    PauseCause,
    Pauses,
    Scheduling,
    ThreadLives,
    tick_ns,
)
from hwcount.process_map.address_spaces import Processes
from hwcount.process_map.modules import Modules
from hwcount.process_map.unwinding import StackSnapshot, Unwinder
from hwcount.sources.stream.sideband import BlockedThread, Sideband

# What a thread does after an event, besides the causes of a pause.
_RUNS, _ENDS = len(PauseCause), len(PauseCause) + 1
_MISSED_TICK_PERIODS = 1.5  # a longer gap between a thread's samples means that it stopped


@dataclass(frozen=True)
class ThreadEvents(Table):
    pid: Column
    tid: Column
    time: Column
    state: Column  # from then on

    @classmethod
    def of(cls, pid: Column, tid: Column, time: Column, state: Column | int) -> "ThreadEvents":
        states = np.broadcast_to(state, len(time)).astype(np.uint8)
        return cls(pid.astype(np.int32), tid.astype(np.int32), time.astype(np.int64), states)

    @classmethod
    def of_samples(cls, pid: Column, tid: Column, time: Column) -> "ThreadEvents":
        return cls.of(pid, tid, time, _RUNS)


def blocked_stacks(
    blocked: list[BlockedThread], processes: Processes, modules: Modules, unwinder: Unwinder
) -> BlockedStacks:
    numbers = np.array([(one.pid, one.tid, one.time) for one in blocked], np.int64)
    pids, tids, times = numbers.reshape(-1, 3).T
    spaces = processes.spaces_at(pids, times)
    snapshots = [
        StackSnapshot(space, one.time, one.pc, one.sp, 0, one.stack)
        for one, space in zip(blocked, spaces.tolist(), strict=True)
    ]
    return BlockedStacks(
        tid=tids.astype(np.int32),
        time=times,
        code=modules.locate(spaces, np.array([one.pc for one in blocked], np.uint64), times),
        callers=unwinder.callers_of_blocked_threads(snapshots),
        futex=np.array([one.futex for one in blocked], np.uint64),
    )


def _recorded_events(sideband: Sideband, samples: ThreadEvents) -> ThreadEvents:
    """A new thread is ready to run. Samples stand in for any switch that was lost."""
    switches = sideband.switches
    states = np.select(
        [switches["cpu"] < 0, switches["running"] != 0, switches["preempted"] != 0],
        [_ENDS, _RUNS, PauseCause.PREEMPTED],
        PauseCause.BLOCKED,
    )
    times, pids, tids = np.array(sideband.births, np.int64).reshape(-1, 3).T
    switched = ThreadEvents.of(switches["pid"], switches["tid"], switches["time"], states)
    born = ThreadEvents.of(pids, tids, times, PauseCause.PREEMPTED)
    return ThreadEvents.join([born, switched, samples])


def _inferred_events(sideband: Sideband, samples: ThreadEvents, period: int) -> ThreadEvents:
    """Each sample stands for one period on a CPU, and a thread ends when it was last seen."""
    samples = samples.take(sort_order(samples.tid, samples.time))
    missed_a_tick = np.diff(samples.time, prepend=0) > _MISSED_TICK_PERIODS * period
    is_first = run_starts(samples.tid) | missed_a_tick
    first, last = samples.take(is_first), samples.take(np.roll(is_first, -1))
    seen = [*sideband.births, *((one.time, one.pid, one.tid) for one in sideband.blocked_threads)]
    times, pids, tids = np.array(seen, np.int64).reshape(-1, 3).T
    others = ThreadEvents.of(pids, tids, times, PauseCause.UNKNOWN)
    arrivals = ThreadEvents.of(first.pid, first.tid, first.time - period // 2, _RUNS)
    departures = ThreadEvents.of(last.pid, last.tid, last.time + period // 2, PauseCause.UNKNOWN)
    # A thread that was born or seen blocked during a run of samples goes on running.
    arrival = History(arrivals.tid, arrivals.time).latest(others.tid, others.time)
    is_outside = (arrival < 0) | (others.time > np.append(departures.time, [0])[arrival])
    return ThreadEvents.join([others.take(is_outside), arrivals, departures])


def _holds_tick_or_stack(pauses: Pauses, stacks: BlockedStacks, start: int, tick: int) -> Column:
    holds: Column = (pauses.start - start - 1) // tick < (pauses.end - start - 1) // tick
    rows = History(pauses.tid, pauses.start).latest(stacks.tid, stacks.time)
    holds[rows[rows >= 0]] = True
    return holds


def find_scheduling(
    sideband: Sideband,
    processes: Processes,
    samples: ThreadEvents,
    stacks: BlockedStacks,
    span: tuple[int, int],
    period: int,
) -> Scheduling:
    """`span` is the run's start and end, and `period` is the time between a thread's samples."""
    start, end = span
    if sideband.has_switches:
        events = _recorded_events(sideband, samples)
    else:
        events = _inferred_events(sideband, samples, period)
    threads = processes.threads_at(events.tid, events.time)
    order = np.lexsort((events.time, threads))
    events, threads = events.take(order), threads[order]
    is_last = np.roll(run_starts(threads), -1)
    is_change = run_starts(threads, events.state) | is_last
    events, is_last = events.take(is_change), is_last[is_change]

    ends = np.roll(events.time, -1)
    goes_on = (events.state[is_last] != _ENDS) & sideband.has_switches
    ends[is_last] = np.where(goes_on, np.maximum(end, events.time[is_last]), events.time[is_last])
    first = events.take(np.roll(is_last, 1))
    lives = ThreadLives(first.pid, first.tid, first.time, ends[is_last])
    pauses = Pauses(events.tid, events.time, ends, events.state).take(events.state < _RUNS)
    is_kept = _holds_tick_or_stack(pauses, stacks, start, tick_ns(period))
    return Scheduling(lives, pauses.take(is_kept), stacks)
