"""Opening something on each thread of a live process, once."""

import os
import resource
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Protocol, TypeVar

_ATTEMPTS = 6
_PATIENCE_SECONDS = 0.01  # longer at each attempt


class _Closable(Protocol):
    def close(self) -> None: ...


Opened = TypeVar("Opened", bound=_Closable)


def thread_ids(pid: int) -> set[int]:
    """Empty once the process is gone."""
    with suppress(FileNotFoundError, ProcessLookupError):
        return set(map(int, os.listdir(f"/proc/{pid}/task")))  # noqa: PTH208
    return set()


def process_of(tid: int) -> int | None:
    with suppress(OSError):
        return int(Path(f"/proc/{tid}/status").read_bytes().rpartition(b"\nTgid:")[2].split()[0])
    return None


def thread_name(pid: int, tid: int) -> str | None:
    with suppress(OSError):
        return Path(f"/proc/{pid}/task/{tid}/comm").read_text(errors="replace").removesuffix("\n")
    return None


@contextmanager
def more_descriptors() -> Iterator[None]:
    """Raise the soft limit to the hard one. Start a command first, so that it keeps its own."""
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    with suppress(OSError, ValueError):
        resource.setrlimit(resource.RLIMIT_NOFILE, (hard, hard))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_NOFILE, (soft, hard))


def open_on_threads(pid: int, open_on: Callable[[set[int]], Opened]) -> tuple[Opened, int]:
    """Also returns how many threads may have been missed.

    A thread born meanwhile may or may not have inherited the events, so it can be neither opened
    nor left out. Either it soon ends, or all is opened again.
    """
    attempt = 0
    while True:
        attempt += 1
        tids = thread_ids(pid)
        opened = open_on(tids)
        doubtful = thread_ids(pid) - tids
        deadline = time.monotonic() + attempt * _PATIENCE_SECONDS
        while doubtful and time.monotonic() < deadline:
            time.sleep(_PATIENCE_SECONDS / 10)
            doubtful &= thread_ids(pid)
        if not doubtful or attempt == _ATTEMPTS:
            return opened, len(doubtful)
        opened.close()
