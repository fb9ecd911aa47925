"""From a stream of records to a capture."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np

from hwcount._util.columns import Column, Table, number_rows
from hwcount._util.progress import Progress
from hwcount.data.data_source import DataSources
from hwcount.data.doubts import Cause, Doubt
from hwcount.data.run import Run, Thread
from hwcount.data.tables import Accesses, HardwareInfo, LoadBases, Samples
from hwcount.decoding import architecture_named, host_architecture
from hwcount.kernel.perf.records import Records
from hwcount.process_map.address_spaces import Processes
from hwcount.process_map.allocation_stacks import allocation_alignments, allocation_chains
from hwcount.process_map.capture import Capture
from hwcount.process_map.modules import ImageOpener, Modules
from hwcount.process_map.register_snapshots import RegisterSnapshots
from hwcount.process_map.unwinding import Unwinder
from hwcount.sources.addresses.from_hardware import PreciseRecovery
from hwcount.sources.addresses.from_registers import Recovered, Recovery
from hwcount.sources.stream.cpu_time import cpu_times, typical_gap_ns
from hwcount.sources.stream.pauses import ThreadEvents, blocked_stacks, find_scheduling
from hwcount.sources.stream.scheduling import find_run_intervals
from hwcount.sources.stream.sideband import Sideband
from hwcount.sources.stream.spe import SpeTrace

_MISC_MODE_MASK = 7
_MISC_USER_MODE = 2
_MAX_TIME_NS = 1 << 62


@dataclass(frozen=True)
class Stream:
    """Records from a spool or from a perf.data file, and how to read them."""

    chunks: Callable[[], Iterator[Records]]  # it is read twice
    size: int
    processes: Processes  # as they were before its first record
    open_image: ImageOpener
    start: int | None  # of the run on the records' clock, if known
    live: bool  # hwcount wrote it, and may have added records of its own
    clock_period_ns: int | None = None  # if its samples come from a clock, and carry no address
    keeps_all: bool = False
    spe: SpeTrace | None = None
    # The indices of events whose addresses are of loads or stores even if the CPU does not say so.
    precise_events: Sequence[int] = ()
    period_scales: Sequence[float] = ()  # by event: what makes up for the events that it missed
    thread_names: Mapping[int, str] = field(default_factory=dict)  # before its first record
    has_costs: bool = True  # whether hardware samples have a period, a time and a latency


@dataclass(frozen=True)
class _SampleContexts(Table):
    """When and where each sample was taken."""

    time: Column
    pid: Column
    tid: Column
    cpu: Column
    space: Column


class _StreamTables(NamedTuple):
    contexts: _SampleContexts
    recovered: Recovered
    callers: Column
    accesses: Accesses
    hardware: HardwareInfo | None  # still without its CPU times
    register_snapshots: RegisterSnapshots | None


def _is_load_or_store(stream: Stream, samples: Column) -> Column:
    """IBS samples every kind of operation, and on older kernels in every mode."""
    if stream.keeps_all:
        return np.ones(len(samples), bool)
    sources = DataSources(samples["data_source"])
    addressed = np.isin(samples["event"], stream.precise_events) & (samples["address"] != 0)
    wanted: Column = sources.loads | sources.stores | addressed
    if stream.live:
        wanted &= (samples["misc"] & _MISC_MODE_MASK) == _MISC_USER_MODE
    return wanted


def _samples_with_callers(
    stream: Stream, records: Records, sideband: Sideband, unwinder: Unwinder
) -> tuple[Column, _SampleContexts, Column]:
    """Returns the samples that are wanted, when and where they were taken, and their callers."""
    if stream.spe:
        samples = stream.spe.samples(records, sideband.switches, sideband.pids)
        return samples, _contexts_of(samples, stream.processes), np.zeros(len(samples), np.int32)
    contexts = _contexts_of(records.samples, stream.processes)
    callers = unwinder.callers_of_samples(records, contexts.space)
    if stream.clock_period_ns or (wanted := _is_load_or_store(stream, records.samples)).all():
        return records.samples, contexts, callers
    return records.samples[wanted], contexts.take(wanted), callers[wanted]


def _contexts_of(samples: Column, processes: Processes) -> _SampleContexts:
    times = np.minimum(samples["time"], _MAX_TIME_NS).astype(np.int64)
    pids, tids, cpus = (samples[name].astype(np.int32) for name in ("pid", "tid", "cpu"))
    return _SampleContexts(times, pids, tids, cpus, processes.spaces_at(pids, times))


def _hardware_info(samples: Column, stream: Stream) -> HardwareInfo:
    """Returns it without the CPU times, which take the whole run to work out."""
    # The columns are copied, so that they do not keep the chunk alive.
    periods = samples["period"].copy()
    if any(scale != 1 for scale in stream.period_scales):
        scales = np.take(stream.period_scales, samples["event"])
        periods = np.rint(periods * scales).astype(np.uint64)
    return HardwareInfo(
        latency=samples["latency"].copy(),
        data_source=samples["data_source"].copy(),
        period=periods,
        cpu_time=np.zeros(len(samples), np.uint64),
    )


def _read_samples(
    stream: Stream,
    sideband: Sideband,
    from_registers: Recovery,
    from_hardware: PreciseRecovery,
    unwinder: Unwinder,
    progress: Progress,
) -> _StreamTables:
    """Works out the samples' addresses, one chunk at a time."""
    context_parts, recovered_parts, access_parts, hardware_parts = [], [], [], []
    caller_parts = []
    sample_count = position = 0
    for records in stream.chunks():
        progress("Working out addresses", position / max(stream.size, 1))
        samples, contexts, callers = _samples_with_callers(stream, records, sideband, unwinder)
        if stream.clock_period_ns:
            recovered, accesses = from_registers.recover(records, contexts.space)
        else:
            recovered, accesses = from_hardware.recover(samples, contexts.space)
            hardware_parts.append(_hardware_info(samples, stream))
        context_parts.append(contexts)
        recovered_parts.append(recovered)
        caller_parts.append(callers)
        access_parts.append(replace(accesses, sample=accesses.sample + np.int32(sample_count)))
        sample_count += len(contexts)
        position += records.length
    snapshot_parts = from_registers.register_snapshots
    return _StreamTables(
        _SampleContexts.join(context_parts),
        Recovered.join(recovered_parts),
        np.concatenate(caller_parts),
        Accesses.join(access_parts),
        HardwareInfo.join(hardware_parts) if hardware_parts else None,
        RegisterSnapshots.join(snapshot_parts) if snapshot_parts else None,
    )


