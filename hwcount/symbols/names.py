"""What the names of a run look like. These pass unchanged into the recording."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple, TypeAlias

from hwcount.columns import Column, Table
from hwcount.symbols.routes import Route

Storage: TypeAlias = Literal["global", "heap", "stack", "mapping", "unknown"]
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
class Code:
    """One instruction."""

    ip: int
    module: str | None
    offset: int  # its address in the module's file
    routine: int  # equal for the instructions of one compiled function
    frames: list[Frame]  # innermost first; more than one where code was inlined
    openmp: bool  # in the body of a parallel region, or in the runtime that calls it


class Disassembled(NamedTuple):
    offset: int  # as Code's
    size: int
    text: str
    file: str | None
    line: int | None


@dataclass(frozen=True)
class DataObject:
    """A variable, the blocks of one allocation site, or a region with many unnamed things in it."""

    storage: Storage
    name: str | None
    is_region: bool
    site: Frame | None = None
    route: Route | None = None  # from the start of each of its blocks

    @property
    def label(self) -> str:
        if self.site:
            return self.site.label
        return self.name or f"{'anonymous' if self.storage == 'mapping' else self.storage} memory"

    @property
    def title(self) -> str:
        """For a heap block: its variable, if that is known, and a short form of its site."""
        if not self.site:
            return self.label
        site = self.label.rpartition("/")[2]
        return f"{self.route.name} from {site}" if self.route else f"heap from {site}"


@dataclass(frozen=True)
class Blocks(Table):
    """The stretches of addresses that objects occupy."""

    object: Column
    address: Column
    size: Column
    memory: Column  # one for each process's private memory, and one for each shared file
    position: Column  # of its first byte in that memory
    allocation: Column  # the chain of calls that allocated it, or 0


@dataclass(frozen=True)
class SourceFile:
    lines: dict[int, str]
    newer_than_binary: bool


def users_frame(frames: Sequence[Frame]) -> int:
    """Which of these frames, innermost first, is the programmer's own."""
    ranks = [(frame.library, frame.line is None) for frame in frames]
    return ranks.index(min(ranks)) if not min(ranks)[0] else 0
