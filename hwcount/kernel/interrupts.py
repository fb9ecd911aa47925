"""Outliving Ctrl-C, so that what was measured is still reported."""

import os
import signal
import threading
import time
from contextlib import suppress
from pathlib import Path
from typing import Any, Self

_SIGNALS = (signal.SIGINT, signal.SIGQUIT, signal.SIGTERM, signal.SIGHUP)
_FROM_KEYBOARD = (signal.SIGINT, signal.SIGQUIT)
# A signal sent to the whole process group has reached the command too. Give it time to act.
_GRACE_SECONDS = 0.25


def _in_foreground() -> bool:
    with suppress(OSError), Path("/dev/tty").open("rb", buffering=0) as terminal:
        return os.tcgetpgrp(terminal.fileno()) == os.getpgrp()
    return False


class Interrupts:
    def __init__(self) -> None:
        self.received: list[tuple[int, float]] = []
        self._passed_on = 0
        self._before: dict[int, Any] = {}

    def __enter__(self) -> Self:
        if threading.current_thread() is threading.main_thread():
            for number in _SIGNALS:
                if signal.getsignal(number) not in (signal.SIG_IGN, None):
                    self._before[number] = signal.signal(number, self._note)
        return self

    def __exit__(self, *_: object) -> None:
        for number, handler in self._before.items():
            signal.signal(number, handler)

    def _note(self, number: int, _: object) -> None:
        self.received.append((number, time.monotonic()))

    def to_pass_on(self) -> list[int]:
        """The signals that a command which is still running may not have had."""
        waiting = self.received[self._passed_on :]
        due = [number for number, when in waiting if time.monotonic() - when > _GRACE_SECONDS]
        self._passed_on += len(due)
        return [number for number in due if not (number in _FROM_KEYBOARD and _in_foreground())]
