"""Undoing what Python changes for itself as it starts, which a command would inherit."""

import os
from contextlib import suppress
from pathlib import Path

_COERCED_LOCALES = ("C.UTF-8", "C.utf8", "UTF-8")


def restore_locale_variable() -> None:
    """Undoes Python's setting of LC_CTYPE in the C locale (PEP 538), from the kernel's copy."""
    if os.environ.get("LC_CTYPE") not in _COERCED_LOCALES:
        return
    with suppress(OSError):
        variables = Path("/proc/self/environ").read_bytes().split(b"\0")
        first = dict(variable.partition(b"=")[::2] for variable in variables)
        if b"LC_CTYPE" in first:
            os.environb[b"LC_CTYPE"] = first[b"LC_CTYPE"]
        else:
            del os.environ["LC_CTYPE"]
