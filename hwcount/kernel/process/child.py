"""A command that is forked now and executed later."""

import os
import signal
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any

from hwcount.kernel._native import ffi, lib
from hwcount.kernel.calls import checked

_user_ignores_sigchld = False


def reclaim_sigchld() -> None:
    """Stops ignoring SIGCHLD, since until then no command's status can be had. Commands still
    start with it ignored."""
    global _user_ignores_sigchld
    if signal.getsignal(signal.SIGCHLD) == signal.SIG_IGN:
        signal.signal(signal.SIGCHLD, signal.SIG_DFL)
        _user_ignores_sigchld = True


def restore_signals() -> None:
    """Gives this process back the dispositions that it started with. Call it just before exec."""
    for ignored_by_python in (signal.SIGPIPE, signal.SIGXFSZ):
        signal.signal(ignored_by_python, signal.SIG_DFL)
    if _user_ignores_sigchld:
        signal.signal(signal.SIGCHLD, signal.SIG_IGN)


@contextmanager
def fixed_addresses() -> Iterator[bool]:
    """Commands that this thread starts meanwhile get no random addresses. It yields False if that
    is forbidden, as it is in Docker by default."""
    were_fixed = lib.hwc_fix_addresses(True)
    try:
        yield were_fixed >= 0
    finally:
        if were_fixed == 0:
            lib.hwc_fix_addresses(False)


def _c_string(text: str) -> Any:
    return ffi.new("char[]", os.fsencode(text))


class PausedChild:
    def __init__(
        self,
        path: str,
        argv: Sequence[str],
        environment: Mapping[str, str],
        streams: Sequence[int] = (),
    ) -> None:
        arguments = [_c_string(word) for word in argv]
        variables = [_c_string(f"{name}={value}") for name, value in environment.items()]
        self._child = ffi.new("struct hwc_child *")
        checked(
            lib.hwc_child_start(
                self._child,
                os.fsencode(path),
                [*arguments, ffi.NULL],
                [*variables, ffi.NULL],
                list(streams) or ffi.NULL,
                _user_ignores_sigchld,
            )
        )
        self.pid: int = self._child.pid

    def release(self) -> None:
        """Lets it call exec, and raises the OSError with which that fails."""
        checked(lib.hwc_child_release(self._child))

    def close(self) -> None:
        """If it was never released, it now exits without running the command."""
        if self._child.channel >= 0:
            os.close(self._child.channel)
            self._child.channel = -1
