"""Files that appear whole or not at all, and never in the place of another kind of file."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

from hwcount._util.drafts import draft_of, sweep
from hwcount._util.file_kinds import START_BYTES, Kind, kind_by_signature, kinds_of, start_of
from hwcount.errors import OutputError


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


def is_stream(path: Path) -> bool:
    """A pipe or a device is written to, never replaced."""
    return path.exists() and (not path.is_file() or path.parent in map(Path, ("/dev", "/dev/fd")))


def kinds_replaced(path: Path) -> list[Kind] | None:
    """What the file that `replacing` would replace may be, or None if nothing would be lost."""
    with _explained(path):
        if not path.exists() or is_stream(path) or path.stat().st_size == 0:
            return None
        return kinds_of(path)


def may_be_input(path: Path) -> bool:
    """A name such as a.json is all that makes it a report, or nothing shows its kind at all."""
    kinds = kinds_replaced(path)
    return (
        kinds is not None and set(kinds) <= {Kind.REPORT} and not kind_by_signature(start_of(path))
    )


def kind_at_risk(path: Path, written: Kind) -> Kind | None:
    """What forbids writing to `path`. A report can be made again, so anything may replace one."""
    others = (kind for kind in kinds_replaced(path) or () if kind not in (written, Kind.REPORT))
    return next(others, None)


def check_writable(path: Path) -> None:
    """Fail now, and leave no trace, if `path` cannot be written."""
    with _explained(path):
        if not is_stream(path):
            with draft_of(path.resolve()):
                pass


@contextmanager
def replacing(path: Path) -> Iterator[BinaryIO]:
    with _explained(path):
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
