"""Finding /tmp/perf-PID.map, where a JIT compiler lists its code. A container has its own /tmp,
and its own number for the process."""

import os
import re
import stat
import time
from contextlib import suppress
from typing import NamedTuple

import psutil

from hwcount.kernel.process.descendants import descendants
from hwcount.kernel.process.procfs import proc_folder

_POLL_SECONDS = 0.02
_FIRST_PAUSE_SECONDS = 0.1
_LONGEST_PAUSE_SECONDS = 1.0
_CLOCK_SLACK_SECONDS = 0.05  # files and processes get their times from coarse clocks
_START_TIME = 19  # among the fields of /proc/PID/stat that follow the name


class PerfMap(NamedTuple):
    path: str  # as its process calls it
    text: str = ""
    modified: float = 0
    refusal: str | None = None  # why the file is not used, which completes "because it ..."


class _Writer(NamedTuple):
    """What is known of a process that may write a map."""

    pid: int  # in its own namespace
    uid: int
    started: float
    folder: int | None  # a descriptor, which outlasts a container; None for our own /tmp


class PerfMapFiles:
    """Make this before the run. A process that it never saw alive is taken to share our /tmp."""

    def __init__(self) -> None:
        self.began = time.time()
        self._writers: dict[int, _Writer] = {}
        self._folders: dict[tuple[int, int], int] = {}  # by device and inode
        self._pause = _FIRST_PAUSE_SECONDS
        self._due = time.monotonic() + self._pause

    def _open_folder(self, path: os.PathLike[str]) -> int:
        descriptor = os.open(path, os.O_PATH | os.O_DIRECTORY)
        status = os.fstat(descriptor)
        kept = self._folders.setdefault((status.st_dev, status.st_ino), descriptor)
        if kept != descriptor:
            os.close(descriptor)
        return kept

    def _describe(self, pid: int) -> _Writer:
        proc = proc_folder(pid)
        inner = re.search(rb"^NSpid:.*\t(\d+)$", (proc / "status").read_bytes(), re.M)
        ticks = int((proc / "stat").read_bytes().rpartition(b") ")[2].split()[_START_TIME])
        age = time.clock_gettime(time.CLOCK_BOOTTIME) - ticks / os.sysconf("SC_CLK_TCK")
        return _Writer(
            pid=int(inner[1]) if inner else pid,
            uid=psutil.Process(int(proc.name)).uids().effective,
            started=time.time() - age,
            folder=self._open_folder(proc / "root/tmp"),
        )

    def note_family(self, pid: int) -> None:
        """Learns where a living process and its descendants have their maps."""
        for member in (pid, *descendants(pid)):
            with suppress(OSError, IndexError, psutil.Error):
                self._writers[member] = self._describe(member)

    def follow(self, pid: int) -> float:
        """This is a monitor for a command, which may start a container at any time."""
        if time.monotonic() >= self._due:
            self.note_family(pid)
            self._pause = min(2 * self._pause, _LONGEST_PAUSE_SECONDS)
            self._due = time.monotonic() + self._pause
        return _POLL_SECONDS

    def read(self, pid: int) -> PerfMap:
        """Returns a map with no text and no refusal if there is no file."""
        writer = self._writers.get(pid) or _Writer(pid, os.geteuid(), self.began, None)
        name = f"perf-{writer.pid}.map"
        path = f"/tmp/{name}"

        def open_plainly(_: str, flags: int) -> int:
            flags |= os.O_NOFOLLOW | os.O_NONBLOCK
            return os.open(path if writer.folder is None else name, flags, dir_fd=writer.folder)

        try:
            with open(path, encoding="utf-8", errors="replace", opener=open_plainly) as file:
                status = os.fstat(file.fileno())
                if not stat.S_ISREG(status.st_mode):
                    return PerfMap(path, refusal="is not a regular file")
                if status.st_uid not in (writer.uid, 0):
                    return PerfMap(path, refusal="belongs to another user than the process")
                if status.st_mtime < writer.started - _CLOCK_SLACK_SECONDS:
                    return PerfMap(path, refusal="is older than the process")
                return PerfMap(path, file.read(), status.st_mtime)
        except FileNotFoundError:
            return PerfMap(path)
        except OSError as error:
            return PerfMap(path, refusal=f"cannot be read ({error.strerror})")

    def close(self) -> None:
        while self._folders:
            os.close(self._folders.popitem()[1])
