"""When each thread was on a CPU: from the kernel's context switches, or else from the samples."""

from dataclasses import dataclass

import numpy as np

from hwcount._util.columns import Column, Table, run_starts, sort_order
from hwcount.data.tables import RunIntervals, Samples
from hwcount.process_map.address_spaces import Processes
from hwcount.sources.stream.sideband import Sideband

_FOR_EVER = np.iinfo(np.int64).max
_MISSED_TICK_PERIODS = 1.5  # a longer gap between a thread's samples means that it stopped
_TICK_REACH_PERIODS = 0.45  # it is taken to have run this long before and after a sample


@dataclass(frozen=True)
class _Switches(Table):
    thread: Column
    time: Column
    running: Column  # whether the thread went onto a CPU, and not off it


def _recorded_switches(sideband: Sideband, processes: Processes, identities: Column) -> _Switches:
    """Returns the kernel's switches of the threads that were sampled."""
    switches = sideband.switches
    switched = processes.threads_at(switches["tid"], switches["time"])
    sampled = np.isin(switched, identities)
    threads = np.searchsorted(identities, switched[sampled]).astype(np.int32)
    return _Switches(threads, switches["time"][sampled], switches["running"][sampled] != 0)


def _switches_from_ticks(samples: Samples, period: int) -> _Switches:
    """Infers switches where every tick samples every running thread."""
    by_thread = samples.take(sort_order(samples.thread, samples.time))
    missed_a_tick = np.diff(by_thread.time, prepend=0) > _MISSED_TICK_PERIODS * period
    is_first = run_starts(by_thread.thread) | missed_a_tick
    first = by_thread.take(is_first)
    last = by_thread.take(np.roll(is_first, -1))
    reach = int(_TICK_REACH_PERIODS * period)
    arrivals = _Switches(first.thread, first.time - reach, np.ones(len(first), bool))
    departures = _Switches(last.thread, last.time + reach, np.zeros(len(last), bool))
    return _Switches.join([arrivals, departures])


def _switches_from_cpus(samples: Samples) -> _Switches:
    """Infers that a thread has left its CPU if the next sample there is another thread's."""
    by_cpu = samples.take(sort_order(samples.cpu, samples.time))
    next_on_same_cpu = ~run_starts(by_cpu.cpu)[1:] & (by_cpu.cpu[1:] >= 0)
    next_is_other_thread = run_starts(by_cpu.thread)[1:]
    last = by_cpu.take(np.flatnonzero(next_on_same_cpu & next_is_other_thread))
    return _Switches(last.thread, last.time + 1, np.zeros(len(last), bool))


def _intervals(switches: _Switches, samples: Samples) -> RunIntervals:
    """Returns the times on a CPU during which some other thread was sampled."""
    # A thread is running when sampled. That covers one whose switch in was never recorded.
    sampled = _Switches(samples.thread, samples.time, np.ones(len(samples), bool))
    events = _Switches.join([switches, sampled])
    order = sort_order(events.thread, events.time)
    events = events.take(order)
    is_sample = order >= len(switches)

    # Cut the events into stretches, in each of which one thread either runs or does not.
    is_switch_in = events.running & ~is_sample
    firsts = np.flatnonzero(run_starts(events.thread, events.running) | is_switch_in)
    nexts = np.append(firsts[1:], len(events))[: len(firsts)]
    same_thread_follows = np.append(events.thread, [-1])[nexts] == events.thread[firsts]
    switched_out = same_thread_follows & ~np.append(events.running, True)[nexts]
    # Without its switch out, a stretch is known to last only until its last sample.
    ends = np.where(switched_out, np.append(events.time, _FOR_EVER)[nexts], events.time[nexts - 1])
    stretches = RunIntervals(events.thread[firsts], events.time[firsts], ends)
    if not len(stretches):
        return stretches

    sample_times = np.sort(samples.time)
    samples_before = np.searchsorted(sample_times, stretches.start)
    samples_inside = np.searchsorted(sample_times, stretches.end, "right") - samples_before
    own_samples = np.add.reduceat(is_sample, firsts, dtype=np.int64)
    return stretches.take(events.running[firsts] & (samples_inside > own_samples))


def find_run_intervals(
    sideband: Sideband,
    processes: Processes,
    identities: Column,
    samples: Samples,
    clock_period_ns: int | None,
) -> RunIntervals:
    """Returns when the sampled threads ran. `identities` has the number that
    `processes.threads_at` gives to each of them, in rising order."""
    if sideband.has_switches:
        switches = _recorded_switches(sideband, processes, identities)
    elif clock_period_ns:
        switches = _switches_from_ticks(samples, clock_period_ns)
    else:
        switches = _switches_from_cpus(samples)
    return _intervals(switches, samples)
