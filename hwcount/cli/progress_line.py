"""Progress on standard error, once some work has turned out to be long."""

import sys
import time
from contextlib import suppress
from typing import Self

_SECONDS_ON_TERMINAL = 0.2
_SECONDS_IN_LOG = 5.0
_ERASE = "\r\x1b[K"


def _show(text: str) -> None:
    # The terminal may have gone, and the run is still to be saved.
    with suppress(OSError):
        print(text, end="", file=sys.stderr, flush=True)


class ProgressLine:
    def __init__(self) -> None:
        self._terminal = sys.stderr.isatty()
        self._last: float | None = None
        self._activity = ""

    def __call__(self, activity: str, fraction: float | None) -> None:
        now = time.monotonic()
        self._last = self._last or now
        text = f"hwcount: {activity}"
        if fraction is not None:
            text += f" {fraction:.0%}"
        is_due = activity != self._activity or now > self._last + _SECONDS_ON_TERMINAL
        if self._terminal and is_due:
            _show(_ERASE + text)
            self._last, self._activity = now, activity
        elif now > self._last + _SECONDS_IN_LOG:
            _show(f"{text}\n")
            self._last = now

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        if self._activity:
            _show(_ERASE)
