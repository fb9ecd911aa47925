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
_WORK_TICKS, _WORK_BYTES = 4, 16 << 10
_POLL_SECONDS = 0.02
_MAX_SEARCHES = 5
_TICKS_A_SECOND = os.sysconf("SC_CLK_TCK")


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
    """The user time that this process's descendants have had, whether they still live or not."""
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


def _status(number: str) -> _Status | None:
    """None once the process has ended."""
    with suppress(OSError, IndexError):
        head, _, rest = Path(f"/proc/{number}/stat").read_bytes().rpartition(b") ")
        fields, name = rest.split(), os.fsdecode(head.partition(b"(")[2])
        if fields[0] not in b"ZX" or int(fields[17]) > 1:  # a zombie's other threads may live on
            return _Status(name, int(fields[19]), int(fields[11]), int(fields[12]))
    return None


def _ticks(statuses: dict[str, _Status]) -> int:
    return sum(status.user_time + status.system_time for status in statuses.values())


class Leftovers:
    """A daemon has no parent to be found through. It is known by a `variable` in its environment,
    or by its mapping of the launch log, since servers write their titles over the former.

    Make this before the command starts.
    """

    def __init__(self, variable: str, log_inode: int | None = None) -> None:
        self._variable, self._log_inode = os.fsencode(variable), log_inode
        self._since = int(time.clock_gettime(time.CLOCK_BOOTTIME) * _TICKS_A_SECOND)
        self._running: dict[str, _Status] = {}
        self._user_times: dict[str, int] = {}
        # A source may know of others. This gives None if none is left, and otherwise the size
        # of its samples so far, in bytes.
        self.activity: Callable[[], int | None] = lambda: None
        self.progress: Progress = silent

    def _is_marked(self, number: str) -> bool:
        with suppress(OSError, ValueError):
            # The first thread shows nothing once it has ended.
            task = max(Path(f"/proc/{number}/task").iterdir(), key=lambda t: t.name != number)
            if self._variable in (task / "environ").read_bytes().split(b"\0"):
                return True
            wanted = [str(self._log_inode).encode(), b"/memfd:hwcount"]
            lines = (task / "maps").read_bytes().splitlines() if self._log_inode else []
            return any(line.split()[4:6] == wanted for line in lines)
        return False

    def _search(self) -> None:
        """A process may fork and end between the listing and the look at it, so list again."""
        seen: set[str] = set()
        for _ in range(_MAX_SEARCHES):
            numbers = set(filter(str.isdecimal, os.listdir("/proc"))) - seen  # noqa: PTH208
            if not numbers:
                return
            seen |= numbers
            for number in numbers:
                status = _status(number)
                if status and status.started >= self._since and self._is_marked(number):
                    self._running[number] = status

    def _refresh(self) -> None:
        statuses = {number: _status(number) for number in self._running}
        self._running = {number: status for number, status in statuses.items() if status}
        if not self._running:
            self._search()
        self._user_times |= {number: status.user_time for number, status in self._running.items()}

    def _worked_since(self, before: dict[str, _Status]) -> bool:
        if before.keys() != self._running.keys():
            return True
        return _ticks(self._running) >= _ticks(before) + _WORK_TICKS

    def follow(self, seconds: float, interrupted: Callable[[], bool]) -> list[str] | None:
        """Waits while they are at work. Returns None if all have ended, and otherwise the names of
        those that are known."""
        began = last_busy = time.monotonic()
        before: dict[str, _Status] = {}
        size_before = 0
        while True:
            self._refresh()
            activity, now = self.activity(), time.monotonic()
            if not self._running and activity is None:
                return None
            if now > last_busy + _IDLE_SECONDS:
                self._search()  # one that waits may have started one that works
            if self._worked_since(before) or (activity or 0) >= size_before + _WORK_BYTES:
                before, size_before, last_busy = dict(self._running), activity or 0, now
            if now >= began + seconds or now > last_busy + _IDLE_SECONDS or interrupted():
                return sorted(status.name for status in self._running.values())
            self.progress("Following what the command left running; Ctrl-C ends that", None)
            time.sleep(_POLL_SECONDS)

    @property
    def user_seconds(self) -> float:
        return sum(self._user_times.values()) / _TICKS_A_SECOND
