"""What all feeds share: running a command with the model's arena, and reading the counts."""

import os
import time
from abc import abstractmethod
from collections.abc import Sequence
from contextlib import ExitStack, closing, suppress
from dataclasses import replace
from functools import partial
from typing import NamedTuple

from hwcount._util.columns import Column
from hwcount._util.progress import Progress
from hwcount.cache_model.cache_shape import cache_shape
from hwcount.data.doubts import Doubt
from hwcount.errors import UsageError
from hwcount.kernel.host.steal_time import StealMeter
from hwcount.kernel.host.topology import cache_line_size
from hwcount.kernel.process.interrupts import Interrupts
from hwcount.kernel.process.programs import MissedPrograms, Program
from hwcount.kernel.process.targets import Command, environment_for, find_program
from hwcount.kernel.shared import arena as arenas
from hwcount.launch.preload import Preloading
from hwcount.launch.region_marks import with_regions
from hwcount.process_map.address_spaces import parse_padded_mapping
from hwcount.process_map.binaries import open_if_unchanged
from hwcount.process_map.capture import Capture, with_notes
from hwcount.sources.base import Launch, Source, SourceRequest, describe_run, needs_command
from hwcount.sources.exact.gaps import gap_doubts
from hwcount.sources.exact.slots import SlotClock
from hwcount.sources.exact.to_capture import capture_of

_WITHOUT_HEAP_LIBRARY = "Heap blocks have no allocation site, and freeing is not seen,"


def is_instrumented(name: str) -> bool:
    """Returns whether the program that this command name runs was built with `hwcount cc`."""
    return Program(find_program(name)).instrumented


def refuse_instrumented(name: str) -> None:
    if is_instrumented(name):
        raise UsageError(f"{name} was built with `hwcount cc`; use --source compiled")


def _mapped_files(maps: Column) -> set[str]:
    """Returns the paths of the files whose code the model's processes had mapped."""
    paths = set()
    for line in set(maps["text"].tolist()):
        with suppress(ValueError):  # a program that was killed was writing it
            mapping = parse_padded_mapping(line)
            if mapping.has_file and mapping.executable:
                paths.add(mapping.path)
    return paths


class PreparedCommand(NamedTuple):
    """What to execute so that the accesses of the user's command reach the model."""

    program: str
    argv: Sequence[str]
    preloading: Preloading
    doubts: Sequence[Doubt] = ()  # those that are known before it starts


class Unseen(NamedTuple):
    """What a feed may have missed of a run that has ended."""

    missed: Sequence[MissedPrograms]  # those that ran without hwcount's libraries or files
    escapes: int  # execs that the feed knows it could not follow
    user_seconds: float | None  # of the whole run


class ExactSource(Source):
    """The base of the feeds. A feed sets `name` and `capabilities`, and defines `prepare`. It may
    override the three methods after that."""

    def __init__(self, request: SourceRequest) -> None:
        if request.command is None:
            raise needs_command("exact")
        self._request = request
        self.command_name = request.command[0]
        self._line_size = request.line_size or cache_line_size()
        self._cache = None
        if request.cache is not None:
            self._cache = cache_shape(request.cache, self._line_size)

    @abstractmethod
    def prepare(
        self, program: str, argv: Sequence[str], environment: dict[str, str], cleanup: ExitStack
    ) -> PreparedCommand:
        """Returns what to execute, and adds to `environment` what that needs."""

    def doubts_about(self, unseen: Unseen) -> list[Doubt]:
        """Returns the doubts about programs that the feed could not follow."""
        return []

    def check_empty_run(self, name: str) -> None:
        """Raises an error if the feed does not suit the command. It is called when the model saw
        no thread, and no doubt says why."""

    def notes_on(self, program: str, status: int | None, mapped_files: set[str]) -> list[str]:
        """Returns the feed's own notes on a run that has ended."""
        return []

    def _ignored_option_notes(self) -> list[str]:
        given = {"--frequency": self._request.frequency, "--min-latency": self._request.min_latency}
        reason = "the exact source counts every access and takes no samples"
        flags = [flag for flag, value in given.items() if value is not None]
        return [f"{flag} was ignored, because {reason}." for flag in flags]

    def run(self, launch: Launch, progress: Progress, interrupts: Interrupts) -> Capture:
        program = find_program(launch.argv[0])
        environment = environment_for(launch.environment)
        cache = tuple(self._cache or ())
        with ExitStack() as cleanup:
            arena = cleanup.enter_context(closing(arenas.Arena(self._line_size, *cache)))
            environment[arenas.VARIABLE] = arena.path
            prepared = self.prepare(program, launch.argv, environment, cleanup)
            preloading = prepared.preloading
            preloading.background.progress = progress
            command = Command(
                prepared.program, prepared.argv, environment, launch.streams, launch.timeout
            )
            cleanup.callback(command.close)

            cpu_count = len(os.sched_getaffinity(0))
            wall_offset_ns = time.time_ns() - time.monotonic_ns()
            monitor = partial(launch.monitor, command.pid) if launch.monitor else None
            steal = StealMeter()
            with interrupts, closing(SlotClock(arena)) as slots:
                command.start()
                command.wait(interrupts, monitor, preloading.background)
            stolen_part = steal.stolen_part()

            progress("Reading the counts", None)
            records = arena.records()
            preloading.regions.read()
            # Where a program without the libraries is not seen at all, a doubt says so.
            has_doubt = self.capabilities.needs_preload
            notes = [] if has_doubt else preloading.notes(_WITHOUT_HEAP_LIBRARY)
            gaps = arena.gaps()
            unseen = Unseen(preloading.missed(), gaps.escapes, command.user_seconds)
            doubts = [*prepared.doubts, *gap_doubts(gaps), *self.doubts_about(unseen)]

        if not len(records[arenas.Kind.THREADS]) and not doubts:
            self.check_empty_run(launch.argv[0])
        notes += self.notes_on(program, command.status, _mapped_files(records[arenas.Kind.MAPS]))
        run = describe_run(self.name, self.capabilities, command, command.seconds, cpu_count, notes)
        run = replace(
            run,
            command=list(launch.argv),  # the user's, and not the emulator's
            line_size=self._line_size,
            cache=cache or None,
            stolen_part=stolen_part,
            doubts=[*run.doubts, *doubts],
        )
        open_image = partial(open_if_unchanged, "/", wall_offset_ns)
        capture = capture_of(run, records, slots.starts, open_image)
        capture = with_regions(capture, preloading.regions)
        return with_notes(capture, self._ignored_option_notes())
