"""Saving a run as early as can be, without losing it if that fails."""

import os
from collections.abc import Callable
from pathlib import Path
from typing import TypeVar

from hwcount._util.outputs import check_writable, is_stream
from hwcount.errors import OutputError

Result = TypeVar("Result")


class Saver:
    """Make this before the run, so that a path that cannot be written prevents the run."""

    def __init__(self, output: str | os.PathLike[str] | None) -> None:
        self._path = None if output is None else Path(output)
        self._failure: OutputError | None = None
        if self._path:
            check_writable(self._path)

    def save(self, write: Callable[[Path], None], final: bool = True) -> None:
        # A pipe cannot be written twice, so it gets only the final version.
        if self._path and (final or not is_stream(self._path)):
            try:
                write(self._path)
                self._failure = None
            except OutputError as error:
                self._failure = error

    def checked(self, result: Result) -> Result:
        """Returns the result, or raises the last failure with the result in it."""
        if self._failure:
            self._failure.result = result
            raise self._failure
        return result
