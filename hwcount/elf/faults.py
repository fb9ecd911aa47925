"""A bug of hwcount's own in reading or naming costs some names, and hwcount owns up to it."""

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
        self.untold: list[str] = []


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
        if (summary := _summary(error)) not in _faults.untold:
            _faults.untold.append(summary)
            logger.exception("A fault in hwcount itself stopped it %s.", task)


def take_fault_notes() -> list[str]:
    """For this thread's faults since the last call."""
    untold, _faults.untold = _faults.untold, []
    if not untold:
        return []
    return [
        f"Some names may be missing through hwcount's own fault ({', '.join(untold)}), not your "
        "program's. Run again with HWCOUNT_LOG=debug for the traceback, and please report it."
    ]
