"""The instructions of a run, with their functions and source lines."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple, TypeAlias

SpinPart: TypeAlias = Literal["loop", "pause"]
LAST_LINE = (1 << 31) - 1


class Frame(NamedTuple):
    function: str  # or module+offset
    file: str | None
    line: int | None
    library: bool  # part of a language's runtime or of the system's headers

    @property
    def label(self) -> str:
        return f"{self.file}:{self.line}" if self.line else self.function


@dataclass(frozen=True)
class InstructionInfo:
    ip: int
    module: str | None
    offset: int  # its address in the module's file
    function_id: int  # equal for the instructions of one compiled function
    frames: list[Frame]  # innermost first; more than one where code was inlined
    openmp: bool  # in the body of a parallel region, or in the runtime that calls it
    spin: SpinPart | None = None  # its part in a loop that only waits
    callee: str | None = None  # the runtime's function, if this is a call to one that was seen


class Disassembled(NamedTuple):
    offset: int  # its address in the module's file
    size: int
    text: str
    file: str | None
    line: int | None


@dataclass(frozen=True)
class SourceFile:
    lines: dict[int, str]
    newer_than_binary: bool


def users_frame(frames: Sequence[Frame]) -> int:
    """Returns the index of the innermost frame that is the programmer's own, or 0 if none is.

    One with a line comes before one without.
    """
    if len(frames) == 1:
        return 0
    own = [index for index, frame in enumerate(frames) if not frame.library]
    return min(own, key=lambda index: frames[index].line is None, default=0)
