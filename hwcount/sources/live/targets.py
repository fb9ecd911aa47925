"""Sampling a command or a running process until it ends."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import ExitStack, closing
from functools import partial

from hwcount._util.progress import Progress
from hwcount.kernel.process.interrupts import Interrupts
from hwcount.kernel.process.targets import (
    Command,
    RunningProcess,
    environment_for,
    find_program,
    script_interpreter,
)
from hwcount.kernel.shared import signal_ring
from hwcount.kernel.shared.signal_ring import SignalRing
from hwcount.launch.preload import Preloading
from hwcount.launch.region_marks import with_regions
from hwcount.process_map.capture import Capture
from hwcount.sources.live.sampler import Sampler
from hwcount.sources.live.session import Session

NOT_STARTED_HERE = "Heap blocks have no allocation site, because hwcount did not start the process."


def sample_command(
    argv: Sequence[str],
    sampler: Sampler,
    progress: Progress,
    interrupts: Interrupts,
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
            ring = cleanup.enter_context(closing(SignalRing()))
            environment[signal_ring.VARIABLE] = ring.path
        preloading = Preloading(program, environment, cleanup)
        command = Command(program, argv, environment, streams, timeout)
        cleanup.enter_context(closing(command))
        session = Session(sampler, command.pid, paused=True, signal_ring=ring)
        cleanup.callback(session.close)
        leftovers = preloading.leftovers
        leftovers.activity, leftovers.progress = session.activity, progress
        with interrupts:
            command.start()
            command.wait(interrupts, meanwhile and partial(meanwhile, command.pid), leftovers)
        session.stop()
        preloading.regions.read()
        if not ring:  # the signal source has no samples there to name
            notes += preloading.notes()
        capture = session.capture(command, notes, progress, preloading.missed())
        return with_regions(capture, preloading.regions)


def sample_process(
    pid: int, duration: float | None, sampler: Sampler, progress: Progress, interrupts: Interrupts
) -> Capture:
    process = RunningProcess(pid, duration)
    with closing(Session(sampler, pid, paused=False)) as session:
        progress(f"Sampling process {pid}; Ctrl-C ends it", None)
        with interrupts:
            process.start()
            process.wait(interrupts)
        session.stop()
        return session.capture(process, [NOT_STARTED_HERE], progress)
