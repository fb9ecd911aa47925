"""Sampling a command or a running process until it ends."""

import os
from collections.abc import Sequence
from contextlib import ExitStack, closing

from hwcount.kernel.interrupts import Interrupts
from hwcount.kernel.targets import Command, RunningProcess, find_program, script_interpreter
from hwcount.progress import Progress
from hwcount.sources.capture import Capture
from hwcount.sources.preload import add_heap_library
from hwcount.sources.samplers import Sampler
from hwcount.sources.sessions import Session

NOT_STARTED_HERE = "Heap blocks have no allocation site, because hwcount did not start the process."


def _watch(
    target: Command | RunningProcess, session: Session, notes: list[str], progress: Progress
) -> Capture:
    with closing(session):
        with Interrupts() as interrupts:
            target.start()
            target.wait(interrupts)
        session.stop()
        return session.capture(target, notes, progress)


def sample_command(argv: Sequence[str], sampler: Sampler, progress: Progress) -> Capture:
    program, environment, notes = find_program(argv[0]), dict(os.environ), []
    if interpreter := script_interpreter(program):
        notes.append(
            f"{argv[0]} is a script: the samples are of {interpreter} and of what it started."
        )
    with ExitStack() as cleanup:
        if reason := add_heap_library(program, environment, cleanup):
            notes.append(f"Heap blocks have no allocation site, because {reason}.")
        command = cleanup.enter_context(closing(Command(program, argv, environment)))
        return _watch(command, Session(sampler, command.pid, paused=True), notes, progress)


def sample_process(
    pid: int, duration: float | None, sampler: Sampler, progress: Progress
) -> Capture:
    process = RunningProcess(pid, duration)
    session = Session(sampler, pid, paused=False)
    progress(f"Sampling process {pid}; Ctrl-C ends it", None)
    return _watch(process, session, [NOT_STARTED_HERE], progress)
