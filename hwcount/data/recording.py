"""A recording needs nothing else to be analysed: no binary, no source and no live process."""

from dataclasses import dataclass, field

from hwcount._util.columns import Column
from hwcount.data.access_paths import AccessPath, spelled
from hwcount.data.code import Disassembled, Frame, InstructionInfo, SourceFile
from hwcount.data.objects import Blocks, DataObject
from hwcount.data.run import Run, Thread
from hwcount.data.tables import (
    Accesses,
    HardwareInfo,
    ModelCounts,
    RegionIntervals,
    RunIntervals,
    Samples,
)
from hwcount.data.types import Layout, Step


@dataclass(frozen=True)
class ConfirmRun:
    """A further run of the command, to learn what a fix is worth."""

    pinned: bool  # its threads were kept on one CPU
    status: int | None
    timed_out: bool
    seconds: float
    samples: int
    # Both are keyed by function id: the samples of each thread, and all those off that one CPU.
    samples_by_function: dict[int, list[int]]
    escaped: dict[int, int]


@dataclass(frozen=True)
class Catalogue:
    """What the numbers in the tables stand for."""

    run: Run
    threads: list[Thread]
    code: list[InstructionInfo]
    call_chains: list[tuple[int, ...]]
    objects: list[DataObject]
    layouts: list[Layout]
    sources: dict[str, SourceFile]
    paths: list[AccessPath] = field(default_factory=list)
    confirm_runs: list[ConfirmRun] = field(default_factory=list)
    disassembly: dict[int, list[Disassembled]] = field(default_factory=dict)  # by function id

    def frames(self, chain: int) -> list[Frame]:
        return [frame for code in self.call_chains[chain] for frame in self.code[code].frames]


@dataclass(frozen=True)
class Recording:
    catalogue: Catalogue
    samples: Samples  # by time
    accesses: Accesses  # by sample
    access_blocks: Column
    access_paths: Column  # -1 for none
    blocks: Blocks
    run_intervals: RunIntervals
    hardware: HardwareInfo | None = None  # as the samples
    model: ModelCounts | None = None
    region_intervals: RegionIntervals | None = None

    def _offset(self, access: int) -> int:
        start = self.blocks.address[self.access_blocks[access]]
        return (int(self.accesses.address[access]) - int(start)) % (1 << 64)

    def object_of(self, access: int) -> DataObject:
        return self.catalogue.objects[int(self.blocks.object[self.access_blocks[access]])]

    def _route(self, access: int) -> tuple[AccessPath | None, int]:
        if (number := int(self.access_paths[access])) < 0:
            return self.object_of(access).access_path, self._offset(access)
        access_path, address = self.catalogue.paths[number], int(self.accesses.address[access])
        return access_path, address - (
            access_path.address or 0
        ) if access_path.offset is None else access_path.offset

    def instance_start(self, access: int) -> int:
        """The address of what the first of its steps names."""
        return int(self.accesses.address[access]) - self._route(access)[1]

    def steps(self, access: int) -> list[Step]:
        """The parts of its field's name, if some type tells them."""
        (access_path, offset), size = self._route(access), int(self.accesses.size[access])
        return access_path.steps(self.catalogue.layouts, offset, size) if access_path else []

    def field(self, access: int) -> str | None:
        if steps := self.steps(access):
            return spelled(steps)
        found, offset = self.object_of(access), self._offset(access)
        if found.storage == "global":
            size = self.blocks.size[self.access_blocks[access]]
            whole = offset == 0 and self.accesses.size[access] >= size
            return found.name if whole else f"{found.name}+{offset:#x}"
        return None if found.is_unnamed_area else f"+{offset:#x}"
