"""Keeping the descriptors of events out of the program's way."""

import fcntl
import os
import resource
import threading
from contextlib import suppress

_FEW = 64  # below this number a descriptor may stay where it is
_AMPLE_LIMIT = 1 << 16  # the kernel's table reaches to the highest one in use
_changing_limit = threading.Lock()


def _renew_lock() -> None:
    global _changing_limit
    _changing_limit = threading.Lock()


os.register_at_fork(after_in_child=_renew_lock)


def moved_above_limit(descriptor: int) -> int:
    """Returns its new number, which is the old one if the hard limit leaves no room.

    An event for each thread and CPU soon fills the soft limit. One above that limit stays usable,
    so the program keeps both its limit and all the room under it.
    """
    if descriptor < _FEW:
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
