"""Resource limits, and running into them."""

import errno
import resource
from collections.abc import Iterator
from contextlib import contextmanager

from hwcount.errors import Error, SourceUnavailable

_REMEDIES = {
    errno.EMFILE: "; raise `ulimit -n`",
    errno.EFBIG: "; raise `ulimit -f`",
    errno.ENFILE: "",
    errno.ENOMEM: "",
    errno.ENOSPC: "",
}
# A shared file may take one part in this many of the address space. The rest is the program's.
_PART_OF_ADDRESS_SPACE = 4


@contextmanager
def explain_shortages() -> Iterator[None]:
    """Turns a shortage of descriptors, memory or disk into an Error. It goes round a whole
    measurement, since almost any call can be the one that finds none left."""
    try:
        yield
    except OSError as error:
        if error.errno not in _REMEDIES:
            raise
        raise Error(f"cannot go on: {error.strerror}{_REMEDIES[error.errno]}") from error


def allowed_bytes(wanted: int, minimum: int, needed_by: str) -> int:
    """Returns the size, up to `wanted`, that the limits allow for a file which the program maps."""
    limits = ((resource.RLIMIT_FSIZE, "-f", 1), (resource.RLIMIT_AS, "-v", _PART_OF_ADDRESS_SPACE))
    size = wanted
    for limit, flag, part in limits:
        soft, _ = resource.getrlimit(limit)
        if soft != resource.RLIM_INFINITY:
            size = min(size, soft // part)
        if size < minimum:
            raise SourceUnavailable(f"{needed_by} needs a higher `ulimit {flag}`")
    return size
