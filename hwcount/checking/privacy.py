"""Keeping names of people and machines out of a report that is meant to be published."""

import getpass
import os
import re
from contextlib import suppress
from pathlib import Path
from typing import Any

# Only these hold text that hwcount did not write itself.
_FREE_TEXT_KEYS = ("reason", "notes", "detail", "kernel", "faults")
# These name nobody, and are words of hwcount's own messages.
_IMPERSONAL = {"", "root", "user", "localhost"}
# The folders of an absolute path, unless it is one of the kernel's.
_FOLDERS = re.compile(r"(?<![\w/.])/(?!(?:sys|proc|dev)/)(?:[^\s/:,;'\"`()]+/)+")
_ALPHANUMERIC = r"[^\W_]"


def _personal_names() -> list[str]:
    host = os.uname().nodename
    names = {host, host.partition(".")[0]}
    with suppress(OSError, KeyError):
        names.add(getpass.getuser())
    return sorted(names - _IMPERSONAL, key=len, reverse=True)


def _anonymise_text(text: str) -> str:
    with suppress(RuntimeError):
        home = str(Path.home())
        if home != "/":
            text = re.sub(rf"{re.escape(home)}(?![\w-])", "/home", text)
    text = _FOLDERS.sub(".../", text)
    for name in _personal_names():
        text = re.sub(rf"(?<!{_ALPHANUMERIC}){re.escape(name)}(?!{_ALPHANUMERIC})", "...", text)
    return text


def anonymised(value: Any, key: str = "") -> Any:
    """Returns the document with folders and the host's and user's names out of its free text."""
    if isinstance(value, dict):
        return {name: anonymised(item, name) for name, item in value.items()}
    if isinstance(value, list):
        return [anonymised(item, key) for item in value]
    if isinstance(value, str) and key in _FREE_TEXT_KEYS:
        return _anonymise_text(value)
    return value
