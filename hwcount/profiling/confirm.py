"""Running a command again, as it is and with its threads on one CPU, where no line can bounce."""

import os
import stat
import time
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Sequence
from contextlib import ExitStack, suppress
from pathlib import Path

import numpy as np

from hwcount._util.columns import Column, groups
from hwcount._util.progress import Progress, silent
from hwcount.data.recording import ConfirmRun, Recording
from hwcount.kernel.process.interrupts import Interrupts
from hwcount.kernel.process.pinning import ProcessTree
from hwcount.process_map.capture import Capture
from hwcount.sources.live.sampler import Sampler
from hwcount.sources.live.targets import sample_command

PAIRS = 3
LONG_RUN_SECONDS = 10  # after a pair that took longer than this, one more is enough
# A pinned run may take this many times the CPU time of the free one, and a little more.
_PATIENCE, _PATIENCE_SECONDS = 3, 1
_POLL_SECONDS = 0.1


class _RunMonitor:
    """Pins the threads if there is a CPU to pin them to, and ends a run that is stuck."""

    def __init__(self, cpu: int | None, seconds: float) -> None:
        self._cpu, self._seconds, self.timed_out = cpu, seconds, False
        self._family: ProcessTree | None = None

    def __call__(self, pid: int) -> float:
        self._family = self._family or ProcessTree(pid)
        if time.monotonic() - self._family.started > self._seconds:
            self.timed_out = True
            self._family.kill()
        return _POLL_SECONDS if self._cpu is None else self._family.pin_rivals(self._cpu)


def _routines_of(capture: Capture, recording: Recording) -> Column:
    """For each place of a trial, the recording's number for its function, or -1."""
    known: dict[str | None, list[tuple[int, int]]] = defaultdict(list)
    for code in sorted(recording.catalogue.code, key=lambda code: code.offset):
        known[code.module].append((code.offset, code.function_id))
    routines = np.full(len(capture.modules.places), -1)
    for number, place in enumerate(capture.modules.places):
        if place.image and place.mapping and (span := place.image.function_range(place.address)):
            own = known[place.mapping.path]
            index = bisect_left(own, (span[0], 0))
            if index < len(own) and own[index][0] < span[1]:
                routines[number] = own[index][1]
    return routines


def _streams(cleanup: ExitStack) -> list[int]:
    """The program has already had its say. Input from a file is given again."""
    source = os.devnull
    with suppress(OSError):
        if stat.S_ISREG(os.fstat(0).st_mode) and os.access("/proc/self/fd/0", os.R_OK):
            source = "/proc/self/fd/0"
    files = [Path(source).open("rb"), Path(os.devnull).open("wb")]  # noqa: SIM115
    reading, writing = (cleanup.enter_context(file).fileno() for file in files)
    return [reading, writing, writing]


def _run(
    argv: Sequence[str], sampler: Sampler, recording: Recording, cpu: int | None, seconds: float
) -> ConfirmRun:
    overseer = _RunMonitor(cpu, seconds)
    # OpenMP counts its CPUs before the pinning, and would spin away each turn on the one.
    environment = None if cpu is None else {"OMP_WAIT_POLICY": "passive", **os.environ}
    with ExitStack() as cleanup:
        capture = sample_command(
            argv, sampler, silent, Interrupts(), _streams(cleanup), overseer, environment
        )
        cleanup.callback(capture.modules.close)
        routines = _routines_of(capture, recording)
    samples, run = capture.samples, capture.run
    by_thread, escaped = {}, {}
    for function_id, rows in groups(routines[samples.code]):
        if function_id >= 0:
            by_thread[function_id] = np.bincount(samples.thread[rows]).tolist()
            escaped[function_id] = 0 if cpu is None else int((samples.cpu[rows] != cpu).sum())
    outcome = (run.status, overseer.timed_out, run.seconds, len(samples))
    return ConfirmRun(cpu is not None, *outcome, by_thread, escaped)


def confirm_runs_of(
    argv: Sequence[str], sampler: Sampler, recording: Recording, progress: Progress
) -> list[ConfirmRun]:
    """Free and pinned by turns, so that the machine's noise falls on both."""
    confirm_runs: list[ConfirmRun] = []
    first = recording.catalogue.run
    limit = _PATIENCE * (first.seconds + (first.user_seconds or 0)) + _PATIENCE_SECONDS
    for pair in range(PAIRS):
        for cpu in (None, max(os.sched_getaffinity(0))):
            progress(
                "Running it again, to see what a fix is worth", len(confirm_runs) / (2 * PAIRS)
            )
            trial = _run(argv, sampler, recording, cpu, limit)
            confirm_runs.append(trial)
            if trial.timed_out or trial.status != first.status:
                return confirm_runs
        if pair and confirm_runs[0].seconds + confirm_runs[1].seconds > LONG_RUN_SECONDS:
            break
    return confirm_runs
