"""A recording needs nothing else to be analysed: no binary, no source and no live process."""

import re
from dataclasses import dataclass, field

from hwcount._util.columns import Column
from hwcount.data.access_paths import AccessPath, spelled
from hwcount.data.code import Disassembled, Frame, InstructionInfo, SourceFile
from hwcount.data.objects import Blocks, DataObject
from hwcount.data.run import Run, Thread
from hwcount.data.scheduling import Scheduling
from hwcount.data.tables import (
    Accesses,
    HardwareInfo,
    ModelCounts,
    PlacedLoads,
    RegionIntervals,
    RunIntervals,
    Samples,
)
from hwcount.data.types import Layout, Step

_LOCK_INSIDES = re.compile(r"((\.|->)(_[_A-Z]|(inner|futex)\b)|\+0x).*")


@dataclass(frozen=True)
class ConfirmRun:
    """This is a further run of the command, made to learn what a fix is worth."""

    pinned: bool  # its threads were kept on one CPU
    status: int | None
    timed_out: bool
    seconds: float
    samples: int
    # Both are keyed by function id: the samples of each thread, and all those off that one CPU.
    samples_by_function: dict[int, list[int]]
    escaped: dict[int, int]
    cpu_seconds: float | None = None  # with the time in the kernel, which gives no samples
    period_ns: int | None = None  # the CPU time that a sample stands for


@dataclass(frozen=True)
class Catalogue:
    """This says what the numbers in the tables stand for."""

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
    # A call chain is whole if it ends in one of these instructions, at which threads start.
    outermost_code: list[int] = field(default_factory=list)
    thread_names: dict[int, str] = field(default_factory=dict)  # by tid
    futex_names: dict[int, str] = field(default_factory=dict)  # by row of the blocked stacks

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
    hardware: HardwareInfo | None = None  # a row for each sample
    model: ModelCounts | None = None
    region_intervals: RegionIntervals | None = None
    placed_loads: PlacedLoads | None = None  # a part of a run has none
    scheduling: Scheduling | None = None  # of the whole run

    def offset_in_block(self, access: int) -> int:
        start = self.blocks.address[self.access_blocks[access]]
        return (int(self.accesses.address[access]) - int(start)) % (1 << 64)

    def object_of(self, access: int) -> DataObject:
        return self.catalogue.objects[int(self.blocks.object[self.access_blocks[access]])]

    def _points_at_member(self, path: AccessPath, access: int) -> bool:
        """A pointer to a member says less than the type of the one record that its block holds."""
        whole = self.object_of(access).access_path
        if not whole or (whole.kind, path.kind) != ("pointer", "pointer"):
            return False
        record, pointed_at = (self.catalogue.layouts[one.layout] for one in (whole, path))
        is_inside = self.offset_in_block(access) < record.size
        return is_inside and bool(record.members) and pointed_at.size < record.size

    def _path_and_offset(self, access: int) -> tuple[AccessPath | None, int]:
        """Returns how the source code gets at the access, and its offset from that path's start."""
        number = int(self.access_paths[access])
        path = self.catalogue.paths[number] if number >= 0 else None
        if path is None or self._points_at_member(path, access):
            return self.object_of(access).access_path, self.offset_in_block(access)
        if path.offset is not None:
            return path, path.offset
        return path, int(self.accesses.address[access]) - (path.address or 0)

    def instance_start(self, access: int) -> int:
        """Returns the address of what the first of its steps names."""
        _, offset = self._path_and_offset(access)
        return int(self.accesses.address[access]) - offset

    def steps(self, access: int) -> list[Step]:
        """Returns the parts of its field's name, or none if no type tells them."""
        path, offset = self._path_and_offset(access)
        if path is None:
            return []
        return path.steps(self.catalogue.layouts, offset, int(self.accesses.size[access]))

    def field(self, access: int) -> str | None:
        if steps := self.steps(access):
            return spelled(steps)
        data_object = self.object_of(access)
        offset = self.offset_in_block(access)
        if data_object.storage == "global":
            size = self.blocks.size[self.access_blocks[access]]
            is_whole = offset == 0 and self.accesses.size[access] >= size
            return data_object.name if is_whole else f"{data_object.name}+{offset:#x}"
        return None if data_object.is_unnamed_area else f"+{offset:#x}"

    def lock_name(self, access: int) -> str | None:
        """Returns the name of the lock or flag that it touches, without a library's insides."""
        found, name = self.object_of(access), self.field(access)
        if found.is_unnamed_area and not self.steps(access):
            return None
        if name and not name.startswith("+"):
            return _LOCK_INSIDES.sub("", name)
        return found.title if found.site else None
