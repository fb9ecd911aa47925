"""The source for any sampler whose events open through perf_event_open."""

import os
from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import replace
from functools import partial

from hwcount._util.faults import report_fault
from hwcount._util.progress import Progress
from hwcount.errors import Error, SourceUnavailable
from hwcount.kernel.process.interrupts import Interrupts
from hwcount.kernel.process.targets import RunningProcess
from hwcount.process_map.capture import Capture
from hwcount.sources.base import Launch, Source
from hwcount.sources.live.command import sample_command
from hwcount.sources.live.perf_session import PerfSession
from hwcount.sources.live.sampler import Sampler

_NOT_STARTED_HERE = (
    "Heap blocks have no allocation site, because hwcount did not start the process."
)


@contextmanager
def faults_as_unavailable(task: str) -> Iterator[None]:
    """Turns an unforeseen exception into SourceUnavailable, so that another source can stand in."""
    try:
        yield
    except Error:
        raise
    except Exception as error:
        raise SourceUnavailable(report_fault(error, task)) from error


class PerfSource(Source):
    """It uses the `fallback`, a timer's sampler, if its own events do not open on the program."""

    def __init__(self, sampler: Sampler, fallback: Sampler | None = None) -> None:
        self.name = sampler.name
        self.capabilities = sampler.capabilities
        self.sampler = sampler
        self._fallback = fallback

    def _open_session(self, pid: int, paused: bool) -> PerfSession:
        if not self._fallback:
            return PerfSession(self.sampler, pid, paused)
        try:
            with faults_as_unavailable("opening the events"):
                return PerfSession(self.sampler, pid, paused)
        except SourceUnavailable as error:
            note = f"The timer source was used, because the hardware source failed: {error}."
            fallback = replace(self._fallback, notes=(note, *self._fallback.notes))
            return PerfSession(fallback, pid, paused)

    def run(self, launch: Launch, progress: Progress, interrupts: Interrupts) -> Capture:
        open_session = partial(self._open_session, paused=True)
        return sample_command(launch, open_session, progress, interrupts)

    def attach(
        self, pid: int, duration: float | None, progress: Progress, interrupts: Interrupts
    ) -> Capture:
        process = RunningProcess(pid, duration)
        with closing(self._open_session(pid, paused=False)) as session:
            progress(f"Sampling process {pid}; Ctrl-C ends it", None)
            with interrupts:
                process.start()
                process.wait(interrupts)
            session.stop()
            return session.capture(process, progress, [_NOT_STARTED_HERE])

    def watch_own_process(self) -> PerfSession:
        return self._open_session(os.getpid(), paused=False)
