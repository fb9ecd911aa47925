"""When each thread was on a CPU, from the kernel's records of context switches."""

import numpy as np

from hwcount._util.columns import Column, run_starts, sort_order
from hwcount.data.tables import RunIntervals, Samples
from hwcount.process_map.address_spaces import Processes
from hwcount.sources.stream.sideband import Sideband

_FOR_EVER = np.iinfo(np.int64).max


def _stints(threads: Column, times: Column, running: Column, samples: Samples) -> RunIntervals:
    """The first three columns are the switches: who, when, and whether onto a CPU or off it."""
    # A thread is running when sampled. That covers one whose switch in was never recorded.
    threads = np.concatenate([threads, samples.thread])
    times = np.concatenate([times, samples.time])
    running = np.concatenate([running.astype(bool), np.ones(len(samples), bool)])
    is_sample = np.arange(len(times)) >= len(times) - len(samples)
    order = sort_order(threads, times)
    threads, times, running, is_sample = (c[order] for c in (threads, times, running, is_sample))

    first = np.flatnonzero(run_starts(threads, running) | (running & ~is_sample))
    own_samples = np.add.reduceat(is_sample, first, dtype=np.int64) if len(first) else first
    following = np.append(first[1:], len(times))[: len(first)]
    same_thread = np.append(threads, -1)[following] == threads[first]
    switched_out = same_thread & ~np.append(running, True)[following]
    # Without its switch out, a stint is known to last only until its last sample.
    ends = np.where(switched_out, np.append(times, _FOR_EVER)[following], times[following - 1])
    run_intervals = RunIntervals(threads[first], times[first], ends)

    sampled = np.sort(samples.time)
    inside = np.searchsorted(sampled, run_intervals.end, "right") - np.searchsorted(
        sampled, run_intervals.start
    )
    return run_intervals.take(running[first] & (inside > own_samples))


def _stints_by_ticks(samples: Samples, period: int) -> RunIntervals:
    """Where every tick samples every running thread, one that misses a tick has stopped."""
    own = samples.take(sort_order(samples.thread, samples.time))
    first = run_starts(own.thread) | (np.diff(own.time, prepend=0) > 1.5 * period)
    last, reach = np.roll(first, -1), int(0.45 * period)
    threads = np.concatenate([own.thread[first], own.thread[last]])
    times = np.concatenate([own.time[first] - reach, own.time[last] + reach])
    return _stints(threads, times, np.arange(len(times)) < first.sum(), samples)


def find_run_intervals(
    sideband: Sideband, processes: Processes, known: Column, samples: Samples, period: int
) -> RunIntervals:
    """`known` is what `processes` calls each sampled thread, in rising order."""
    if not sideband.has_switches and period:
        return _stints_by_ticks(samples, period)
    if not sideband.has_switches:
        # A thread has left its CPU if the next sample there is another's.
        by_cpu = samples.take(sort_order(samples.cpu, samples.time))
        left = ~run_starts(by_cpu.cpu)[1:] & run_starts(by_cpu.thread)[1:] & (by_cpu.cpu[1:] >= 0)
        last = by_cpu.take(np.flatnonzero(left))
        return _stints(last.thread, last.time + 1, np.zeros(len(last), bool), samples)
    switches = sideband.switches
    identities = processes.threads_at(switches["tid"], switches["time"])
    sampled = np.isin(identities, known)
    threads = np.searchsorted(known, identities[sampled]).astype(np.int32)
    return _stints(threads, switches["time"][sampled], switches["running"][sampled], samples)


def usual_gap(samples: Samples) -> int:
    """Nanoseconds from a thread's sample to its next."""
    order = sort_order(samples.thread, samples.time)
    gaps = np.diff(samples.time[order])[~run_starts(samples.thread[order])[1:]]
    return max(int(np.median(gaps)), 1) if len(gaps) else 1
