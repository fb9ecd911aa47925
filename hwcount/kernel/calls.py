"""Turning what the C core returns into Python's terms."""

import os
from typing import Any

from hwcount.kernel._native import ffi


def checked(result: int) -> int:
    """Returns the result of a call, or raises OSError if it is a negative errno."""
    if result < 0:
        raise OSError(-result, os.strerror(-result))
    return result


def text_of(c_string: Any) -> str:
    return os.fsdecode(ffi.string(c_string))
