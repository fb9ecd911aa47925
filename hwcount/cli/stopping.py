"""Saying what became of a run when a signal stops hwcount itself."""

import shlex
import signal
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from hwcount._util.plain_text import harmless

_ENDING_SIGNALS = (signal.SIGTERM, signal.SIGHUP, signal.SIGQUIT)


class Stopped(KeyboardInterrupt):
    def __init__(self, number: int) -> None:
        self.number = number


def signal_behind(interrupt: KeyboardInterrupt) -> int:
    return interrupt.number if isinstance(interrupt, Stopped) else signal.SIGINT


def _stop(number: int, _: object) -> None:
    raise Stopped(number)


def _version_of(path: Path | None) -> tuple[int, int] | None:
    with suppress(OSError):
        return (path.stat().st_ino, path.stat().st_mtime_ns) if path else None
    return None


@contextmanager
def stop_explained(output: Path | None) -> Iterator[None]:
    """Says whether the run was saved to `output`, if a signal stops hwcount in the block."""
    before = _version_of(output)
    numbers = []
    if threading.current_thread() is threading.main_thread():
        numbers = [n for n in _ENDING_SIGNALS if signal.getsignal(n) == signal.SIG_DFL]
    for number in numbers:
        signal.signal(number, _stop)
    try:
        yield
    except KeyboardInterrupt as interrupt:
        if not output:
            outcome = "Nothing was saved; with -o FILE a run outlives that."
        elif _version_of(output) == before:
            outcome = "Nothing was saved."
        else:
            outcome = f"The run is saved. To see it: hwcount report {shlex.quote(str(output))}"
        name = signal.Signals(signal_behind(interrupt)).name
        with suppress(OSError):
            print(f"hwcount: stopped by {name}. {harmless(outcome)}", file=sys.stderr)
        raise
    finally:
        for number in numbers:
            signal.signal(number, signal.SIG_DFL)
