"""A fault, which is a bug in hwcount's reading or naming, costs some names and gets a note."""

import os
import threading
import traceback
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import PurePath

from hwcount._util.log import logger


class _Faults(threading.local):
    """Binaries are read from a run's capture until its recording, all in one thread."""

    def __init__(self) -> None:
        self.unreported: list[str] = []


_faults = _Faults()


def _summary(error: Exception) -> str:
    frame, line = list(traceback.walk_tb(error.__traceback__))[-1]
    return f"{type(error).__name__} at {PurePath(frame.f_code.co_filename).name}:{line}"


@contextmanager
def containing_faults(task: str) -> Iterator[None]:
    """Goes on after the block if it fails, unless HWCOUNT_STRICT is set, as it is in tests."""
    try:
        yield
    except Exception as error:
        if os.environ.get("HWCOUNT_STRICT"):
            raise
        # One bug may strike at each of a million addresses.
        if (summary := _summary(error)) not in _faults.unreported:
            _faults.unreported.append(summary)
            logger.exception("A fault in hwcount itself stopped it %s.", task)


def take_fault_notes() -> list[str]:
    """Returns a note on any faults in this thread since the last call."""
    unreported, _faults.unreported = _faults.unreported, []
    if not unreported:
        return []
    errors = ", ".join(unreported)
    return [
        f"Some names may be missing through hwcount's own fault ({errors}), not your program's. "
        "Run again with HWCOUNT_LOG=debug for the traceback, and please report it."
    ]
