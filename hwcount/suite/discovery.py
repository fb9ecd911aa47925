"""Finding the user's tests."""

import os
from collections.abc import Iterator, Sequence
from pathlib import Path

from hwcount.errors import UsageError
from hwcount.suite.compilers import language_of
from hwcount.suite.helpers import is_helper


def _is_test(path: Path) -> bool:
    return path.is_file() and bool(language_of(path) or os.access(path, os.X_OK))


def _is_program(path: Path) -> bool:
    """A script in a folder is more likely to build or clean than to test."""
    with path.open("rb") as file:
        return file.read(4) == b"\x7fELF" and not {".so", ".o"} & {*path.suffixes}


def _within(folder: Path) -> Iterator[Path]:
    paths = sorted(p for p in folder.iterdir() if not p.name.startswith((".", "CMakeFiles")))
    sources = {path.stem for path in paths if language_of(path)}
    for path in paths:
        if path.is_dir() and not path.is_symlink():
            yield from _within(path)
        elif _is_test(path) and (
            language_of(path) or (path.stem not in sources and _is_program(path))
        ):
            yield path


def _tests_at(path: Path) -> list[Path]:
    path.stat()
    if not path.is_dir() and not _is_test(path):
        raise UsageError(f"{path} is not an executable, nor a C, C++ or Fortran source")
    if not (found := list(_within(path)) if path.is_dir() else [path]):
        raise UsageError(f"{path} holds no executables, nor C, C++ or Fortran sources")
    return found


def find_tests(paths: Sequence[Path]) -> tuple[list[Path], list[Path]]:
    """The tests, and the sources that were taken for their helpers."""
    try:
        found = {test.absolute(): test for path in paths for test in _tests_at(path)}.values()
        helpers = list(filter(is_helper, found))
    except OSError as error:
        raise UsageError(f"cannot read {error.filename}: {error.strerror}") from error
    if paths and len(helpers) == len(found):
        raise UsageError(f"{helpers[0]} has no main program, and there is no other test")
    return [test for test in found if test not in helpers], helpers
