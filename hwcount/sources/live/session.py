"""The steps that all sampling shares: drain the rings into a spool, then read it as a capture."""

import os
import time
from abc import ABC, abstractmethod
from collections.abc import Sequence
from contextlib import ExitStack, closing
from dataclasses import replace
from functools import partial

from hwcount._util.progress import Progress
from hwcount.data.doubts import Cause, Doubt
from hwcount.data.run import Run
from hwcount.errors import UsageError
from hwcount.kernel.perf.counters import reference_ticks
from hwcount.kernel.perf.drain import RingDrainer
from hwcount.kernel.process.held_files import HeldFiles
from hwcount.kernel.process.programs import MissedPrograms
from hwcount.process_map.address_spaces import Processes
from hwcount.process_map.binaries import open_held
from hwcount.process_map.capture import Capture
from hwcount.sources.base import EndedTarget, describe_run
from hwcount.sources.live.sampler import Sampler
from hwcount.sources.live.spool import Spool
from hwcount.sources.stream.spe import ClockReading
from hwcount.sources.stream.to_capture import Stream, assemble

_MEMORY_UNREADABLE = (
    "Heap blocks have no names and JIT code is not decoded, because reading the program's memory "
    "is not permitted. The cause is kernel.yama.ptrace_scope or a seccomp filter."
)
_UNCOUNTED_LOSSES = Doubt(
    Cause.DROPPED,
    "An unknown number of samples were lost, because hwcount was stopped or fell "
    "behind and a buffer filled up.",
)


def _read_clocks() -> ClockReading:
    return ClockReading(reference_ticks(), time.monotonic_ns())


class Session(ABC):
    """The sampling of one process. Call `stop`, `capture` and `close`, in that order.

    It samples from now on, or from the exec of a command that is still `paused`. A subclass
    provides the rings in which the samples arrive.
    """

    # Whether the drainer must read /proc for the mappings, because the rings carry none.
    _reads_maps = False

    def __init__(self, sampler: Sampler, pid: int, paused: bool) -> None:
        self.sampler = sampler
        self._pid = pid
        self._paused = paused
        self._processes = Processes()
        self._doubts: list[Doubt] = []
        self._files = HeldFiles()
        with ExitStack() as cleanup:
            self.spool = cleanup.enter_context(closing(Spool(sampler)))
            self._drainer = RingDrainer(
                self.spool.layout, self.spool.file, reads_maps=self._reads_maps, files=self._files
            )
            cleanup.callback(self._drainer.close)
            self._open_rings(cleanup)
            cleanup.callback(self._drainer.close)  # again, so that it stops before the rings go
            self._start_draining()
            self._begin()
            self._cleanup = cleanup.pop_all()

    @abstractmethod
    def _open_rings(self, cleanup: ExitStack) -> None: ...

    @abstractmethod
    def _start_draining(self) -> None: ...

    @abstractmethod
    def _enable(self) -> None:
        """Starts to sample a process that is running. A paused command starts at its exec."""

    @abstractmethod
    def _disable(self) -> None: ...

    @abstractmethod
    def _close_rings(self) -> None: ...

    @abstractmethod
    def _finish(
        self, run: Run, progress: Progress, missed_programs: Sequence[MissedPrograms]
    ) -> Capture:
        """Returns the result of `_assemble`, with what only this kind of session knows."""

    def _begin(self) -> None:
        self._start = _read_clocks()
        self._wall_offset_ns = time.time_ns() - self._start.time
        try:
            self._cpu_count = len(os.sched_getaffinity(self._pid))
            self._files.hold_root_of(self._pid)
            if not self._paused:
                self._enable()
        except (ProcessLookupError, FileNotFoundError):
            raise UsageError(f"process {self._pid} has ended") from None

    def activity(self) -> int | None:
        """Returns a number that grows with the samples, or None unless some thread of the command
        is known to live."""
        return None

    def stop(self) -> None:
        self._disable()
        self._end = _read_clocks()
        self._drainer.close()
        self._close_rings()
        if failure := self._drainer.failure:
            message = (
                f"Later samples were dropped: {failure}. "
                "Set TMPDIR to a folder with room, or lower the frequency."
            )
            self._doubts.append(Doubt(Cause.DROPPED, message))
        if self._drainer.has_uncounted_losses:
            self._doubts.append(_UNCOUNTED_LOSSES)

    def capture(
        self,
        target: EndedTarget,
        progress: Progress,
        notes: Sequence[str] = (),
        missed_programs: Sequence[MissedPrograms] = (),
    ) -> Capture:
        """Returns what was sampled. `missed_programs` ran without hwcount's libraries."""
        sampler = self.sampler
        notes = [*sampler.notes, *notes]
        if self._drainer.denied:
            notes.append(_MEMORY_UNREADABLE)
        seconds = (self._end.time - self._start.time) / 1e9
        run = describe_run(
            sampler.name, sampler.capabilities, target, seconds, self._cpu_count, notes
        )
        run = replace(run, doubts=[*sampler.doubts, *self._doubts, *run.doubts])
        return replace(self._finish(run, progress, missed_programs), held_files=self._files)

    def _stream(self) -> Stream:
        return Stream(
            chunks=self.spool.chunks,
            size=self.spool.size,
            processes=self._processes,
            open_image=partial(open_held, self._files, self._wall_offset_ns),
            start=self._start.time,
            live=True,
            clock_period_ns=self.sampler.clock_period_ns,
            keeps_all=self.sampler.keeps_all,
        )

    def _assemble(self, run: Run, progress: Progress) -> Capture:
        return assemble(run, self._stream(), progress)

    def close(self) -> None:
        self._cleanup.close()
