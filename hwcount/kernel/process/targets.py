"""What is being measured: a command that hwcount starts, or a process that was running."""

import errno
import math
import os
import resource
import shutil
import signal
import sys
import threading
import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import TypeAlias

import psutil

from hwcount.data.doubts import Cause, Doubt
from hwcount.errors import CommandNotFound, CommandNotRunnable, Error, TimedOut, UsageError
from hwcount.kernel.process.child import PausedChild
from hwcount.kernel.process.descendants import FOLLOW_SECONDS, Leftovers
from hwcount.kernel.process.interrupts import Interrupts
from hwcount.kernel.process.procfs import proc_id

_POLL_SECONDS = 0.02
_DYING_SECONDS = 0.25  # for the rest of a command, after an interrupt
_MAX_NAMED = 3
# The ways in which users end a program that has done what they wanted to see.
_ORDINARY_ENDS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP, signal.SIGPIPE)
_CRASHES = (
    *(signal.SIGSEGV, signal.SIGBUS, signal.SIGILL, signal.SIGFPE),
    *(signal.SIGABRT, signal.SIGKILL),
)
Word: TypeAlias = str | os.PathLike[str]
CommandLine: TypeAlias = Word | Sequence[Word]


def command_words(command: CommandLine) -> list[str]:
    words = [command] if isinstance(command, str | os.PathLike) else command
    if not words or not all(isinstance(word, str | os.PathLike) for word in words):
        raise UsageError(f"a command is a list of strings or paths, not {command!r}")
    if any("\0" in os.fspath(word) for word in words):
        raise UsageError("a command cannot hold a null character")
    return [os.fspath(word) for word in words]


def check_target(
    command: CommandLine | None, pid: int | None, duration: float | None
) -> list[str] | None:
    """The words of the command, or None if the target is a process."""
    if duration is not None and (pid is None or not 0 < duration < math.inf):
        raise UsageError("a duration is a positive number of seconds, and goes with a process id")
    if command is not None and pid is None:
        return command_words(command)
    if command is None and isinstance(pid, int) and pid > 0:
        return None
    raise UsageError("give either a command to run or the id of a running process")


def environment_for(given: Mapping[str, str] | None) -> dict[str, str]:
    """A copy, to which hwcount adds its own variables."""
    return dict(os.environ if given is None else given)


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


def check_runnable(program: str) -> None:
    """For a program that something other than exec will load."""
    if Path(program).is_dir() or not os.access(program, os.X_OK):
        code = errno.EACCES if Path(program).exists() else errno.ENOENT
        raise _exec_error(program, OSError(code, os.strerror(code)))


