"""A file that is being written, and that a killed writer does not leave behind.

It has no name until it is whole. Where it must have one, its writer holds a lock on it, and a
draft without a lock is swept away.
"""

import fcntl
import os
import secrets
import shutil
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

_PATTERN = ".hwcount-*.tmp"
_ABANDONED_AFTER_SECONDS = 24 * 3600


def _host_mark() -> str:
    return f"@{os.uname().nodename.replace('/', '-')}.tmp"


def _new_name(folder: Path) -> Path:
    return folder / f".hwcount-{secrets.token_hex(8)}{_host_mark()}"


def _prepare(file: BinaryIO, target: Path) -> None:
    with suppress(FileNotFoundError):
        os.fchmod(file.fileno(), target.stat().st_mode)
    with suppress(OSError):  # where there are no locks, nothing is swept either
        fcntl.flock(file, fcntl.LOCK_EX)


def sweep(folder: Path) -> None:
    """Removes the drafts of dead writers."""
    for path in folder.glob(_PATTERN):
        with suppress(OSError), ExitStack() as cleanup:
            descriptor = os.open(path, os.O_RDWR | os.O_NOFOLLOW | os.O_NONBLOCK)
            cleanup.callback(os.close, descriptor)
            age = time.time() - os.fstat(descriptor).st_mtime
            # A network file system may not show the locks of other hosts.
            if path.name.endswith(_host_mark()) or age > _ABANDONED_AFTER_SECONDS:
                fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
                path.unlink()


class Draft:
    def __init__(self, file: BinaryIO, name: Path | None) -> None:
        self.file, self._name = file, name

    def _link(self, name: Path) -> None:
        # Given a directory descriptor, even one that goes unused, Python calls linkat.
        descriptor = self.file.fileno()
        os.link(f"/proc/self/fd/{descriptor}", name, src_dir_fd=descriptor, follow_symlinks=True)

    def _link_over(self, target: Path) -> None:
        try:
            self._link(target)
        except FileExistsError:
            # Linux cannot link over a file, so the draft has a name between these two calls.
            name = _new_name(target.parent)
            self._link(name)
            try:
                name.replace(target)
            finally:
                name.unlink(missing_ok=True)

    def publish(self, target: Path) -> None:
        self.file.flush()
        os.fsync(self.file.fileno())
        if self._name:
            self._name.replace(target)
            return
        try:
            self._link_over(target)
        except OSError:  # /proc is not mounted, or links are not allowed
            with _named_draft(target) as copy:
                self.file.seek(0)
                shutil.copyfileobj(self.file, copy.file)
                copy.publish(target)


@contextmanager
def _named_draft(target: Path) -> Iterator[Draft]:
    while True:
        name = _new_name(target.parent)
        with name.open("x+b") as file:
            try:
                _prepare(file, target)
                if name.exists():  # or another process swept it before it was locked
                    yield Draft(file, name)
                    return
            finally:
                name.unlink(missing_ok=True)


@contextmanager
def draft_of(target: Path) -> Iterator[Draft]:
    """Yields a draft with the target's permissions, which vanishes unless it is published."""
    descriptor = None
    with suppress(OSError):  # NFS, among others, has no files without names
        descriptor = os.open(target.parent, os.O_TMPFILE | os.O_RDWR, 0o666)
    if descriptor is None:
        with _named_draft(target) as draft:
            yield draft
    else:
        with os.fdopen(descriptor, "r+b") as file:
            _prepare(file, target)
            yield Draft(file, None)
