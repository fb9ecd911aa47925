"""The vendors' own event names, through libpfm4 where it is installed."""

import errno
import re

from hwcount.kernel._native import ffi, lib


def _encode(name: str) -> tuple[int, list[int]]:
    """Returns 0 or a negative errno, and the event's code."""
    code = ffi.new("uint64_t[4]")
    return lib.hwc_libpfm_encode(name.encode(errors="replace"), code), list(code)


def installed() -> bool:
    return _encode("")[0] != -errno.ELIBACC


def encode(name: str) -> list[int] | None:
    """Returns the event's type, config, config1 and config2, or None if libpfm4 lacks it."""
    if not re.fullmatch(r"[\w.:=-]+", name):  # libpfm4 would read only as far as a comma
        return None
    # The vendors write a dot where it wants a colon.
    with_colon = name.replace(".", ":", 1).replace(".", "_")
    for spelling in (name, with_colon):
        result, code = _encode(spelling)
        if result == 0:
            return code
    return None