class Command:
    """Paused before exec until `start`. With a `timeout` it has a process group of its own, none
    of which outlives it, and an interrupt abandons the run."""

    def __init__(
        self,
        program: str,
        argv: Sequence[str],
        environment: Mapping[str, str],
        streams: Sequence[int] = (),
        timeout: float | None = None,
    ) -> None:
        if len(streams) not in (0, 3) or not all(
            Path(f"/proc/self/fd/{s}").exists() for s in streams
        ):
            raise UsageError("streams are three open descriptors: input, output and errors")
        self._program, self.command, self._timeout = program, list(argv), timeout
        try:
            self._child = PausedChild(program, argv, environment, streams)
        except BlockingIOError as error:
            raise CommandNotRunnable(f"cannot start a process: {error.strerror}") from error
        self.pid = self._child.pid
        if timeout is not None:
            os.setpgid(self.pid, self.pid)
        self.status: int | None = None
        self.usage: resource.struct_rusage | None = None
        self.seconds = self._started = 0.0
        self.notes: list[str] = []
        self.doubts: list[Doubt] = []
        self._leftover_seconds = 0.0
        self._ended, self._reaped = threading.Event(), False

    @property
    def user_seconds(self) -> float | None:
        return self.usage.ru_utime + self._leftover_seconds if self.usage else None

    def _release(self) -> None:
        self._started = time.monotonic()
        try:
            self._child.release()
        except OSError as error:
            raise _exec_error(self._program, error) from error

    def _note_end(self) -> None:
        self.seconds = time.monotonic() - self._started
        self._ended.set()

    def _watch(self) -> None:
        """In a thread, so that the time of its end is exact while the caller polls."""
        with suppress(ChildProcessError):
            os.waitid(os.P_PID, self.pid, os.WEXITED | os.WNOWAIT)
        self._note_end()

    def start(self) -> None:
        threading.Thread(target=self._watch, daemon=True).start()
        self._release()

    def _reap(self) -> None:
        if self._started:
            self._ended.wait()
        self._reaped = True
        if self._timeout is not None:  # before reaping, while the group's number is still taken
            with suppress(ProcessLookupError, PermissionError):
                os.killpg(self.pid, signal.SIGKILL)
        try:
            _, state, self.usage = os.wait4(self.pid, 0)
        except ChildProcessError:
            return self.notes.append("The exit status is unknown, because SIGCHLD is ignored here.")
        self.status = code = os.waitstatus_to_exitcode(state)
        if code < 0:
            self.status = 128 - code
            name = signal.Signals(-code).name if -code in set(signal.Signals) else f"signal {-code}"
            message = f"The program was ended by {name}; this is its run until then."
            if -code in _ORDINARY_ENDS:
                self.notes.append(message)
            else:
                self.doubts.append(Doubt(Cause.CUT_SHORT, message))
        elif code - 128 in _CRASHES:
            message = (
                f"The command's status was {code}, which is how a script tells that its program "
                f"was ended by {signal.Signals(code - 128).name}; this is the run until then."
            )
            self.doubts.append(Doubt(Cause.CUT_SHORT, message))

    def _follow(self, leftovers: Leftovers, seconds: float, interrupts: Interrupts) -> None:
        if self._timeout is not None:
            seconds = min(seconds, self._started + self._timeout - time.monotonic())
        if before := len(interrupts.received):
            seconds = min(seconds, _DYING_SECONDS)
        names = leftovers.follow(seconds, lambda: len(interrupts.received) > before)
        if seconds > 0 and leftovers.user_seconds:
            self._leftover_seconds = leftovers.user_seconds
            self.seconds = time.monotonic() - self._started
        if names is not None:
            which = f" ({', '.join(list(dict.fromkeys(names))[:_MAX_NAMED])})" if names else ""
            message = (
                f"The command left a daemon or background process{which} that was still running "
                "when the measuring ended. Keep it in the foreground, or attach to it with -p."
            )
            self.doubts.append(Doubt(Cause.STILL_RUNNING, message))

    def wait(
        self,
        interrupts: Interrupts,
        meanwhile: Callable[[], float] | None,
        leftovers: Leftovers,
        follow_seconds: float = FOLLOW_SECONDS,
    ) -> None:
        """`meanwhile` is called again after the seconds that it returns. What the command leaves
        running is waited for while it is at work, for `follow_seconds` at most."""
        while not self._ended.wait(meanwhile() if meanwhile else _POLL_SECONDS):
            if self._timeout is not None and interrupts.received:
                break
            if self._timeout is not None and time.monotonic() - self._started > self._timeout:
                raise TimedOut(f"it had not ended after {self._timeout:g} s, and was killed")
            for number in interrupts.to_pass_on():
                os.kill(self.pid, number)
        if self._ended.is_set():
            self._follow(leftovers, follow_seconds, interrupts)
        if self._timeout is not None and interrupts.received:
            raise KeyboardInterrupt
        self._reap()

    def close(self) -> None:
        self._child.close()
        if not self._reaped:
            with suppress(ProcessLookupError):
                os.kill(self.pid, signal.SIGKILL)
            self._reap()


class RunningProcess:
    """It is only watched: an interrupt or the end of `duration` leaves it running."""

    status = None
    notes: Sequence[str] = ()
    doubts: Sequence[Doubt] = ()

    def __init__(self, pid: int, duration: float | None) -> None:
        self.pid, self._duration = pid, duration or math.inf
        self.user_seconds: float | None = None
        try:
            self._process = psutil.Process(proc_id(pid))
            self.command, self.children = self._process.cmdline(), len(self._process.children())
        except (psutil.NoSuchProcess, ProcessLookupError, OverflowError):
            raise UsageError(f"there is no process {pid}") from None
        except psutil.AccessDenied:
            raise UsageError(f"process {pid} is another user's; run as its owner or root") from None

    def _user_time(self) -> float | None:
        with suppress(psutil.NoSuchProcess):
            if self._process.status() != psutil.STATUS_ZOMBIE or self._process.num_threads() > 1:
                return self._process.cpu_times().user
        return None

    def start(self) -> None:
        self._deadline = time.monotonic() + self._duration
        self._user_time_before = self._user_time()

    def wait(self, interrupts: Interrupts, meanwhile: Callable[[], None] = lambda: None) -> None:
        while (now := self._user_time()) is not None and self._user_time_before is not None:
            self.user_seconds = now - self._user_time_before
            if interrupts.received or time.monotonic() >= self._deadline:
                return
            meanwhile()
            time.sleep(_POLL_SECONDS)


class OwnProcess:
    """This one, from now on."""

    status = None
    notes: Sequence[str] = ()
    doubts: Sequence[Doubt] = ()

    def __init__(self) -> None:
        self.pid, self.command = os.getpid(), list(sys.orig_argv)
        self._user_time_before = os.times().user
        self.user_seconds: float | None = None

    def end(self) -> None:
        self.user_seconds = os.times().user - self._user_time_before
