"""The timer source: sample registers on the CPU-time clock, and decode the addresses later."""

import os
import platform
import time
from collections.abc import Sequence
from contextlib import ExitStack, closing
from dataclasses import replace
from pathlib import Path

from hwcount.decoding import host_architecture
from hwcount.decoding.instruction import Architecture
from hwcount.errors import SourceUnavailable, UsageError
from hwcount.kernel.event import SOFTWARE_CPU_CLOCK, TYPE_SOFTWARE, Attr, Flag, Sample
from hwcount.kernel.interrupts import Interrupts
from hwcount.kernel.records import Inspector
from hwcount.kernel.refusals import NO_LOCKED_MEMORY, explain_refusal, kernel_setting
from hwcount.kernel.rings import RingMemoryError, Rings
from hwcount.kernel.targets import Command, RunningProcess, find_program, script_interpreter
from hwcount.kernel.threads import more_descriptors, open_on_threads
from hwcount.kernel.topology import cache_line_size, cpu_nodes
from hwcount.progress import Progress
from hwcount.sources.assembly import Clock, assemble
from hwcount.sources.capture import Capture
from hwcount.sources.preload import add_heap_library
from hwcount.sources.processes import Processes, current_mappings
from hwcount.sources.spool import Spool
from hwcount.sources.tables import Run

HIGHEST_FREQUENCY = 50_000
STACK_BYTES = 512
ROUND_SECONDS = 0.02

Target = Command | RunningProcess


def _attr(architecture: Architecture, frequency: int) -> Attr:
    highest = min(HIGHEST_FREQUENCY, kernel_setting("perf_event_max_sample_rate") or frequency)
    if not 1 <= frequency <= highest:
        raise UsageError(f"the frequency must be from 1 to {highest} Hz here, not {frequency}")
    user_mode = Flag.EXCLUDE_KERNEL | Flag.EXCLUDE_HV
    mappings = Flag.MMAP | Flag.MMAP2 | Flag.MMAP_DATA
    tasks = Flag.INHERIT | Flag.TASK | Flag.COMM | Flag.COMM_EXEC | Flag.CONTEXT_SWITCH
    state = Sample.REGS_USER | Sample.STACK_USER
    return Attr(
        TYPE_SOFTWARE,
        SOFTWARE_CPU_CLOCK,
        Flag.DISABLED | Flag.SAMPLE_ID_ALL | Flag.USE_CLOCKID | user_mode | mappings | tasks,
        period=round(1e9 / frequency),
        sample_type=Sample.IP | Sample.TID | Sample.TIME | Sample.CPU | state,
        registers=sum(1 << bit for bit in architecture.registers.values()),
        stack_bytes=STACK_BYTES,
        clock=time.CLOCK_MONOTONIC,
    )


def _open_rings(attr: Attr, target: Target) -> Rings:
    try:
        return open_on_threads(target.pid, lambda tids: Rings(attr, tids))[0]
    except ProcessLookupError:
        raise UsageError(f"process {target.pid} has ended") from None
    except RingMemoryError as error:
        raise SourceUnavailable(NO_LOCKED_MEMORY) from error
    except OSError as error:
        other = target.pid if isinstance(target, RunningProcess) else None
        raise SourceUnavailable(explain_refusal(error, other)) from error


def _sample(target: Target, attr: Attr, notes: list[str], progress: Progress) -> Capture:
    processes, inspector = Processes(), Inspector(attr)
    with Spool(attr) as spool:
        with more_descriptors(), _open_rings(attr, target) as rings, Interrupts() as interrupts:
            clock = Clock.now()
            cpus = len(os.sched_getaffinity(target.pid))
            if isinstance(target, RunningProcess):
                rings.enable()
                processes.begin(target.pid, 0, current_mappings(target.pid))
                progress(f"Sampling process {target.pid}; Ctrl-C ends it", None)
            target.start()
            finished = False
            while not finished:
                rings.wait(ROUND_SECONDS)
                if finished := target.finished(interrupts):
                    rings.disable()
                records = rings.drain()
                spool.write(records)
                spool.write(inspector.inspect(records))
        seconds = (time.monotonic_ns() - clock.start) / 1e9
        notes += target.notes
        if spool.failure:
            notes.append(
                f"Later samples were dropped: {spool.failure.strerror}. "
                "Set TMPDIR to a folder with room, or lower the frequency."
            )
        if inspector.denied:
            notes.append(
                "Reading the program's memory is not permitted (kernel.yama.ptrace_scope or a "
                "seccomp filter), so heap blocks have no names and JIT code is not decoded."
            )
        run = Run(
            source="timer",
            machine=platform.machine(),
            command=target.command,
            status=target.status,
            seconds=seconds,
            user_seconds=target.user_seconds,
            period=attr.period,
            cpus=cpus,
            nodes=cpu_nodes(),
            line_size=cache_line_size(),
            lost=0,
            throttled=0,
            notes=notes,
        )
        return assemble(run, spool, processes, clock, _root_of(target), progress)


def _root_of(target: Target) -> str:
    """A process in a container names its files from its own root."""
    root = Path(f"/proc/{target.pid}/root")
    attached = isinstance(target, RunningProcess) and os.access(root, os.X_OK)
    return str(root) if attached and not root.samefile("/") else "/"


def sample_command(argv: Sequence[str], frequency: int, progress: Progress) -> Capture:
    attr = _attr(host_architecture(), frequency)
    program, environment, notes = find_program(argv[0]), dict(os.environ), []
    if interpreter := script_interpreter(program):
        notes.append(
            f"{argv[0]} is a script: the samples are of {interpreter} and of what it started."
        )
    with ExitStack() as cleanup:
        if reason := add_heap_library(program, environment, cleanup):
            notes.append(f"Heap blocks have no allocation site, because {reason}.")
        command = cleanup.enter_context(closing(Command(program, argv, environment)))
        attr = replace(attr, flags=attr.flags | Flag.ENABLE_ON_EXEC)
        return _sample(command, attr, notes, progress)


def sample_process(pid: int, duration: float | None, frequency: int, progress: Progress) -> Capture:
    notes = ["Heap blocks have no allocation site, because hwcount did not start the process."]
    attr = _attr(host_architecture(), frequency)
    return _sample(RunningProcess(pid, duration), attr, notes, progress)
