"""Running a command again, as it is and with its threads on one CPU, where no line can bounce."""

import os
import resource
import stat
import time
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from pathlib import Path

import numpy as np

from hwcount._util.columns import Column, groups
from hwcount._util.progress import Progress, silent
from hwcount.data.recording import ConfirmRun, Recording
from hwcount.kernel.process.interrupts import Interrupts
from hwcount.kernel.process.pinning import ProcessTree
from hwcount.process_map.capture import Capture
from hwcount.sources.base import Launch, Source

_PAIRS = 3
_LONG_PAIR_SECONDS = 10  # after a pair that took longer than this, one more is enough
# A run may take this many times the first run's wall and CPU time, and a little more.
_TIME_LIMIT_FACTOR = 3
_TIME_LIMIT_SLACK_SECONDS = 1
_POLL_SECONDS = 0.1


class _RunMonitor:
    """It pins the threads if there is a CPU to pin them to, and ends a run that is stuck."""

    def __init__(self, cpu: int | None, limit_seconds: float) -> None:
        self.timed_out = False
        self._cpu = cpu
        self._limit_seconds = limit_seconds
        self._tree: ProcessTree | None = None

    def __call__(self, pid: int) -> float:
        if self._tree is None:
            self._tree = ProcessTree(pid)
        if time.monotonic() - self._tree.started > self._limit_seconds:
            self.timed_out = True
            self._tree.kill()
        if self._cpu is None:
            return _POLL_SECONDS
        return self._tree.pin_concurrent_threads(self._cpu)


def _function_ids(capture: Capture, recording: Recording) -> Column:
    """Returns the recording's id for the function at each code address of a later run, or -1."""
    code_by_module = defaultdict(list)
    for code in sorted(recording.catalogue.code, key=lambda code: code.offset):
        code_by_module[code.module].append(code)
    function_ids = np.full(len(capture.modules.places), -1)
    for number, place in enumerate(capture.modules.places):
        if not (place.image and place.mapping):
            continue
        if span := place.image.function_range(place.address):
            start, end = span
            known = code_by_module[place.mapping.path]
            first = bisect_left(known, start, key=lambda code: code.offset)
            if first < len(known) and known[first].offset < end:
                function_ids[number] = known[first].function_id
    return function_ids


@contextmanager
def _silent_streams() -> Iterator[list[int]]:
    """Yields streams that drop the output, which the user has already seen. Input from a file is
    given again."""
    input_path = os.devnull
    with suppress(OSError):
        if stat.S_ISREG(os.fstat(0).st_mode) and os.access("/proc/self/fd/0", os.R_OK):
            input_path = "/proc/self/fd/0"
    with Path(input_path).open("rb") as reading, Path(os.devnull).open("wb") as writing:
        yield [reading.fileno(), writing.fileno(), writing.fileno()]


def _children_cpu_seconds() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def _run_once(
    argv: Sequence[str], source: Source, recording: Recording, cpu: int | None, limit_seconds: float
) -> ConfirmRun:
    """Runs the command with its threads pinned to `cpu`, or free if that is None."""
    pinned = cpu is not None
    monitor = _RunMonitor(cpu, limit_seconds)
    # OpenMP counts its CPUs before the pinning, and would spin away each turn on the one.
    environment = {"OMP_WAIT_POLICY": "passive", **os.environ} if pinned else None
    cpu_seconds_before = _children_cpu_seconds()
    with _silent_streams() as streams:
        launch = Launch(argv, environment, streams, monitor=monitor)
        capture = source.run(launch, silent, Interrupts())
    cpu_seconds = _children_cpu_seconds() - cpu_seconds_before
    with closing(capture.modules):
        function_ids = _function_ids(capture, recording)

    samples = capture.samples
    samples_by_function, escaped = {}, {}
    for function_id, rows in groups(function_ids[samples.code]):
        if function_id >= 0:
            samples_by_function[function_id] = np.bincount(samples.thread[rows]).tolist()
            escaped[function_id] = int((samples.cpu[rows] != cpu).sum()) if pinned else 0
    return ConfirmRun(
        pinned=pinned,
        status=capture.run.status,
        timed_out=monitor.timed_out,
        seconds=capture.run.seconds,
        samples=len(samples),
        samples_by_function=samples_by_function,
        escaped=escaped,
        cpu_seconds=cpu_seconds,
        period_ns=capture.run.typical_gap_ns,
    )


def make_confirm_runs(
    argv: Sequence[str], source: Source, recording: Recording, progress: Progress
) -> list[ConfirmRun]:
    """Runs the command free and pinned by turns, so that the machine's noise falls on both."""
    original = recording.catalogue.run
    original_seconds = original.seconds + (original.user_seconds or 0)
    limit_seconds = _TIME_LIMIT_FACTOR * original_seconds + _TIME_LIMIT_SLACK_SECONDS
    runs: list[ConfirmRun] = []
    for pair in range(_PAIRS):
        for cpu in (None, max(os.sched_getaffinity(0))):
            progress("Running it again, to see what a fix is worth", len(runs) / (2 * _PAIRS))
            run = _run_once(argv, source, recording, cpu, limit_seconds)
            runs.append(run)
            if run.timed_out or run.status != original.status:
                return runs
        if pair > 0 and runs[0].seconds + runs[1].seconds > _LONG_PAIR_SECONDS:
            break
    return runs
