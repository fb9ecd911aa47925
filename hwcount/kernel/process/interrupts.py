"""Outliving Ctrl-C, so that what was measured is still reported."""

import os
import signal
import threading
import time
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple, Self

_SIGNALS = (signal.SIGINT, signal.SIGQUIT, signal.SIGTERM, signal.SIGHUP)
_FROM_KEYBOARD = (signal.SIGINT, signal.SIGQUIT)
# A signal sent to the whole process group has reached the command too. Give it time to act.
_GRACE_SECONDS = 0.25


def _in_foreground() -> bool:
    with suppress(OSError), Path("/dev/tty").open("rb", buffering=0) as terminal:
        return os.tcgetpgrp(terminal.fileno()) == os.getpgrp()
    return False


def _came_from_keyboard(number: int) -> bool:
    """Returns whether the terminal may have sent the signal, and so sent it to the command too."""
    return number in _FROM_KEYBOARD and _in_foreground()


class ReceivedSignal(NamedTuple):
    number: int
    time: float  # on the monotonic clock


class Interrupts:
    """Catches the signals that would end hwcount. Enter it while the target runs.

    With `until_closed`, signals that come after the run wait for `close`, so that the run can be
    saved first.
    """

    def __init__(self, until_closed: bool = False) -> None:
        self.received: list[ReceivedSignal] = []
        self._until_closed = until_closed
        self._run_has_ended = False
        self._passed_on = 0  # how many of those received have been dealt with
        self._postponed: list[int] = []
        self._old_handlers: dict[int, Any] = {}

    def __enter__(self) -> Self:
        if threading.current_thread() is threading.main_thread():
            for number in _SIGNALS:
                if signal.getsignal(number) not in (signal.SIG_IGN, None):
                    self._old_handlers[number] = signal.signal(number, self._handle)
        return self

    def __exit__(self, *_: object) -> None:
        self._run_has_ended = True
        if not self._until_closed:
            self.close()

    def close(self) -> None:
        while self._old_handlers:
            number, handler = self._old_handlers.popitem()
            signal.signal(number, handler)
        postponed, self._postponed = self._postponed, []
        if postponed:
            signal.raise_signal(postponed[0])

    def _handle(self, number: int, _: object) -> None:
        if not self._run_has_ended:
            self.received.append(ReceivedSignal(number, time.monotonic()))
            return
        self._postponed.append(number)
        if self._until_closed:
            with suppress(OSError):
                os.write(2, b"\nhwcount: saving the run before stopping\n")

    def to_pass_on(self) -> list[int]:
        """Returns the signals that a command which is still running may not have had, each once."""
        waiting = self.received[self._passed_on :]
        due = [number for number, when in waiting if time.monotonic() - when > _GRACE_SECONDS]
        self._passed_on += len(due)
        return [number for number in due if not _came_from_keyboard(number)]
