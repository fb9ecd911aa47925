"""Files that appear whole or not at all, and never in the place of another kind of file."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

from hwcount._util.drafts import draft_of, sweep
from hwcount._util.file_kinds import START_BYTES, FileKind, kind_by_signature, kinds_of, start_of
from hwcount.errors import OutputError


@contextmanager
def _write_errors_explained(path: Path) -> Iterator[None]:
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


def is_stream(path: Path) -> bool:
    """Returns whether this is a pipe or a device, which is written to and never replaced."""
    return path.exists() and (not path.is_file() or path.parent in map(Path, ("/dev", "/dev/fd")))


def kinds_replaced(path: Path) -> list[FileKind] | None:
    """Returns the kinds that the file at `path` may be, or None if writing would lose nothing."""
    with _write_errors_explained(path):
        if not path.exists() or is_stream(path) or path.stat().st_size == 0:
            return None
        return kinds_of(path)


def may_be_input(path: Path) -> bool:
    """Returns whether only its name, such as a.json, or nothing at all makes the file a report."""
    kinds = kinds_replaced(path)
    if kinds is None:
        return False
    return set(kinds) <= {FileKind.REPORT} and not kind_by_signature(start_of(path))


def kind_at_risk(path: Path, written: FileKind) -> FileKind | None:
    """Returns the kind of file that would be lost by writing to `path`, if any."""
    for kind in kinds_replaced(path) or ():
        # A report can be made again, so anything may replace one.
        if kind not in (written, FileKind.REPORT):
            return kind
    return None


def check_writable(path: Path) -> None:
    """Fails now, and leaves no trace, if `path` cannot be written."""
    with _write_errors_explained(path):
        if not is_stream(path):
            with draft_of(path.resolve()):
                pass


@contextmanager
def replacing(path: Path) -> Iterator[BinaryIO]:
    with _write_errors_explained(path):
        if is_stream(path):
            with path.open("ab") as stream:
                yield stream
            return
        target = path.resolve()
        sweep(target.parent)
        with draft_of(target) as draft:
            yield draft.file
            draft.file.seek(0)
            written = kind_by_signature(draft.file.read(START_BYTES))
            if written and (kind := kind_at_risk(path, written)):
                raise OutputError(
                    f"cannot write {written} over {path}, which seems to be {kind}; "
                    "choose another name, or remove the file first"
                )
            draft.publish(target)
