"""The data objects of a run, and where in memory they lay."""

from dataclasses import dataclass
from typing import Literal, TypeAlias

import numpy as np

from hwcount._util.columns import Column, Table
from hwcount.data.access_paths import AccessPath
from hwcount.data.code import Frame
from hwcount.data.types import Declaration

Storage: TypeAlias = Literal["global", "heap", "stack", "mapping", "unknown"]


@dataclass(frozen=True)
class DataObject:
    """This is a variable, the blocks of one allocation site, or an area of unnamed things."""

    storage: Storage
    name: str | None
    is_unnamed_area: bool
    site: Frame | None = None
    access_path: AccessPath | None = None  # from the start of each of its blocks
    declared: Declaration | None = None  # only for a global variable
    alignment: int | None = None  # that its allocator promises, in bytes
    why_no_site: str | None = None  # a note, if the line that allocated it is not known

    @property
    def label(self) -> str:
        if self.site:
            return self.site.label
        if self.name:
            return self.name
        return "anonymous memory" if self.storage == "mapping" else f"{self.storage} memory"

    @property
    def title(self) -> str:
        """Returns the label, or for a heap block its variable and a short form of its site."""
        if not self.site:
            return self.label
        site = self.label.rpartition("/")[2]
        return f"{self.access_path.name} from {site}" if self.access_path else f"heap from {site}"


@dataclass(frozen=True)
class Blocks(Table):
    """Each row is a stretch of addresses that an object occupies."""

    object: Column
    address: Column
    size: Column
    memory: Column  # one for each process's private memory, and one for each shared file
    position: Column  # of its first byte in that memory
    allocation: Column  # the chain of calls that allocated it, or 0

    def overlapping(self, theirs: Column, own: Column) -> Column:
        """Returns those of `theirs` that have some byte in common with one of `own`."""
        found = []
        for memory in np.unique(self.memory[own]):
            mine = own[self.memory[own] == memory]
            mine = mine[np.argsort(self.position[mine])]
            ends = np.maximum.accumulate(self.position[mine] + self.size[mine])
            near = theirs[self.memory[theirs] == memory]
            starts = self.position[near]
            below = np.searchsorted(self.position[mine], starts + self.size[near]) - 1
            found.append(near[(below >= 0) & (ends[below] > starts)])
        return np.concatenate(found)
