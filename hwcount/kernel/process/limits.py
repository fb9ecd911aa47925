"""Resource limits, and running into them."""

import errno
import resource
from collections.abc import Iterator
from contextlib import contextmanager

from hwcount.errors import Error, SourceUnavailable

_REMEDIES = {
    errno.EMFILE: "; raise `ulimit -n`",
    errno.EFBIG: "; raise `ulimit -f`",
    **dict.fromkeys((errno.ENFILE, errno.ENOMEM, errno.ENOSPC), ""),
}


@contextmanager
def shortages_explained() -> Iterator[None]:
    """Almost any call can be the one that finds none left."""
    try:
        yield
    except OSError as error:
        if error.errno not in _REMEDIES:
            raise
        raise Error(f"cannot go on: {error.strerror}{_REMEDIES[error.errno]}") from error


def allowed_bytes(wanted: int, fewest: int, user: str) -> int:
    """Such memory is a file, and must leave the program most of its address space."""
    for limit, flag, part in ((resource.RLIMIT_FSIZE, "f", 1), (resource.RLIMIT_AS, "v", 4)):
        if (allowed := resource.getrlimit(limit)[0]) != resource.RLIM_INFINITY:
            wanted = min(wanted, allowed // part)
        if wanted < fewest:
            raise SourceUnavailable(f"{user} needs a higher `ulimit -{flag}`")
    return wanted
