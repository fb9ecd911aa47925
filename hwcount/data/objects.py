"""The data objects of a run, and where in memory they lay."""

from dataclasses import dataclass
from typing import Literal, TypeAlias

from hwcount._util.columns import Column, Table
from hwcount.data.access_paths import AccessPath
from hwcount.data.code import Frame

Storage: TypeAlias = Literal["global", "heap", "stack", "mapping", "unknown"]


@dataclass(frozen=True)
class DataObject:
    """A variable, the blocks of one allocation site, or a region with many unnamed things in it."""

    storage: Storage
    name: str | None
    is_unnamed_area: bool
    site: Frame | None = None
    access_path: AccessPath | None = None  # from the start of each of its blocks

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
        return f"{self.access_path.name} from {site}" if self.access_path else f"heap from {site}"


@dataclass(frozen=True)
class Blocks(Table):
    """The stretches of addresses that objects occupy."""

    object: Column
    address: Column
    size: Column
    memory: Column  # one for each process's private memory, and one for each shared file
    position: Column  # of its first byte in that memory
    allocation: Column  # the chain of calls that allocated it, or 0
