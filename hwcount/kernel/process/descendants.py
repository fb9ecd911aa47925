"""The processes that a process has started, and those that a command has left running."""

import os
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import psutil

from hwcount._util.progress import Progress, silent
from hwcount.kernel.process.procfs import own_id, proc_id

FOLLOW_SECONDS = 10.0  # a server would never end
_IDLE_SECONDS = 0.5
# An idle server still wakes for its timers, so less than this in that time is not work.
_MIN_WORK_TICKS = 4
_MIN_WORK_BYTES = 64 << 10  # of samples, of which each waking leaves about 5 KB with its stack
_POLL_SECONDS = 0.02
_MAX_SEARCHES = 5
_TICKS_A_SECOND = os.sysconf("SC_CLK_TCK")
# Fields of /proc/PID/stat, counted from the one after the name.
_STATE, _USER_TIME, _SYSTEM_TIME, _THREAD_COUNT, _START_TIME = 0, 11, 12, 17, 19


def _live_descendants(pid: int) -> list[psutil.Process]:
    with suppress(psutil.Error, ProcessLookupError):
        return psutil.Process(proc_id(pid)).children(recursive=True)
    return []


def descendants(pid: int) -> list[int]:
    found = []
    for process in _live_descendants(pid):
        with suppress(OSError):
            found.append(own_id(process.pid))
    return found


def own_descendants_seconds() -> float:
    """Returns the user time that this process's descendants have had, whether they live or not."""
    seconds = os.times().children_user
    for process in _live_descendants(os.getpid()):
        with suppress(psutil.Error):
            times = process.cpu_times()
            seconds += times.user + times.children_user
    return seconds


class _Status(NamedTuple):
    name: str
    started: int  # this and the next two are in the kernel's ticks
    user_time: int
    system_time: int


def _read_status(number: str) -> _Status | None:
    """Returns the status of what /proc has under this number, or None if it has ended."""
    with suppress(OSError, IndexError):
        head, _, rest = Path(f"/proc/{number}/stat").read_bytes().rpartition(b") ")
        fields = rest.split()
        is_zombie = fields[_STATE] in b"ZX"
        if not is_zombie or int(fields[_THREAD_COUNT]) > 1:  # its other threads may live on
            return _Status(
                name=os.fsdecode(head.partition(b"(")[2]),
                started=int(fields[_START_TIME]),
                user_time=int(fields[_USER_TIME]),
                system_time=int(fields[_SYSTEM_TIME]),
            )
    return None


def _cpu_ticks(statuses: dict[str, _Status]) -> int:
    return sum(status.user_time + status.system_time for status in statuses.values())


class BackgroundProcesses:
    """The daemons and background processes that a command leaves running.

    A daemon has no parent to be found through. It is known by a `variable` in its environment,
    or by its mapping of the launch log, since servers write their titles over the former.

    Make this before the command starts.
    """

    def __init__(self, variable: str, log_inode: int | None = None) -> None:
        self._variable, self._log_inode = os.fsencode(variable), log_inode
        self._since = int(time.clock_gettime(time.CLOCK_BOOTTIME) * _TICKS_A_SECOND)
        self._running: dict[str, _Status] = {}
        self._user_times: dict[str, int] = {}
        # A source may know of other processes, and then replaces this. It returns None if none is
        # left, and otherwise the size of the source's samples so far, in bytes.
        self.activity: Callable[[], int | None] = lambda: None
        self.progress: Progress = silent

    def _maps_launch_log(self, task: Path) -> bool:
        if not self._log_inode:
            return False
        inode_and_path = [str(self._log_inode).encode(), b"/memfd:hwcount"]
        lines = (task / "maps").read_bytes().splitlines()
        return any(line.split()[4:6] == inode_and_path for line in lines)

    def _belongs_to_run(self, number: str) -> bool:
        with suppress(OSError, ValueError):
            # The first thread shows nothing once it has ended, so any other is better.
            tasks = Path(f"/proc/{number}/task").iterdir()
            task = max(tasks, key=lambda task: task.name != number)
            variables = (task / "environ").read_bytes().split(b"\0")
            return self._variable in variables or self._maps_launch_log(task)
        return False

    def _search(self) -> None:
        """Adds the run's processes to those that are known. One may fork and end between the
        listing of /proc and the look at it, so this lists again until nothing is new."""
        seen: set[str] = set()
        for _ in range(_MAX_SEARCHES):
            numbers = set(filter(str.isdecimal, os.listdir("/proc"))) - seen  # noqa: PTH208
            if not numbers:
                return
            seen |= numbers
            for number in numbers:
                status = _read_status(number)
                if status and status.started >= self._since and self._belongs_to_run(number):
                    self._running[number] = status

    def _refresh(self) -> None:
        statuses = {number: _read_status(number) for number in self._running}
        self._running = {number: status for number, status in statuses.items() if status}
        if not self._running:
            self._search()
        self._user_times |= {number: status.user_time for number, status in self._running.items()}

    def _worked_since(self, before: dict[str, _Status]) -> bool:
        if before.keys() != self._running.keys():
            return True
        return _cpu_ticks(self._running) >= _cpu_ticks(before) + _MIN_WORK_TICKS

    def follow(self, seconds: float, interrupted: Callable[[], bool]) -> list[str] | None:
        """Waits while they are at work. Returns None if all have ended, and otherwise the names of
        those that are known."""
        began = last_busy = time.monotonic()
        before: dict[str, _Status] = {}
        size_before = 0
        while True:
            self._refresh()
            activity = self.activity()
            now = time.monotonic()
            if not self._running and activity is None:
                return None
            if now > last_busy + _IDLE_SECONDS:
                self._search()  # one that waits may have started one that works
            size = activity or 0
            if self._worked_since(before) or size >= size_before + _MIN_WORK_BYTES:
                before = dict(self._running)
                size_before = size
                last_busy = now
            if now >= began + seconds or now > last_busy + _IDLE_SECONDS or interrupted():
                return sorted(status.name for status in self._running.values())
            self.progress("Following what the command left running; Ctrl-C ends that", None)
            time.sleep(_POLL_SECONDS)

    @property
    def user_seconds(self) -> float:
        return sum(self._user_times.values()) / _TICKS_A_SECOND
