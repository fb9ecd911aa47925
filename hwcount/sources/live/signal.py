"""The signal source: the timer source's samples, taken by a signal handler in the program."""

import os
from collections.abc import Sequence
from contextlib import ExitStack, closing
from dataclasses import replace
from functools import partial

from hwcount._util.progress import Progress
from hwcount.data.capabilities import Capabilities, Evidence
from hwcount.data.run import Run
from hwcount.kernel.process.interrupts import Interrupts
from hwcount.kernel.process.programs import MissedPrograms
from hwcount.kernel.process.targets import environment_for
from hwcount.kernel.shared import signal_ring
from hwcount.kernel.shared.signal_ring import SignalRing
from hwcount.process_map.capture import Capture
from hwcount.sources.base import Launch, Source, SourceRequest
from hwcount.sources.live import timer
from hwcount.sources.live.command import sample_command
from hwcount.sources.live.sampler import Sampler, check_sampling_request, ignored_latency_notes
from hwcount.sources.live.session import Session
from hwcount.sources.live.signal_gaps import ChildWork, with_unreached


class _SignalSession(Session):
    """It samples a paused command that was told of `command_ring`, or else this process."""

    _reads_maps = True

    def __init__(self, sampler: Sampler, pid: int, command_ring: SignalRing | None = None) -> None:
        self._command_ring = command_ring
        self._child_work = None if command_ring else ChildWork()
        super().__init__(sampler, pid, paused=command_ring is not None)

    def _open_rings(self, cleanup: ExitStack) -> None:
        self._ring = self._command_ring or SignalRing()
        cleanup.callback(self._ring.close)

    def _start_draining(self) -> None:
        self._drainer.start(self._ring.handles, follows_threads=not self._paused)

    def _enable(self) -> None:
        self._ring.sample_own_threads(but=self._drainer.tid)

    def _disable(self) -> None:
        self._ring.disable()

    def _close_rings(self) -> None:
        self._ring.close()

    def stop(self) -> None:
        super().stop()
        if self._child_work:
            self._doubts += self._child_work.doubts()

    def _finish(
        self, run: Run, progress: Progress, missed_programs: Sequence[MissedPrograms]
    ) -> Capture:
        capture = self._assemble(replace(run, lost=self._ring.lost), progress)
        return with_unreached(capture, missed_programs, self._ring.missed)


class SignalSource(Source):
    name = "signal"
    capabilities = Capabilities(
        Evidence.CLOCK_SAMPLES, fixed_rate=True, infers_pauses=True, needs_preload=True
    )

    def __init__(self, request: SourceRequest, notes: Sequence[str] = ()) -> None:
        check_sampling_request(request)
        tick_ns = signal_ring.tick_ns()
        notes = list(notes)
        if request.frequency:
            notes.append(
                f"The signal source samples at the kernel's tick, {1e9 / tick_ns:.0f} Hz here."
            )
        notes += ignored_latency_notes(self.name, request)
        # This event is never opened. The handler writes its records in the same layout.
        layout = timer.timer_attr(timer.FREQUENCY)
        self.sampler = Sampler(
            self.name,
            self.capabilities,
            lambda cpu: [[layout]],
            clock_period_ns=tick_ns,
            notes=tuple(notes),
        )

    def run(self, launch: Launch, progress: Progress, interrupts: Interrupts) -> Capture:
        environment = environment_for(launch.environment)
        with closing(SignalRing()) as ring:
            environment[signal_ring.VARIABLE] = ring.path
            launch = replace(launch, environment=environment)
            open_session = partial(_SignalSession, self.sampler, command_ring=ring)
            return sample_command(launch, open_session, progress, interrupts)

    def watch_own_process(self) -> Session:
        return _SignalSession(self.sampler, os.getpid())
