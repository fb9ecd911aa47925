"""Keeping names of people and machines out of a report that is meant to be published."""

import getpass
import os
import re
from contextlib import suppress
from pathlib import Path
from typing import Any

# Only these hold text that hwcount did not write itself.
_FREE_TEXT = ("reason", "notes", "detail", "kernel")
# These name nobody, and are words of hwcount's own messages.
_IMPERSONAL = {"", "root", "user", "localhost"}
_PATH = re.compile(r"(?<![\w/.])/(?!(?:sys|proc|dev)/)(?:[^\s/:,;'\"`()]+/)+")


def _personal_names() -> list[str]:
    host = os.uname().nodename
    names = {host, host.partition(".")[0]}
    with suppress(OSError, KeyError):
        names.add(getpass.getuser())
    return sorted(names - _IMPERSONAL, key=len, reverse=True)


def _anonymous(text: str) -> str:
    with suppress(RuntimeError):
        if (home := str(Path.home())) != "/":
            text = re.sub(rf"{re.escape(home)}(?![\w-])", "/home", text)
    text = _PATH.sub(".../", text)
    for name in _personal_names():
        text = re.sub(rf"(?<![^\W_]){re.escape(name)}(?![^\W_])", "...", text)
    return text


def anonymised(value: Any, key: str = "") -> Any:
    """Folders, the host's name and the user's name are taken out of a document's free text."""
    if isinstance(value, dict):
        return {name: anonymised(item, name) for name, item in value.items()}
    if isinstance(value, list):
        return [anonymised(item, key) for item in value]
    return _anonymous(value) if isinstance(value, str) and key in _FREE_TEXT else value
