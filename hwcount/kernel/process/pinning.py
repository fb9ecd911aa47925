"""Keeping a command's threads on one CPU."""

import os
import signal
import time
from contextlib import suppress

from hwcount.kernel.process.descendants import descendants
from hwcount.kernel.process.procfs import task_folder
from hwcount.kernel.process.threads import thread_ids

_POLL_SECONDS = 0.001
_POLL_SECONDS_ONCE_PINNED = 0.005
# Finding children means reading all of /proc, so there is a pause after each search.
_MIN_PAUSE_SECONDS = 0.02
_PAUSE_IN_SEARCH_TIMES = 10


def _is_running(tid: int) -> bool:
    with suppress(OSError):
        status = (task_folder(tid) / "stat").read_bytes()
        return status.rpartition(b") ")[2].startswith(b"R")
    return False


class ProcessTree:
    """A child of this process, and its descendants."""

    def __init__(self, pid: int) -> None:
        self.started = time.monotonic()
        self._root = pid
        self._members = [pid]
        self._next_search = 0.0
        self._has_pinned = False

    def _search(self) -> None:
        began = time.monotonic()
        self._members = [self._root, *descendants(self._root)]
        took = time.monotonic() - began
        self._next_search = began + max(_MIN_PAUSE_SECONDS, _PAUSE_IN_SEARCH_TIMES * took)

    def _running_threads(self) -> list[int]:
        threads: list[int] = []
        for member in self._members:
            threads += thread_ids(member)
        return [tid for tid in threads if _is_running(tid)]

    def pin_concurrent_threads(self, cpu: int) -> float:
        """Pins the threads that are running at the same time, and returns the seconds until it
        should be called again. A program that is pinned any sooner counts one CPU, and so starts
        one thread."""
        if time.monotonic() > self._next_search:
            self._search()
        running = self._running_threads()
        if len(running) > 1:
            self._has_pinned = True
            for tid in running:
                with suppress(OSError):
                    os.sched_setaffinity(tid, [cpu])
        return _POLL_SECONDS_ONCE_PINNED if self._has_pinned else _POLL_SECONDS

    def kill(self) -> None:
        self._search()
        for member in self._members:
            with suppress(ProcessLookupError, PermissionError):
                os.kill(member, signal.SIGKILL)
