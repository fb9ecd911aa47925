"""A recording needs nothing else to be analysed: no binary, no source and no live process."""

from dataclasses import dataclass, field

from hwcount._util.columns import Column
from hwcount.data.access_paths import Route, spelled
from hwcount.data.code import Code, Disassembled, Frame, SourceFile
from hwcount.data.objects import Blocks, DataObject
from hwcount.data.run import Run, Thread
from hwcount.data.tables import Accesses, Details, Exact, Samples, Stints, Visits
from hwcount.data.types import Layout, Step


@dataclass(frozen=True)
class Trial:
    """A further run of the command, to learn what a fix is worth."""

    pinned: bool  # its threads were kept on one CPU
    status: int | None
    timed_out: bool
    seconds: float
    samples: int
    # By routine, as Code numbers them: the samples of each thread, and all those off that one CPU.
    routines: dict[int, list[int]]
    escaped: dict[int, int]


@dataclass(frozen=True)
class Catalogue:
    """What the numbers in the tables stand for."""

    run: Run
    threads: list[Thread]
    code: list[Code]
    call_chains: list[tuple[int, ...]]
    objects: list[DataObject]
    layouts: list[Layout]
    sources: dict[str, SourceFile]
    routes: list[Route] = field(default_factory=list)
    trials: list[Trial] = field(default_factory=list)
    disassembly: dict[int, list[Disassembled]] = field(default_factory=dict)  # by routine

    def frames(self, chain: int) -> list[Frame]:
        return [frame for code in self.call_chains[chain] for frame in self.code[code].frames]


@dataclass(frozen=True)
class Recording:
    catalogue: Catalogue
    samples: Samples  # by time
    accesses: Accesses  # by sample
    access_blocks: Column
    access_routes: Column  # -1 for none
    blocks: Blocks
    stints: Stints
    details: Details | None = None  # as the samples
    exact: Exact | None = None
    visits: Visits | None = None

    def _offset(self, access: int) -> int:
        start = self.blocks.address[self.access_blocks[access]]
        return (int(self.accesses.address[access]) - int(start)) % (1 << 64)

    def object_of(self, access: int) -> DataObject:
        return self.catalogue.objects[int(self.blocks.object[self.access_blocks[access]])]

    def _route(self, access: int) -> tuple[Route | None, int]:
        if (number := int(self.access_routes[access])) < 0:
            return self.object_of(access).route, self._offset(access)
        route, address = self.catalogue.routes[number], int(self.accesses.address[access])
        return route, address - (route.address or 0) if route.offset is None else route.offset

    def instance_start(self, access: int) -> int:
        """The address of what the first of its steps names."""
        return int(self.accesses.address[access]) - self._route(access)[1]

    def steps(self, access: int) -> list[Step]:
        """The parts of its field's name, if some type tells them."""
        (route, offset), size = self._route(access), int(self.accesses.size[access])
        return route.steps(self.catalogue.layouts, offset, size) if route else []

    def field(self, access: int) -> str | None:
        if steps := self.steps(access):
            return spelled(steps)
        found, offset = self.object_of(access), self._offset(access)
        if found.storage == "global":
            size = self.blocks.size[self.access_blocks[access]]
            whole = offset == 0 and self.accesses.size[access] >= size
            return found.name if whole else f"{found.name}+{offset:#x}"
        return None if found.is_region else f"+{offset:#x}"
