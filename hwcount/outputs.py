"""Files that appear whole or not at all."""

import os
import secrets
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

from hwcount.errors import OutputError


def _draft_of(target: Path) -> Path:
    return target.with_name(f".hwcount-{secrets.token_hex(8)}.tmp")


@contextmanager
def _explained(path: Path) -> Iterator[None]:
    try:
        if path.is_dir():
            raise OutputError(f"cannot write {path}: it is a directory")
        if path.exists() and not os.access(path, os.W_OK):
            raise OutputError(f"cannot write {path}: it is read-only")
        yield
    except OSError as error:
        no_folder = isinstance(error, FileNotFoundError | NotADirectoryError)
        cause = f"there is no folder {path.parent}" if no_folder else error.strerror
        raise OutputError(f"cannot write {path}: {cause}") from error


def _is_stream(path: Path) -> bool:
    """A pipe or a device is written to, never replaced."""
    return path.exists() and (not path.is_file() or path.parent in map(Path, ("/dev", "/dev/fd")))


def check_writable(path: Path) -> None:
    """Fail now, and leave no trace, if `replacing` would fail later."""
    with _explained(path):
        if not _is_stream(path):
            draft = _draft_of(path.resolve())
            draft.touch(exist_ok=False)
            draft.unlink()


@contextmanager
def replacing(path: Path) -> Iterator[BinaryIO]:
    with _explained(path):
        if _is_stream(path):
            with path.open("ab") as stream:
                yield stream
            return
        target = path.resolve()
        draft = _draft_of(target)
        try:
            with draft.open("xb") as file:
                if target.exists():
                    draft.chmod(target.stat().st_mode)
                yield file
                file.flush()
                os.fsync(file.fileno())
            draft.replace(target)
        finally:
            draft.unlink(missing_ok=True)
