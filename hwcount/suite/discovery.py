"""Finding the user's tests."""

import os
from collections.abc import Iterator, Sequence
from pathlib import Path

from hwcount.errors import UsageError
from hwcount.suite.compilers import language_of


def _is_test(path: Path) -> bool:
    return path.is_file() and bool(language_of(path) or os.access(path, os.X_OK))


def _looks_runnable(path: Path) -> bool:
    """On some file systems every file is executable."""
    with path.open("rb") as file:
        return file.read(4).startswith((b"\x7fELF", b"#!")) and not {".so", ".o"} & {*path.suffixes}


def _within(folder: Path) -> Iterator[Path]:
    for path in sorted(path for path in folder.iterdir() if not path.name.startswith(".")):
        if path.is_dir() and not path.is_symlink():
            yield from _within(path)
        elif _is_test(path) and (language_of(path) or _looks_runnable(path)):
            yield path


def _tests_at(path: Path) -> list[Path]:
    path.stat()
    if not path.is_dir() and not _is_test(path):
        raise UsageError(f"{path} is not an executable, nor a C, C++ or Fortran source")
    if not (found := list(_within(path)) if path.is_dir() else [path]):
        raise UsageError(f"{path} holds no executables, nor C, C++ or Fortran sources")
    return found


def find_tests(paths: Sequence[Path]) -> list[Path]:
    try:
        tests = [test for path in paths for test in _tests_at(path)]
    except OSError as error:
        raise UsageError(f"cannot read {error.filename}: {error.strerror}") from error
    return list({test.absolute(): test for test in tests}.values())
