"""Sampling a process through perf_event_open."""

import os
from collections.abc import Collection, Sequence
from contextlib import ExitStack, suppress
from dataclasses import replace
from functools import partial

from hwcount._util.progress import Progress
from hwcount.data.doubts import Cause, Doubt
from hwcount.data.run import Run
from hwcount.errors import SourceUnavailable, UsageError
from hwcount.events.host import core_kinds
from hwcount.kernel.host.cpusets import cpuset_of
from hwcount.kernel.perf.attr import DUMMY, EventKey, Flag, can_leave_children_out, open_error
from hwcount.kernel.perf.refusals import DENIALS, NO_LOCKED_MEMORY, explain_refusal
from hwcount.kernel.perf.rings import RingMemoryError, Rings
from hwcount.kernel.process.descendants import descendants
from hwcount.kernel.process.programs import MissedPrograms
from hwcount.kernel.process.threads import open_on_threads, thread_names
from hwcount.process_map.address_spaces import current_mappings
from hwcount.process_map.capture import Capture
from hwcount.sources.live.hardware_gaps import (
    period_scales,
    with_multiplexing,
    with_silence_explained,
    with_unwatched_time,
)
from hwcount.sources.live.sampler import Sampler
from hwcount.sources.live.session import Session
from hwcount.sources.stream.spe import SpeClock, SpeTrace
from hwcount.sources.stream.to_capture import Stream


class PerfSession(Session):
    """It opens the sampler's events on a process, apart from the threads in `leave_out`."""

    def __init__(
        self,
        sampler: Sampler,
        pid: int,
        paused: bool,
        leave_out: Collection[int] = (),
        with_children: bool = True,
    ) -> None:
        self._leave_out = leave_out
        self._with_children = with_children
        self._children: list[int] = []
        self._running_parts: dict[EventKey, float] = {}
        self._watched_seconds = 0.0
        self._thread_names: dict[int, str] = {}
        super().__init__(sampler, pid, paused)

    def _find_children(self) -> None:
        """Finds the children that the process already has. Later ones inherit its events."""
        denied = 0
        for child in set(descendants(self._pid)) - {os.getpid()}:
            error = open_error([DUMMY], tid=child)
            if not error:
                self._children.append(child)
            elif error.errno in DENIALS:
                denied += 1
        if denied:
            message = f"Child processes of another user were not sampled ({denied} in all)."
            self._doubts.append(Doubt(Cause.UNSEEN_CODE, message))

    def _event_flags(self) -> int:
        flags = Flag.INHERIT
        if self._paused:
            flags |= Flag.ENABLE_ON_EXEC
        if not self._with_children and can_leave_children_out():
            flags |= Flag.INHERIT_THREAD
        return flags

    def _open_events(self, cpus: Collection[int]) -> Rings:
        open_on = partial(
            Rings,
            self.sampler.groups,
            cpus=cpus,
            flags=self._event_flags(),
            aux=self.sampler.has_aux,
        )
        if self._paused:
            return open_on([self._pid])
        leave_out = {self._drainer.tid, *self._leave_out}
        rings, missed = open_on_threads(
            self._pid, lambda tids: open_on(tids - leave_out), self._children
        )
        if missed:
            message = (
                "Threads that started just as sampling began may have been missed "
                f"({missed} in all)."
            )
            self._doubts.append(Doubt(Cause.UNSEEN_CODE, message))
        return rings

    def _open_rings(self, cleanup: ExitStack) -> None:
        if self._with_children and not self._paused:
            self._find_children()
        cpus = cpuset_of(self._pid).union(*map(cpuset_of, self._children))
        try:
            self._rings = cleanup.enter_context(self._open_events(cpus))
        except ProcessLookupError:
            raise UsageError(f"process {self._pid} has ended") from None
        except RingMemoryError as error:
            raise SourceUnavailable(NO_LOCKED_MEMORY) from error
        except OSError as error:
            is_ours = self._paused or self._pid == os.getpid()
            cause = explain_refusal(error, None if is_ours else self._pid)
            raise SourceUnavailable(cause) from error

    def _start_draining(self) -> None:
        self.spool.learn_events(self._rings)
        self._drainer.start(self._rings.handles, follows_threads=False)

    def _enable(self) -> None:
        self._rings.enable()
        # The kernel reports only the names and the mappings that are made from now on.
        for pid in (self._pid, *self._children):
            self._thread_names |= thread_names(pid)
        self._processes.begin(self._pid, 0, current_mappings(self._pid))
        for child in self._children:
            with suppress(FileNotFoundError, ProcessLookupError, PermissionError):
                self._processes.begin(child, 0, current_mappings(child))

    def activity(self) -> int | None:
        return self.spool.size if self._rings.has_threads() else None

    def _disable(self) -> None:
        self._rings.disable()

    def _close_rings(self) -> None:
        self._running_parts = self._rings.running_parts()
        self._watched_seconds = self._rings.watched_seconds()
        self._rings.close()

    def _stream(self) -> Stream:
        spe = None
        if self.sampler.has_aux:
            clock = SpeClock.through(self._start, self._end)
            spe = SpeTrace(clock, core_kinds()[0].cpu, self.sampler.spe_period, has_own_ids=False)
        scales = period_scales(self.spool.layout.attrs, self.sampler, self._running_parts)
        return replace(
            super()._stream(), spe=spe, period_scales=scales, thread_names=self._thread_names
        )

    def _finish(
        self, run: Run, progress: Progress, missed_programs: Sequence[MissedPrograms]
    ) -> Capture:
        run = with_multiplexing(run, self._running_parts)
        if not self.sampler.capabilities.latency:  # only the hardware source has it
            return self._assemble(run, progress)
        # The number of a clock's samples shows how much time it missed. That of these does not.
        run = with_unwatched_time(run, self._watched_seconds)
        return with_silence_explained(self._assemble(run, progress))
