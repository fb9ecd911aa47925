"""The vendors' own event names, through libpfm4 where it is installed."""

import errno
import re

from hwcount.kernel._native import ffi, lib


def _encode(name: str) -> tuple[int, list[int]]:
    code = ffi.new("uint64_t[4]")
    return lib.hwc_libpfm_encode(name.encode(errors="replace"), code), list(code)


def installed() -> bool:
    return _encode("")[0] != -errno.ELIBACC


def encode(name: str) -> list[int] | None:
    """type, config, config1 and config2."""
    # It would read only as far as a comma, and the vendors write a dot where it wants a colon.
    if not re.fullmatch(r"[\w.:=-]+", name):
        return None
    for spelling in (name, name.replace(".", ":", 1).replace(".", "_")):
        result, code = _encode(spelling)
        if result == 0:
            return code
    return None
