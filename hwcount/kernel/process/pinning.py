"""Keeping a command's threads on one CPU."""

import os
import signal
import time
from contextlib import suppress

from hwcount.kernel.process.descendants import descendants
from hwcount.kernel.process.procfs import task_folder
from hwcount.kernel.process.threads import thread_ids

_BUSY_POLL_SECONDS, _CALM_POLL_SECONDS = 0.001, 0.005
_SEARCH_SECONDS = 0.02  # finding children means reading all of /proc


def _is_running(tid: int) -> bool:
    with suppress(OSError):
        status = (task_folder(tid) / "stat").read_bytes()
        return status.rpartition(b") ")[2].startswith(b"R")
    return False


class ProcessTree:
    """A child of this process, and its descendants."""

    def __init__(self, pid: int) -> None:
        self.started = time.monotonic()
        self._head, self._members = pid, [pid]
        self._next_search, self._pinned = 0.0, False

    def _search(self) -> None:
        began = time.monotonic()
        self._members = [self._head, *descendants(self._head)]
        self._next_search = began + max(_SEARCH_SECONDS, 10 * (time.monotonic() - began))

    def pin_rivals(self, cpu: int) -> float:
        """Only threads that run at the same time: a program that is pinned any sooner counts one
        CPU, and starts one thread. Returns the seconds until it should be called again."""
        if time.monotonic() > self._next_search:
            self._search()
        threads = [tid for member in self._members for tid in thread_ids(member)]
        running = list(filter(_is_running, threads))
        for tid in running if len(running) > 1 else ():
            self._pinned = True
            with suppress(OSError):
                os.sched_setaffinity(tid, [cpu])
        return _CALM_POLL_SECONDS if self._pinned else _BUSY_POLL_SECONDS

    def kill(self) -> None:
        self._search()
        for member in self._members:
            with suppress(ProcessLookupError, PermissionError):
                os.kill(member, signal.SIGKILL)
