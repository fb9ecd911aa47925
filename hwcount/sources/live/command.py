"""Sampling a command from its exec to its end."""

from collections.abc import Callable
from contextlib import ExitStack, closing
from functools import partial

from hwcount._util.progress import Progress
from hwcount.kernel.process.interrupts import Interrupts
from hwcount.kernel.process.targets import (
    Command,
    environment_for,
    find_program,
    script_interpreter,
)
from hwcount.launch.preload import Preloading
from hwcount.launch.region_marks import with_regions
from hwcount.process_map.capture import Capture
from hwcount.sources.base import Launch
from hwcount.sources.live.session import Session


def _script_notes(name: str, program: str) -> list[str]:
    if interpreter := script_interpreter(program):
        return [
            f"{name} is a script. The samples are of its interpreter, {interpreter}, and of the "
            "programs that it started."
        ]
    return []


def sample_command(
    launch: Launch,
    open_session: Callable[[int], Session],
    progress: Progress,
    interrupts: Interrupts,
) -> Capture:
    """Runs the command. `open_session` gets its pid while it is paused before its exec."""
    program = find_program(launch.argv[0])
    environment = environment_for(launch.environment)
    notes = _script_notes(launch.argv[0], program)
    with ExitStack() as cleanup:
        preloading = Preloading(program, environment, cleanup)
        command = Command(program, launch.argv, environment, launch.streams, launch.timeout)
        cleanup.callback(command.close)
        session = cleanup.enter_context(closing(open_session(command.pid)))

        preloading.background.activity = session.activity
        preloading.background.progress = progress
        monitor = partial(launch.monitor, command.pid) if launch.monitor else None
        with interrupts:
            command.start()
            command.wait(interrupts, monitor, preloading.background)
        session.stop()

        preloading.regions.read()
        # A source that needs the libraries has no samples of such programs, and so none to name.
        if not session.sampler.capabilities.needs_preload:
            notes += preloading.notes()
        capture = session.capture(command, progress, notes, preloading.missed())
        return with_regions(capture, preloading.regions)
