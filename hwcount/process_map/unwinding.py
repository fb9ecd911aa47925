"""The chains of callers in copies of stacks."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from hwcount._util.columns import Column
from hwcount.decoding.calls import frame_pointer_height
from hwcount.decoding.instruction import Architecture
from hwcount.kernel.perf.records import SAMPLE, Records
from hwcount.kernel.perf.unwinder import FIRST_FRAME, CodeRule, FrameKind, FrameRule, NativeUnwinder
from hwcount.process_map.address_spaces import Mapping, Processes
from hwcount.process_map.modules import CodeAddress, Modules

_FOR_EVER = np.iinfo(np.int64).max
_NO_CALLER = FrameRule(FrameKind.NO_CALLER)
# The frame pointer points at its caller's, and the return address follows.
_FRAME_RECORD = FrameRule(FrameKind.FRAME_RECORD, cfa_offset=16, return_offset=-8, fp_offset=-16)


class StackSnapshot(NamedTuple):
    """One copy of a stack that is not part of a sample."""

    space: int
    time: int
    pc: int
    sp: int
    fp: int
    stack: bytes


class Unwinder:
    """Unwinds stacks, and numbers the distinct chains of places that it finds in them."""

    def __init__(self, architecture: Architecture, processes: Processes, modules: Modules) -> None:
        self._architecture = architecture
        self._spaces = processes.spaces
        self._modules = modules
        self._native = NativeUnwinder(self._find_rule)
        self._code_mappings: dict[int, list[Mapping]] = {}  # by space, the oldest first
        self._chains: dict[tuple[int, ...], int] = {(): 0}
        self._chain_of_node: dict[int, int] = {}
        self._lacks_frame_pointers = False
        self.outermost_places: set[int] = set()  # those at which a thread starts

    @property
    def chains(self) -> list[tuple[int, ...]]:
        return list(self._chains)

    def chain(self, places: tuple[int, ...]) -> int:
        """Returns the index of this chain in `chains`, and adds it if it is new."""
        return self._chains.setdefault(places, len(self._chains))

    def _frame_rule(self, number: int, place: CodeAddress) -> FrameRule:
        architecture = self._architecture
        rule = place.image.unwind_rule(place.address) if place.image else None
        if not rule:
            return _FRAME_RECORD
        if rule.is_outermost:
            self.outermost_places.add(number)
            return _NO_CALLER
        register = architecture.dwarf_registers.get(rule.cfa_register)
        if register == architecture.frame_pointer:
            kind = FrameKind.SAVED_BY_FP if rule.cfa_is_saved else FrameKind.FROM_FP
        elif register == architecture.stack_pointer and not rule.cfa_is_saved:
            kind = FrameKind.FROM_SP
        else:
            return _NO_CALLER
        offsets = rule.cfa_offset, rule.return_offset or 0, rule.frame_pointer_offset or 0
        if kind is FrameKind.FROM_FP and self._lacks_frame_pointers:
            height = self._frame_pointer_height(place)
            return FrameRule(kind, *offsets, -1 if height is None else height)
        return FrameRule(kind, *offsets)

    def _frame_pointer_height(self, place: CodeAddress) -> int | None:
        bounds = place.image.function_range(place.address) if place.image else None
        if not place.image or not bounds:
            return None
        return frame_pointer_height(
            self._architecture, place.image.read, bounds.start, place.address
        )

    def _mappings_at(self, space: int, ip: int) -> list[Mapping]:
        """Returns the mappings of code that ever held an address, the oldest first."""
        if space not in self._code_mappings:
            code = [mapping for mapping in self._spaces[space].mappings if mapping.executable]
            self._code_mappings[space] = sorted(code, key=lambda mapping: mapping.birth)
        return [one for one in self._code_mappings[space] if one.start <= ip < one.end]

    def _find_rule(self, space: int, ip: int, time: int) -> CodeRule:
        mappings = self._mappings_at(space, ip)
        earlier = [mapping for mapping in mappings if mapping.birth <= time]
        later = mappings[len(earlier) :]
        until = later[0].birth - 1 if later else _FOR_EVER
        if not earlier:
            return CodeRule(-1, 0, until, _NO_CALLER)
        number = self._modules.number(space, earlier[-1], ip)
        rule = self._frame_rule(number, self._modules.places[number])
        return CodeRule(number, earlier[-1].birth, until, rule)

    def _unwind(self, buffer: memoryview, samples: Column, frames: Column) -> Column:
        nodes = self._native.unwind(buffer, np.ascontiguousarray(samples), frames)
        distinct = np.flatnonzero(np.bincount(nodes)).tolist()
        new = [node for node in distinct if node not in self._chain_of_node]
        for node, places in zip(new, self._native.chains(np.array(new, np.int32)), strict=True):
            self._chain_of_node[node] = self.chain(places)
        chains = np.zeros(max(distinct, default=0) + 1, np.int32)
        chains[distinct] = [self._chain_of_node[node] for node in distinct]
        return chains[nodes]

    def _register(self, records: Records, name: str | None) -> Column:
        """Returns a register's value in each sample, or 0 where the sample lacks it."""
        samples, attrs = records.samples, records.attrs
        if name is None or not samples["registers"].any():
            return np.zeros(len(samples), np.uint64)
        bit = 1 << self._architecture.registers[name]
        is_sampled = np.array([attr.registers & bit != 0 for attr in attrs])
        positions = np.array([(attr.registers & (bit - 1)).bit_count() for attr in attrs])
        is_known = is_sampled[samples["event"]] & (samples["registers"] != 0)
        at = (samples["registers"] // 8).astype(np.int64) + positions[samples["event"]]
        words = np.frombuffer(records.buffer, np.uint64, records.length // 8)
        return np.where(is_known, words.take(at, mode="clip"), 0)

    def callers_of_samples(self, records: Records, spaces: Column) -> Column:
        """Returns each sample's index in `chains`. Give it all of a stream's chunks, in order."""
        samples, architecture = records.samples, self._architecture
        frames = np.zeros(len(samples), FIRST_FRAME)
        frames["space"] = spaces
        frames["sp"] = self._register(records, architecture.stack_pointer)
        frames["fp"] = self._register(records, architecture.frame_pointer)
        frames["link"] = self._register(records, architecture.link_register)
        return self._unwind(records.buffer, samples, frames)

    def callers_of_snapshots(self, snapshots: Sequence[StackSnapshot]) -> Column:
        """Returns each snapshot's index in `chains`."""
        samples = np.zeros(len(snapshots), SAMPLE)
        samples["time"] = [snapshot.time for snapshot in snapshots]
        samples["ip"] = [snapshot.pc for snapshot in snapshots]
        samples["stack_size"] = [len(snapshot.stack) for snapshot in snapshots]
        samples["stack"] = np.cumsum(samples["stack_size"]) - samples["stack_size"]
        frames = np.zeros(len(snapshots), FIRST_FRAME)
        for name in ("space", "sp", "fp"):
            frames[name] = [getattr(snapshot, name) for snapshot in snapshots]
        buffer = b"".join(snapshot.stack for snapshot in snapshots)
        return self._unwind(memoryview(buffer), samples, frames)

    def callers_of_blocked_threads(self, snapshots: Sequence[StackSnapshot]) -> Column:
        """These lack the frame pointer. Give them first, since their rules must then say more."""
        self._lacks_frame_pointers = True
        chains = self.callers_of_snapshots(snapshots)
        self._lacks_frame_pointers = False
        return chains
