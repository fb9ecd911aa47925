"""Sampling a command or a running process until it ends."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import ExitStack, closing
from functools import partial

from hwcount.kernel.interrupts import Interrupts
from hwcount.kernel.targets import (
    Command,
    RunningProcess,
    environment_for,
    find_program,
    script_interpreter,
)
from hwcount.progress import Progress
from hwcount.sources.capture import Capture
from hwcount.sources.marks import watch_regions, with_regions
from hwcount.sources.preload import add_heap_library
from hwcount.sources.samplers import Sampler
from hwcount.sources.sessions import Session
from hwcount.sources.signals import ring_for

NOT_STARTED_HERE = "Heap blocks have no allocation site, because hwcount did not start the process."


def _capture(
    target: Command | RunningProcess, session: Session, notes: list[str], progress: Progress
) -> Capture:
    session.stop()
    return session.capture(target, notes, progress)


def sample_command(
    argv: Sequence[str],
    sampler: Sampler,
    progress: Progress,
    streams: Sequence[int] = (),
    meanwhile: Callable[[int], float] | None = None,
    environment: Mapping[str, str] | None = None,
    timeout: float | None = None,
) -> Capture:
    """`meanwhile` gets the command's pid, and returns the seconds until its next call."""
    program, environment, notes = find_program(argv[0]), environment_for(environment), []
    if interpreter := script_interpreter(program):
        notes.append(
            f"{argv[0]} is a script: the samples are of {interpreter} and of what it started."
        )
    with ExitStack() as cleanup:
        ring = None
        if sampler.source == "signal":
            ring = ring_for(program, environment, notes, cleanup)
        if reason := add_heap_library(program, environment, cleanup):
            notes.append(f"Heap blocks have no allocation site, because {reason}.")
        regions = watch_regions(program, environment, cleanup)
        command = Command(program, argv, environment, streams, timeout)
        cleanup.enter_context(closing(command))
        session = Session(sampler, command.pid, paused=True, signal_ring=ring)
        cleanup.callback(session.close)
        with Interrupts() as interrupts:
            command.start()
            command.wait(interrupts, meanwhile and partial(meanwhile, command.pid))
        regions.read()
        return with_regions(_capture(command, session, notes, progress), regions)


def sample_process(
    pid: int, duration: float | None, sampler: Sampler, progress: Progress
) -> Capture:
    process = RunningProcess(pid, duration)
    with closing(Session(sampler, pid, paused=False)) as session:
        progress(f"Sampling process {pid}; Ctrl-C ends it", None)
        with Interrupts() as interrupts:
            process.start()
            process.wait(interrupts)
        return _capture(process, session, [NOT_STARTED_HERE], progress)
