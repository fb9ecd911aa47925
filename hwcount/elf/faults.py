"""A fault, which is a bug in hwcount's reading or naming, costs some names and gets a note."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager

from hwcount._util.faults import is_strict, summarize_fault
from hwcount._util.log import logger


class _Faults(threading.local):
    """Binaries are read from a run's capture until its recording, all in one thread."""

    def __init__(self) -> None:
        self.unreported: list[str] = []


_faults = _Faults()


@contextmanager
def containing_faults(task: str) -> Iterator[None]:
    """Goes on after the block if it fails, unless HWCOUNT_STRICT is set, as it is in tests."""
    try:
        yield
    except Exception as error:
        if is_strict():
            raise
        # One bug may strike at each of a million addresses.
        if (summary := summarize_fault(error)) not in _faults.unreported:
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
