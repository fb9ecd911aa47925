"""Keeping the descriptors of events out of the program's way."""

import fcntl
import os
import resource
import threading
from contextlib import suppress

_MIN_MOVED_DESCRIPTOR = 64  # a lower one may stay where it is
# Nothing is moved above a limit this high, since the kernel's table reaches to the highest in use.
_AMPLE_LIMIT = 1 << 16
_changing_limit = threading.Lock()


def _renew_lock() -> None:
    global _changing_limit
    _changing_limit = threading.Lock()


os.register_at_fork(after_in_child=_renew_lock)


def moved_above_limit(descriptor: int) -> int:
    """Moves the descriptor above the soft limit if there is room, and returns its number.

    An event for each thread and CPU soon fills the soft limit. One above that limit stays usable,
    so the program keeps both its limit and all the room under it.
    """
    if descriptor < _MIN_MOVED_DESCRIPTOR:
        return descriptor
    with _changing_limit, suppress(OSError, ValueError):
        soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
        if soft < min(hard, _AMPLE_LIMIT):
            resource.setrlimit(resource.RLIMIT_NOFILE, (hard, hard))
            try:
                moved = fcntl.fcntl(descriptor, fcntl.F_DUPFD_CLOEXEC, soft)
            finally:
                resource.setrlimit(resource.RLIMIT_NOFILE, (soft, hard))
            os.close(descriptor)
            return moved
    return descriptor
