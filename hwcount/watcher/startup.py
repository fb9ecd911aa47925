"""Watching a command's interpreter from its start, and reporting to hwcount at its exit."""

from __future__ import annotations

import atexit
import os

from .numba_code import numba_symbols
from .watching import Watcher

NO_THREAD_FILE = "no_thread"
REPORT_SUFFIX = ".report"


def _write(path: str, text: str) -> None:
    try:
        with open(path, "wb") as file:
            file.write(text.encode())
    except OSError:  # the program must not hear of it. hwcount notes that the report is missing.
        return


def watch_until_exit(folder: str) -> None:
    pid = os.getpid()
    path = os.path.join(folder, f"{pid}{REPORT_SUFFIX}")
    watcher = Watcher(finds_arrays=True)

    def report() -> None:
        if os.getpid() == pid:
            watcher.stop()
            _write(path, ascii({**watcher.report(), "numba": numba_symbols()}))

    _write(path, "")  # which says that it started
    atexit.register(report)
    if not os.path.exists(os.path.join(folder, NO_THREAD_FILE)):
        watcher.start()