def _trace_doubts(stream: Stream, sideband: Sideband, threads: list[Thread]) -> Iterator[Doubt]:
    if sideband.truncations:
        yield Doubt(
            Cause.DROPPED,
            f"The hardware's trace stopped {sideband.truncations:,} times, because its buffer was "
            "full. A lower --frequency or a higher --min-latency avoids that.",
        )
    has_one_process = len(set(sideband.pids.values())) == 1
    unknown_tids = {thread.tid for thread in threads} - sideband.pids.keys()
    if stream.spe and not has_one_process and len(unknown_tids) > 1:
        yield Doubt(
            Cause.PID_NAMESPACE,
            "The trace names threads whose processes are not known, as it does in a container, so "
            "sharing between them cannot be seen. Record with `--switch-events`.",
        )


def assemble(run: Run, stream: Stream, progress: Progress) -> Capture:
    """Returns the capture of a stream. It reads the sideband first, and then the samples."""
    progress("Reading samples", None)
    processes = stream.processes
    sideband = Sideband(processes, stream.chunks(), stream.live, stream.thread_names)
    modules = Modules(processes, sideband.code_copies, stream.open_image)
    architecture = architecture_named(run.machine)
    unwinder = Unwinder(architecture or host_architecture(), processes, modules)
    stacks = blocked_stacks(sideband.blocked_threads, processes, modules, unwinder)
    from_registers = Recovery(host_architecture(), modules)
    from_hardware = PreciseRecovery(architecture, modules)
    tables = _read_samples(stream, sideband, from_registers, from_hardware, unwinder, progress)
    contexts, recovered, hardware = tables.contexts, tables.recovered, tables.hardware
    chains = allocation_chains(sideband.allocation_stacks, processes, modules, unwinder)

    identities = processes.threads_at(contexts.tid, contexts.time)
    thread_numbers, firsts = number_rows(identities)
    threads = list(map(Thread, contexts.pid[firsts].tolist(), contexts.tid[firsts].tolist()))
    samples = Samples(
        time=contexts.time,
        thread=thread_numbers,
        cpu=contexts.cpu,
        code=recovered.code,
        callers=tables.callers,
        understood=recovered.understood,
    )
    run_intervals = find_run_intervals(
        sideband, processes, identities[firsts], samples, stream.clock_period_ns
    )

    first_time = int(samples.time.min()) if len(samples) else 0
    seconds = run.seconds
    if not seconds and not stream.clock_period_ns:  # a perf.data file does not say
        seconds = (int(samples.time.max(initial=0)) - first_time) / 1e9
    gap = stream.clock_period_ns or typical_gap_ns(samples)
    if hardware is not None and stream.has_costs:
        hardware = replace(hardware, cpu_time=cpu_times(samples, gap, run.user_seconds))
    run = replace(
        run,
        seconds=seconds,
        typical_gap_ns=gap,
        lost=run.lost + sideband.lost,
        throttled=sideband.throttled,
        notes=run.notes + modules.notes(stream.live),
        doubts=[*run.doubts, *_trace_doubts(stream, sideband, threads)],
    )
    scheduling = None
    if stream.live and stream.start is not None and (sideband.has_switches or len(samples)):
        sampled = ThreadEvents.of_samples(contexts.pid, contexts.tid, contexts.time)
        span = stream.start, stream.start + int(seconds * 1e9)
        scheduling = find_scheduling(sideband, processes, sampled, stacks, span, gap)
    names = sideband.thread_names
    tids = scheduling.lives.tid.tolist() if scheduling else [tid for _, tid in threads]
    return Capture(
        run=run,
        start=first_time if stream.start is None else stream.start,
        threads=threads,
        samples=samples,
        accesses=tables.accesses,
        run_intervals=run_intervals,
        modules=modules,
        call_chains=unwinder.chains,
        spaces=processes.spaces,
        sample_spaces=contexts.space,
        stack_pointers=recovered.stack_pointer,
        heap_observations=sideband.heap_observations,
        allocation_chains=chains,
        allocation_alignments=allocation_alignments(sideband.allocation_stacks, processes),
        outermost_places=sorted(unwinder.outermost_places),
        thread_names={tid: names[tid] for tid in tids if tid in names},
        scheduling=scheduling,
        hardware=hardware,
        register_snapshots=tables.register_snapshots,
        interrupts=from_registers.interrupts,
        load_bases=LoadBases.join(from_registers.load_bases) if from_registers.load_bases else None,
    )
