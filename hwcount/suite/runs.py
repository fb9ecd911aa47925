"""One run of a program on a team: its output kept, and its failure named."""

import os
import re
import threading
from collections.abc import Callable, Sequence
from functools import partial
from typing import TypeVar

import hwcount
from hwcount.errors import CommandNotFound, CommandNotRunnable, Error, TimedOut
from hwcount.suite.compilers import install_advice
from hwcount.suite.placement import Team
from hwcount.suite.results import CaseResult, Status

MAX_OUTPUT_BYTES = 1 << 16
_RUNTIME_PACKAGES = {"libgomp": "libgomp1", "libomp": "libomp-dev"}
Measurement = TypeVar("Measurement", "hwcount.Counts", "hwcount.Profile")


class RunFailure(Error):
    def __init__(
        self, status: Status, reason: str, output: str, exit_status: int | None = None
    ) -> None:
        super().__init__(reason)
        self.status = status
        self.output = output
        self.exit_status = exit_status

    def copy_to(self, result: CaseResult) -> None:
        result.status = self.status
        result.reason = str(self)
        result.output = self.output
        result.exit_status = self.exit_status


class _OutputTail:
    """Keeps only the end of the output, so that a test which prints for ever fills no disk."""

    def __init__(self) -> None:
        reading, writing = os.pipe()
        self.streams = [os.open(os.devnull, os.O_RDONLY), writing, writing]
        self._kept = b""
        self._reader = threading.Thread(target=self._drain, args=(reading,), daemon=True)
        self._reader.start()

    def _drain(self, reading: int) -> None:
        while more := os.read(reading, MAX_OUTPUT_BYTES):
            self._kept = (self._kept + more)[-MAX_OUTPUT_BYTES:]
        os.close(reading)

    def close(self) -> None:
        for descriptor in set(self.streams):
            os.close(descriptor)
        self._reader.join(1)  # a daemon that left the process group may hold the pipe

    @property
    def text(self) -> str:
        return self._kept.decode(errors="replace")


def _failure(status: int | None, notes: Sequence[str], output: str) -> RunFailure:
    # The status alone does not tell a signal from exit(139).
    if killed := re.search(r"The program was (ended by [^;]+);", "\n".join(notes)):
        return RunFailure("crashed", f"it was {killed[1]}", output, status)
    reason = f"its exit status was {status}"
    if lacking := re.search(r"(libg?omp)\.so\S*: cannot open shared object", output):
        reason = f"its OpenMP runtime is missing: {install_advice(_RUNTIME_PACKAGES[lacking[1]])}"
    return RunFailure("failed", reason, output, status)


def run(measure: Callable[..., Measurement], team: Team, timeout: float) -> tuple[Measurement, str]:
    """Calls `stat` or `sharing`, bound to a command. Returns its result and what was printed."""
    output = _OutputTail()
    try:
        try:
            found = measure(environment=team.environment(), streams=output.streams, timeout=timeout)
        finally:
            output.close()
    except TimedOut as error:
        raise RunFailure("timed_out", str(error), output.text) from error
    except (CommandNotFound, CommandNotRunnable) as error:
        raise RunFailure("failed", str(error), output.text) from error
    if found.status != 0:
        raise _failure(found.status, found.notes, output.text)
    return found, output.text


def count(
    command: Sequence[str], events: Sequence[str], team: Team, timeout: float
) -> tuple["hwcount.Counts", str]:
    """Counts in a native run, whatever HWCOUNT_COUNT_SOURCE says."""
    measure = partial(hwcount.stat, command, events=events, missing="skip", source="hardware")
    return run(measure, team, timeout)
