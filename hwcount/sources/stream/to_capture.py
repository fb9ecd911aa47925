"""From a stream of records to a capture."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from hwcount._util.columns import Column, Table, number_rows
from hwcount._util.progress import Progress
from hwcount.data.data_source import DataSources
from hwcount.data.doubts import Cause, Doubt
from hwcount.data.run import Run, Thread
from hwcount.data.tables import Accesses, HardwareInfo, Samples
from hwcount.decoding import architecture_named, host_architecture
from hwcount.kernel.perf.records import Records
from hwcount.process_map.address_spaces import Processes
from hwcount.process_map.allocation_stacks import allocation_chains
from hwcount.process_map.capture import Capture
from hwcount.process_map.modules import ImageOpener, Modules
from hwcount.process_map.register_snapshots import RegisterSnapshots
from hwcount.process_map.unwinding import Unwinder
from hwcount.sources.addresses.from_hardware import PreciseRecovery
from hwcount.sources.addresses.from_registers import Recovered, Recovery
from hwcount.sources.stream.cpu_time import cpu_times
from hwcount.sources.stream.scheduling import find_run_intervals, usual_gap
from hwcount.sources.stream.sideband import Sideband
from hwcount.sources.stream.spe import SpeTrace

_MODE, _USER_MODE = 7, 2
_LATEST = 1 << 62


@dataclass(frozen=True)
class Stream:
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
    has_costs: bool = True  # whether hardware samples have a period, a time and a latency


@dataclass(frozen=True)
class _Moments(Table):
    time: Column
    pid: Column
    tid: Column
    cpu: Column
    space: Column


def _memory_samples(stream: Stream, records: Records, sideband: Sideband) -> Column:
    """IBS samples every kind of operation, and on older kernels in every mode."""
    if stream.spe:
        return stream.spe.samples(records, sideband.switches, sideband.pids)
    samples = records.samples
    if stream.keeps_all:
        return samples
    sources = DataSources(samples["data_source"])
    addressed = np.isin(samples["event"], stream.precise_events) & (samples["address"] != 0)
    wanted = sources.loads | sources.stores | addressed
    if stream.live:
        wanted &= samples["misc"] & _MODE == _USER_MODE
    kept: Column = samples if wanted.all() else samples[wanted]
    return kept


def _details(samples: Column, stream: Stream) -> HardwareInfo:
    """Returns them without the CPU time, which takes the whole run to work out."""
    periods = samples["period"].copy()
    if any(scale != 1 for scale in stream.period_scales):
        periods = np.rint(periods * np.take(stream.period_scales, samples["event"])).astype("u8")
    latency, data_source = samples["latency"].copy(), samples["data_source"].copy()
    return HardwareInfo(latency, data_source, periods, np.zeros(len(samples), np.uint64))


def _doubts(stream: Stream, sideband: Sideband, tids: Column) -> Iterator[Doubt]:
    if sideband.truncations:
        yield Doubt(
            Cause.DROPPED,
            f"The hardware's trace stopped {sideband.truncations:,} times, because its buffer was "
            "full. A lower --frequency or a higher --min-latency avoids that.",
        )
    processes = set(sideband.pids.values())
    if stream.spe and len(processes) != 1 and len(set(tids.tolist()) - sideband.pids.keys()) > 1:
        yield Doubt(
            Cause.PID_NAMESPACE,
            "The trace names threads whose processes are not known, as it does in a container, so "
            "sharing between them cannot be seen. Record with `--switch-events`.",
        )


def assemble(run: Run, stream: Stream, progress: Progress) -> Capture:
    progress("Reading samples", None)
    processes = stream.processes
    sideband = Sideband(processes, stream.chunks(), stream.live)
    modules = Modules(processes, sideband.code_copies, stream.open_image)
    unwinder = Unwinder(host_architecture(), modules)
    by_clock = Recovery(host_architecture(), modules, unwinder)
    precise = PreciseRecovery(architecture_named(run.machine), modules)

    moment_parts, recovered_parts, access_parts, detail_parts = [], [], [], []
    sample_count = position = 0
    for records in stream.chunks():
        progress("Working out addresses", position / max(stream.size, 1))
        raw = (
            records.samples
            if stream.clock_period_ns
            else _memory_samples(stream, records, sideband)
        )
        times = np.minimum(raw["time"], _LATEST).astype(np.int64)
        pids, tids, cpus = (raw[name].astype(np.int32) for name in ("pid", "tid", "cpu"))
        spaces = processes.spaces_at(pids, times)
        if stream.clock_period_ns:
            part, accesses = by_clock.recover(records, spaces)
        else:
            part, accesses = precise.recover(raw, spaces)
            detail_parts.append(_details(raw, stream))
        moment_parts.append(_Moments(times, pids, tids, cpus, spaces))
        recovered_parts.append(part)
        access_parts.append(replace(accesses, sample=accesses.sample + np.int32(sample_count)))
        sample_count += len(times)
        position += records.length
    moments, recovered = _Moments.join(moment_parts), Recovered.join(recovered_parts)

    identities = processes.threads_at(moments.tid, moments.time)
    threads, firsts = number_rows(identities)
    samples = Samples(
        moments.time, threads, moments.cpu, recovered.code, recovered.callers, recovered.understood
    )
    chains = allocation_chains(sideband.snapshots, processes, modules, unwinder)
    notes = run.notes + modules.notes(stream.live)
    run = replace(run, lost=run.lost + sideband.lost, throttled=sideband.throttled, notes=notes)
    run = replace(run, doubts=[*run.doubts, *_doubts(stream, sideband, moments.tid[firsts])])
    hardware = HardwareInfo.join(detail_parts) if detail_parts else None
    first_time = int(samples.time.min()) if len(samples) else 0
    gap = stream.clock_period_ns or usual_gap(samples)
    run = replace(run, typical_gap_ns=gap)
    if not stream.clock_period_ns:
        seconds = run.seconds or (int(samples.time.max(initial=0)) - first_time) / 1e9
        run = replace(run, seconds=seconds)
    if hardware is not None and stream.has_costs:
        hardware = replace(hardware, cpu_time=cpu_times(samples, gap, run.user_seconds))
    return Capture(
        run=run,
        start=first_time if stream.start is None else stream.start,
        threads=list(map(Thread, moments.pid[firsts].tolist(), moments.tid[firsts].tolist())),
        samples=samples,
        accesses=Accesses.join(access_parts),
        run_intervals=find_run_intervals(
            sideband, processes, identities[firsts], samples, stream.clock_period_ns or 0
        ),
        modules=modules,
        call_chains=unwinder.chains,
        spaces=processes.spaces,
        sample_spaces=moments.space,
        stack_pointers=recovered.stack_pointer,
        heap_observations=sideband.heap_observations,
        allocation_chains=chains,
        hardware=hardware,
        register_snapshots=RegisterSnapshots.join(by_clock.register_snapshots)
        if by_clock.register_snapshots
        else None,
    )
