"""The C core's way of failing, as Python's."""

import os


def checked(result: int) -> int:
    if result < 0:
        raise OSError(-result, os.strerror(-result))
    return result
