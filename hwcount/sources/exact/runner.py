"""Running a command with the model in it."""

import os
import threading
import time
from collections.abc import Mapping, Sequence
from contextlib import ExitStack, closing
from dataclasses import replace
from functools import partial

from hwcount._util.progress import Progress
from hwcount.cache_model.cache_shape import cache_shape
from hwcount.cache_model.emulator import can_emulate, emulated, find_qemu, without_script
from hwcount.data.capabilities import Capabilities, Evidence
from hwcount.errors import SourceUnavailable
from hwcount.kernel.host.topology import cache_line_size
from hwcount.kernel.process.interrupts import Interrupts
from hwcount.kernel.process.programs import Program
from hwcount.kernel.process.targets import Command, environment_for, find_program
from hwcount.kernel.shared import arena as arenas
from hwcount.launch.preload import Preloading
from hwcount.launch.region_marks import with_regions
from hwcount.process_map.binaries import open_if_unchanged
from hwcount.process_map.capture import Capture
from hwcount.sources.exact.to_capture import capture_of
from hwcount.sources.exact.unseen import doubts_from, not_emulated, notes_on_feed, out_of_reach
from hwcount.sources.live.session import describe_run

CAPABILITIES = {
    "compiled": Capabilities(Evidence.MODEL_COUNTS, reports_by_calls=True),
    "emulated": Capabilities(Evidence.MODEL_COUNTS, emulates=True),
}
# A slot lasts this part of the run so far, within these bounds.
_SLOT_PART, _MIN_SLOT, _MAX_SLOT = 1 / 32, 0.002, 5.0


def is_instrumented(program: str) -> bool:
    return Program(program).instrumented


class _Slots:
    """A thread that moves the model's time on."""

    def __init__(self, arena: arenas.Arena) -> None:
        self._arena, self._ended = arena, threading.Event()
        self.starts = [time.monotonic_ns()] * 2  # by slot; the first is 1
        self._thread = threading.Thread(target=self._run, daemon=True)
        self._thread.start()

    def _run(self) -> None:
        length = _MIN_SLOT
        while not self._ended.wait(length) and len(self.starts) < arenas.LAST_SLOT:
            self._arena.start_slot(len(self.starts))
            self.starts.append(time.monotonic_ns())
            so_far = (self.starts[-1] - self.starts[0]) / 1e9
            length = min(max(so_far * _SLOT_PART, _MIN_SLOT), _MAX_SLOT)

    def close(self) -> None:
        self._ended.set()
        self._thread.join()
        self.starts.append(time.monotonic_ns())


def run_exactly(
    argv: Sequence[str],
    source: str,
    line_size: int | None,
    cache: str | None,
    progress: Progress,
    interrupts: Interrupts,
    environment: Mapping[str, str] | None,
    streams: Sequence[int],
    timeout: float | None,
) -> Capture:
    program, environment = find_program(argv[0]), environment_for(environment)
    line_size = line_size or cache_line_size()
    shape = None if cache is None else cache_shape(cache, line_size)
    qemu = find_qemu() if source == "emulated" else None
    guest, guest_argv = without_script(program, argv) if qemu else (program, argv)
    with ExitStack() as cleanup:
        arena = cleanup.enter_context(closing(arenas.Arena(line_size, *shape or ())))
        environment[arenas.VARIABLE] = arena.path
        preloading, doubts = Preloading(guest, environment, cleanup), []
        if qemu and can_emulate(preloading.program):
            words = emulated(qemu, guest, guest_argv, environment, preloading.folder)
            command = Command(qemu, words, environment, streams, timeout)
        else:
            command = Command(program, argv, environment, streams, timeout)
            doubts = [not_emulated(preloading.program)] if qemu else []
        cleanup.enter_context(closing(command))
        cpus, wall_offset = len(os.sched_getaffinity(0)), time.time_ns() - time.monotonic_ns()
        preloading.leftovers.progress = progress
        with interrupts, closing(_Slots(arena)) as slots:
            command.start()
            command.wait(interrupts, None, preloading.leftovers)
        progress("Reading the counts", None)
        records, regions = arena.records(), preloading.regions
        doubts += doubts_from(arena.gaps())
        regions.read()
        notes = preloading.notes("Heap blocks have no allocation site, and freeing is not seen,")
        if not qemu:
            doubts += out_of_reach(preloading.missed())
    if (
        not len(records[arenas.Kind.THREADS])
        and not doubts
        and source == "compiled"
        and not is_instrumented(program)
    ):
        raise SourceUnavailable(
            f"{argv[0]} ran no code that was built with `hwcount cc`; --source exact emulates it"
        )
    notes += notes_on_feed(source, program, command.status)
    run = describe_run(source, CAPABILITIES[source], command, command.seconds, cpus, notes)
    run = replace(run, command=list(argv), line_size=line_size, cache=shape and tuple(shape))
    run = replace(run, doubts=[*run.doubts, *doubts])
    opener = partial(open_if_unchanged, "/", wall_offset)
    return with_regions(capture_of(run, records, slots.starts, opener), regions)
