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
from hwcount.kernel.process.descendants import FOLLOW_SECONDS, BackgroundProcesses
from hwcount.kernel.process.interrupts import Interrupts
from hwcount.kernel.process.procfs import live_folder, proc_id

_POLL_SECONDS = 0.02
_DYING_SECONDS = 0.25  # for the rest of a command, after an interrupt
_MAX_NAMED_PROCESSES = 3
_SIGNAL_STATUS = 128  # a shell adds this to the number of the signal that ended a program
# The ways in which users end a program that has done what they wanted to see.
_ORDINARY_ENDS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP, signal.SIGPIPE)
_CRASHES = (
    signal.SIGSEGV,
    signal.SIGBUS,
    signal.SIGILL,
    signal.SIGFPE,
    signal.SIGABRT,
    signal.SIGKILL,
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
    """Returns the words of the command, or None if the target is a process. Raises UsageError
    unless the arguments name just one target."""
    if duration is not None and (pid is None or not 0 < duration < math.inf):
        raise UsageError("a duration is a positive number of seconds, and goes with a process id")
    if command is not None and pid is None:
        return command_words(command)
    if command is None and isinstance(pid, int) and pid > 0:
        return None
    raise UsageError("give either a command to run or the id of a running process")


def environment_for(given: Mapping[str, str] | None) -> dict[str, str]:
    """Returns a copy of the given environment, or of this process's, for hwcount to add to."""
    return dict(os.environ if given is None else given)


def find_program(name: str) -> str:
    """Returns the program's path. It searches as a shell does, so that a file that cannot be run is
    told from a missing one."""
    if "/" in name:
        return name
    if found := shutil.which(name) or shutil.which(name, os.F_OK):
        return found
    hint = f" (did you mean ./{name}?)" if Path(name).is_file() else ""
    raise CommandNotFound(f"{name}: command not found{hint}")


def script_interpreter(program: str) -> str | None:
    """Returns what follows #! on the first line, or None if the program is not a script."""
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
    """Raises the error that exec would give, for a program that something else will load."""
    if Path(program).is_dir() or not os.access(program, os.X_OK):
        code = errno.EACCES if Path(program).exists() else errno.ENOENT
        raise _exec_error(program, OSError(code, os.strerror(code)))


def _check_streams(streams: Sequence[int]) -> None:
    are_open = all(Path(f"/proc/self/fd/{stream}").exists() for stream in streams)
    if len(streams) not in (0, 3) or not are_open:
        raise UsageError("streams are three open descriptors: input, output and errors")


def _signal_name(number: int) -> str:
    try:
        return signal.Signals(number).name
    except ValueError:
        return f"signal {number}"


def _still_running(names: list[str]) -> Doubt:
    distinct = list(dict.fromkeys(names))[:_MAX_NAMED_PROCESSES]
    which = f" ({', '.join(distinct)})" if distinct else ""
    message = (
        f"The command left a daemon or background process{which} that was still running "
        "when the measuring ended. Keep it in the foreground, or attach to it with -p."
    )
    return Doubt(Cause.STILL_RUNNING, message)


class Command:
    """A command that hwcount runs. It is paused before exec until `start`.

    With a `timeout` it has a process group of its own, none of which outlives it, and an interrupt
    abandons the run.
    """

    def __init__(
        self,
        program: str,
        argv: Sequence[str],
        environment: Mapping[str, str],
        streams: Sequence[int] = (),
        timeout: float | None = None,
    ) -> None:
        _check_streams(streams)
        self.command = list(argv)
        self._program = program
        self._timeout = timeout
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
        self._ended = threading.Event()
        self._reaped = False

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
        """Waits for the command's end. It runs in a thread, so that the time is exact even though
        the caller only polls."""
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
            self.notes.append("The exit status is unknown, because SIGCHLD is ignored here.")
            return
        code = os.waitstatus_to_exitcode(state)
        if code < 0:
            self._note_signal(-code)
        else:
            self._note_exit(code)

    def _note_signal(self, number: int) -> None:
        self.status = _SIGNAL_STATUS + number
        message = f"The program was ended by {_signal_name(number)}; this is its run until then."
        if number in _ORDINARY_ENDS:
            self.notes.append(message)
        else:
            self.doubts.append(Doubt(Cause.CUT_SHORT, message))

    def _note_exit(self, status: int) -> None:
        self.status = status
        number = status - _SIGNAL_STATUS
        if number in _CRASHES:
            message = (
                f"The command's status was {status}, which is how a script tells that its program "
                f"was ended by {_signal_name(number)}; this is the run until then."
            )
            self.doubts.append(Doubt(Cause.CUT_SHORT, message))

    def _follow(
        self, background: BackgroundProcesses, seconds: float, interrupts: Interrupts
    ) -> None:
        if self._timeout is not None:
            seconds = min(seconds, self._started + self._timeout - time.monotonic())
        earlier_interrupts = len(interrupts.received)
        if earlier_interrupts:
            seconds = min(seconds, _DYING_SECONDS)
        names = background.follow(seconds, lambda: len(interrupts.received) > earlier_interrupts)
        if seconds > 0 and background.user_seconds:
            self._leftover_seconds = background.user_seconds
            self.seconds = time.monotonic() - self._started
        if names is not None:
            self.doubts.append(_still_running(names))

    def wait(
        self,
        interrupts: Interrupts,
        meanwhile: Callable[[], float] | None,
        background: BackgroundProcesses,
        follow_seconds: float = FOLLOW_SECONDS,
    ) -> None:
        """Waits for the command, and then for what it leaves running: as long as that is at work,
        and for `follow_seconds` at most.

        `meanwhile` is called while the command runs, and returns the seconds until its next call.
        """
        while not self._ended.wait(meanwhile() if meanwhile else _POLL_SECONDS):
            if self._timeout is not None and interrupts.received:
                break
            if self._timeout is not None and time.monotonic() - self._started > self._timeout:
                raise TimedOut(f"it had not ended after {self._timeout:g} s, and was killed")
            for number in interrupts.to_pass_on():
                os.kill(self.pid, number)
        if self._ended.is_set():
            self._follow(background, follow_seconds, interrupts)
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
    """A process that is only watched. An interrupt or the end of `duration` leaves it running."""

    status = None
    notes: Sequence[str] = ()
    doubts: Sequence[Doubt] = ()

    def __init__(self, pid: int, duration: float | None) -> None:
        self.pid, self._duration = pid, duration or math.inf
        self.user_seconds: float | None = None
        try:
            self._process = psutil.Process(proc_id(pid))
            self.command = psutil.Process(int(live_folder(pid).name)).cmdline()
            self.children = len(self._process.children())
        except (psutil.NoSuchProcess, ProcessLookupError, FileNotFoundError, OverflowError):
            raise UsageError(f"there is no process {pid}") from None
        except (psutil.AccessDenied, PermissionError):
            raise UsageError(f"process {pid} is another user's; run as its owner or root") from None

    def _user_time(self) -> float | None:
        """Returns its user time so far, or None once all its threads have ended."""
        with suppress(psutil.NoSuchProcess):
            if self._process.status() != psutil.STATUS_ZOMBIE or self._process.num_threads() > 1:
                return self._process.cpu_times().user
        return None

    def start(self) -> None:
        self._deadline = time.monotonic() + self._duration
        self._user_time_before = self._user_time()

    def wait(self, interrupts: Interrupts, meanwhile: Callable[[], None] = lambda: None) -> None:
        if self._user_time_before is None:
            return
        while (user_time := self._user_time()) is not None:
            self.user_seconds = user_time - self._user_time_before
            if interrupts.received or time.monotonic() >= self._deadline:
                return
            meanwhile()
            time.sleep(_POLL_SECONDS)


class OwnProcess:
    """This process, from now until `end`."""

    status = None
    notes: Sequence[str] = ()
    doubts: Sequence[Doubt] = ()

    def __init__(self) -> None:
        self.pid, self.command = os.getpid(), list(sys.orig_argv)
        self._user_time_before = os.times().user
        self.user_seconds: float | None = None

    def end(self) -> None:
        self.user_seconds = os.times().user - self._user_time_before
