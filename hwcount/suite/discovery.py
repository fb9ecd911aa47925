"""Finding the user's tests."""

import os
from collections.abc import Iterator, Sequence
from pathlib import Path

from hwcount.errors import UsageError
from hwcount.suite.compilers import language_of
from hwcount.suite.helpers import is_helper

_IGNORED_PREFIXES = (".", "CMakeFiles")


def _is_test(path: Path) -> bool:
    return path.is_file() and bool(language_of(path) or os.access(path, os.X_OK))


def _is_compiled_program(path: Path) -> bool:
    with path.open("rb") as file:
        return file.read(4) == b"\x7fELF" and not {".so", ".o"} & {*path.suffixes}


def _tests_in_folder(folder: Path) -> Iterator[Path]:
    """Yields sources, and the programs that were not built from a source beside them.

    A script in a folder is left out, being more likely to build or clean than to test.
    """
    paths = sorted(path for path in folder.iterdir() if not path.name.startswith(_IGNORED_PREFIXES))
    source_stems = {path.stem for path in paths if language_of(path)}
    for path in paths:
        if path.is_dir() and not path.is_symlink():
            yield from _tests_in_folder(path)
        elif not _is_test(path):
            continue
        elif language_of(path) or (path.stem not in source_stems and _is_compiled_program(path)):
            yield path


def _tests_at(path: Path) -> list[Path]:
    path.stat()  # raises if it is not there
    if not path.is_dir():
        if not _is_test(path):
            raise UsageError(f"{path} is not an executable, nor a C, C++ or Fortran source")
        return [path]
    tests = list(_tests_in_folder(path))
    if not tests:
        raise UsageError(f"{path} holds no executables, nor C, C++ or Fortran sources")
    return tests


def find_tests(paths: Sequence[Path]) -> tuple[list[Path], list[Path]]:
    """Returns the tests, and the sources that were taken for their helpers."""
    by_absolute_path: dict[Path, Path] = {}
    try:
        for path in paths:
            by_absolute_path |= {test.absolute(): test for test in _tests_at(path)}
        helpers = [path for path in by_absolute_path.values() if is_helper(path)]
    except OSError as error:
        raise UsageError(f"cannot read {error.filename}: {error.strerror}") from error
    tests = [path for path in by_absolute_path.values() if path not in helpers]
    if paths and not tests:
        raise UsageError(f"{helpers[0]} has no main program, and there is no other test")
    return tests, helpers
