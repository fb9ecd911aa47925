"""What is being measured: a command that hwcount starts, or a process that was running."""

import errno
import math
import os
import shutil
import signal
import time
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path

import psutil

from hwcount.errors import CommandNotFound, CommandNotRunnable, Error, UsageError
from hwcount.kernel.child import PausedChild
from hwcount.kernel.interrupts import Interrupts


def find_program(name: str) -> str:
    """Search as a shell does, so that a file that cannot be run is told from a missing one."""
    if "/" in name:
        return name
    if found := shutil.which(name) or shutil.which(name, os.F_OK):
        return found
    hint = f" (did you mean ./{name}?)" if Path(name).is_file() else ""
    raise CommandNotFound(f"{name}: command not found{hint}")


def script_interpreter(program: str) -> str | None:
    with suppress(OSError), Path(program).open("rb") as file:
        if file.read(2) == b"#!":
            return os.fsdecode(file.readline(256)).removesuffix("\n").strip(" \t")
    return None


def _exec_error(program: str, error: OSError) -> Error:
    if error.errno in (errno.ENOENT, errno.ENOTDIR) and not Path(program).exists():
        return CommandNotFound(f"{program}: no such file")
    cause = error.strerror
    if Path(program).is_dir():
        cause = "it is a directory"
    elif error.errno == errno.EACCES and not os.access(program, os.X_OK):
        cause = "it is not executable (permission denied)"
    elif error.errno == errno.ENOEXEC:
        cause = "it is neither a program for this machine nor a script that starts with #!"
    elif interpreter := script_interpreter(program):
        cause = f"it is a script whose interpreter {interpreter!r} cannot be run: {error.strerror}"
    elif error.errno == errno.ENOENT:
        cause = "its dynamic loader is missing"
    return CommandNotRunnable(f"cannot run {program}: {cause}")


class Command:
    """Paused before exec until `start`."""

    def __init__(self, program: str, argv: Sequence[str], environment: Mapping[str, str]) -> None:
        self._program, self.command = program, list(argv)
        try:
            self._child = PausedChild(program, argv, environment)
        except OSError as error:
            raise CommandNotRunnable(f"cannot start a process: {error.strerror}") from error
        self.pid = self._child.pid
        self.status: int | None = None
        self.killed_by: int | None = None
        self.user_seconds: float | None = None

    def thread_ids(self) -> set[int]:
        return {self.pid}

    def start(self) -> None:
        try:
            self._child.release()
        except OSError as error:
            raise _exec_error(self._program, error) from error

    def _reap(self, options: int) -> bool:
        pid, state, usage = os.wait4(self.pid, options)
        if pid:
            code = os.waitstatus_to_exitcode(state)
            self.status, self.killed_by = (code, None) if code >= 0 else (128 - code, -code)
            self.user_seconds = usage.ru_utime
        return bool(pid)

    def finished(self, interrupts: Interrupts) -> bool:
        if self._reap(os.WNOHANG):
            return True
        for number in interrupts.to_pass_on():
            os.kill(self.pid, number)
        return False

    def close(self) -> None:
        self._child.close()
        if self.status is None:
            os.kill(self.pid, signal.SIGKILL)
            self._reap(0)


class RunningProcess:
    """It is only watched: an interrupt or the end of `duration` leaves it running."""

    status = killed_by = None

    def __init__(self, pid: int, duration: float | None) -> None:
        self.pid, self._duration = pid, duration or math.inf
        self.user_seconds: float | None = None
        try:
            self._process = psutil.Process(pid)
            self.command = self._process.cmdline()
        except (psutil.NoSuchProcess, OverflowError):
            raise UsageError(f"there is no process {pid}") from None

    def thread_ids(self) -> set[int]:
        try:
            return {thread.id for thread in self._process.threads()}
        except psutil.NoSuchProcess:
            return set()

    def _user_time(self) -> float | None:
        with suppress(psutil.NoSuchProcess):
            if self._process.status() != psutil.STATUS_ZOMBIE or self._process.num_threads() > 1:
                return self._process.cpu_times().user
        return None

    def start(self) -> None:
        self._deadline = time.monotonic() + self._duration
        self._user_time_before = self._user_time()

    def finished(self, interrupts: Interrupts) -> bool:
        now = self._user_time()
        if now is None or self._user_time_before is None:
            return True
        self.user_seconds = now - self._user_time_before
        return bool(interrupts.received) or time.monotonic() >= self._deadline
