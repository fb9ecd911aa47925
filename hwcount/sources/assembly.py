"""From a spool of register samples to a capture."""

import time
from collections import defaultdict
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from hwcount.columns import Column, Table, number_rows
from hwcount.decoding import host_architecture
from hwcount.progress import Progress
from hwcount.sources.capture import Capture
from hwcount.sources.modules import Modules
from hwcount.sources.processes import Processes
from hwcount.sources.recovery import Recovered, Recovery
from hwcount.sources.sideband import Sideband, Snapshot
from hwcount.sources.spool import Spool
from hwcount.sources.stacks import Frames, StackCopies, Unwinder
from hwcount.sources.stints import find_stints
from hwcount.sources.tables import Accesses, Run, Samples, Stints, Thread

ALLOCATION_DEPTH = 24


class Clock(NamedTuple):
    start: int  # of the run, on the records' clock
    wall_offset: int

    @classmethod
    def now(cls) -> "Clock":
        start = time.monotonic_ns()
        return cls(start, time.time_ns() - start)


@dataclass(frozen=True)
class _Moments(Table):
    time: Column
    pid: Column
    tid: Column
    cpu: Column
    space: Column


def _allocation_chains(
    snapshots: list[Snapshot], processes: Processes, modules: Modules, unwinder: Unwinder
) -> dict[tuple[int, int], set[int]]:
    fields = np.array([snapshot[:-1] for snapshot in snapshots], np.uint64).reshape(-1, 6)
    pids, times, origins = fields[:, :3].T.astype(np.int64)
    pc, sp, fp = fields[:, 3:].T
    sizes = np.array([len(snapshot.stack) for snapshot in snapshots], np.uint64)
    words = np.frombuffer(b"".join([*(s.stack for s in snapshots), bytes(8)]), np.uint64)
    spaces = processes.spaces_at(pids, times)
    places = modules.locate(spaces, pc - np.uint64(1), times)
    chains = unwinder.unwind(
        Frames(spaces, times, places, sp, fp, np.zeros_like(pc)),
        StackCopies(sp, np.cumsum(sizes) - sizes, sizes),
        words,
        ALLOCATION_DEPTH,
        with_first=True,
    )
    found = defaultdict(set)
    for space, origin, chain in zip(
        spaces.tolist(), origins.tolist(), chains.tolist(), strict=True
    ):
        found[space, origin].add(chain)
    return found


def _stints(sideband: Sideband, processes: Processes, known: Column, samples: Samples) -> Stints:
    switches = sideband.switches
    identities = processes.threads_at(switches["tid"], switches["time"])
    sampled = np.isin(identities, known)
    threads = np.searchsorted(known, identities[sampled]).astype(np.int32)
    return find_stints(threads, switches["time"][sampled], switches["running"][sampled], samples)


def assemble(
    run: Run, spool: Spool, processes: Processes, clock: Clock, root: str, progress: Progress
) -> Capture:
    progress("Reading samples", None)
    architecture = host_architecture()
    sideband = Sideband(processes, spool.chunks())
    modules = Modules(processes, sideband.fragments, root, clock.wall_offset)
    unwinder = Unwinder(architecture, modules)
    recovery = Recovery(architecture, modules, unwinder)

    moment_parts, recovered_parts, access_parts = [], [], []
    sample_count = position = 0
    for records in spool.chunks():
        progress("Working out addresses", position / max(spool.size, 1))
        times = records.samples["time"].astype(np.int64)
        pids, tids, cpus = (
            records.samples[name].astype(np.int32) for name in ("pid", "tid", "cpu")
        )
        spaces = processes.spaces_at(pids, times)
        part, accesses = recovery.recover(records, spaces)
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
    allocation_chains = _allocation_chains(sideband.snapshots, processes, modules, unwinder)
    notes = list(run.notes)
    if modules.unreadable:
        notes.append(
            "These binaries were changed or removed during the run, or cannot be read, so their "
            f"code and variables have no names: {', '.join(sorted(modules.unreadable)[:5])}."
        )
    return Capture(
        run=replace(run, lost=sideband.lost, throttled=sideband.throttled, notes=notes),
        start=clock.start,
        threads=list(map(Thread, moments.pid[firsts].tolist(), moments.tid[firsts].tolist())),
        samples=samples,
        accesses=Accesses.join(access_parts),
        stints=_stints(sideband, processes, identities[firsts], samples),
        modules=modules,
        call_chains=unwinder.chains,
        spaces=processes.spaces,
        sample_spaces=moments.space,
        stack_pointers=recovered.stack_pointer,
        sightings=sideband.sightings,
        allocation_chains=allocation_chains,
    )
