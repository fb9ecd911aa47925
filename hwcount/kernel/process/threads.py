"""The threads of a live process, and opening something on each of them once."""

import os
import threading
import time
from collections.abc import Callable, Sequence
from concurrent.futures import Future
from contextlib import suppress
from typing import Protocol, TypeVar

from hwcount.kernel.process.procfs import own_id, proc_folder, proc_id

_ATTEMPTS = 6
_PATIENCE_SECONDS = 0.01  # longer at each attempt


class _Closable(Protocol):
    def close(self) -> None: ...


Opened = TypeVar("Opened", bound=_Closable)
Result = TypeVar("Result")


def thread_ids(pid: int) -> set[int]:
    """Returns the ids of the process's threads, of which there are none once it is gone."""
    numbers, tids = [], set()
    with suppress(FileNotFoundError, ProcessLookupError, OverflowError):
        numbers = os.listdir(proc_folder(pid) / "task")  # noqa: PTH208
    for number in numbers:
        with suppress(FileNotFoundError, ProcessLookupError):
            tids.add(own_id(int(number)))
    return tids


def process_of(tid: int) -> int | None:
    with suppress(OSError):
        status = (proc_folder(tid) / "status").read_bytes()
        return own_id(int(status.rpartition(b"\nTgid:")[2].split()[0]))
    return None


def thread_name(pid: int, tid: int) -> str | None:
    with suppress(OSError):
        name = (proc_folder(pid) / f"task/{proc_id(tid)}/comm").read_text(errors="replace")
        return name.removesuffix("\n")
    return None


def thread_names(pid: int) -> dict[int, str]:
    return {tid: name for tid in thread_ids(pid) if (name := thread_name(pid, tid))}


def python_thread_names() -> dict[int, str]:
    """Returns the names of this interpreter's threads, which the kernel may not have been told.

    The public list lacks the threads that have ended.
    """
    threads = list(vars(threading)["_dangling"])
    return {thread.native_id: thread.name for thread in threads if thread.native_id}


def call_in_new_thread(function: Callable[[], Result]) -> Result:
    """Returns what the function returns, or raises what it raises.

    A ThreadPoolExecutor would refuse the work once the main thread has returned.
    """
    outcome: Future[Result] = Future()

    def call() -> None:
        try:
            outcome.set_result(function())
        except BaseException as error:
            outcome.set_exception(error)

    thread = threading.Thread(target=call, name="hwcount")
    thread.start()
    thread.join()
    return outcome.result()


def open_on_threads(
    pid: int, open_on: Callable[[set[int]], Opened], more_pids: Sequence[int] = ()
) -> tuple[Opened, int]:
    """Returns what `open_on` gives for all the threads, and how many it may have missed.

    A thread born meanwhile may or may not have inherited the events, so it can be neither opened
    nor left out. Either it soon ends, or all is opened again.
    """

    def all_threads() -> set[int]:
        return thread_ids(pid).union(*map(thread_ids, more_pids))

    attempt = 0
    while True:
        attempt += 1
        tids = all_threads()
        opened = open_on(tids)
        doubtful = all_threads() - tids
        deadline = time.monotonic() + attempt * _PATIENCE_SECONDS
        while doubtful and time.monotonic() < deadline:
            time.sleep(_PATIENCE_SECONDS / 10)
            doubtful &= all_threads()
        if not doubtful or attempt == _ATTEMPTS:
            return opened, len(doubtful)
        opened.close()
