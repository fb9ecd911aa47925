"""A damaged binary costs its own names, never the run.

pyelftools meets bad bytes with whatever error the bytes happen to cause, so an error's class says
nothing. Where it was raised does: inside the parser it is damage, and in hwcount it is a bug. So
code that uses what the parser returns must check it first, and raise `Damaged`.
"""

import traceback
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path
from types import FrameType

from hwcount._util.log import logger
from hwcount.elf.faults import containing_faults
from hwcount.kernel.dwarf_scanner import Malformed

_PARSER = "elftools"
_LOOKUPS = ("__getitem__", "__getattr__")


class Damaged(Exception):
    """A file holds something that no sound one does."""


def _package(frame: FrameType) -> str:
    return str(frame.f_globals.get("__name__")).partition(".")[0]


def is_damage(error: Exception) -> bool:
    """Returns whether a caught error is the file's fault, and not a bug in hwcount."""
    if isinstance(error, Damaged | Malformed):
        return True
    frames = [frame for frame, _ in traceback.walk_tb(error.__traceback__)]
    if isinstance(error, RecursionError):  # it strikes anywhere, so go by who filled the stack
        in_parser = sum(_package(frame) == _PARSER for frame in frames)
        return in_parser > len(frames) / 2
    for frame in reversed(frames):
        if _package(frame) == "hwcount":
            return False
        # A parsed header has all its fields, so asking for a missing one is the caller's mistake.
        if _package(frame) == _PARSER and frame.f_code.co_name not in _LOOKUPS:
            return True
    return False


class DamageLog:
    """Collects what could not be read of one file, for the report to say."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self.causes: set[str] = set()

    def add(self, cause: str) -> None:
        logger.info("Names from %s may be missing: %s.", self._path, cause)
        self.causes.add(cause)

    @contextmanager
    def _reading(self, part: str, noted: bool) -> Iterator[None]:
        with containing_faults(f"reading the {part} of {self._path}"):
            try:
                yield
            except Exception as error:
                if not is_damage(error):
                    raise
                logger.debug("The %s of %s cannot be read.", part, self._path, exc_info=True)
                if noted:
                    self.causes.add(f"its {part} cannot be read")

    def noting(self, part: str) -> AbstractContextManager[None]:
        """Notes any damage that the block meets, and goes on after the block.

        It goes on after a fault of hwcount's own too.
        """
        return self._reading(part, noted=True)

    def ignoring(self, part: str) -> AbstractContextManager[None]:
        """Does as `noting`, but only logs the damage: the loss is too small for the report."""
        return self._reading(part, noted=False)
