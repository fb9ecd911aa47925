"""Copies of the top of a stack, and the chains of callers in them."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from hwcount._util.columns import Column, Table, number_rows
from hwcount.decoding.formulas import Evaluated
from hwcount.decoding.instruction import Architecture
from hwcount.process_map.modules import CodeAddress, Modules

# Finding a function's unwinding rule is slow, so each level follows only its commonest places.
MAX_PLACES_PER_LEVEL = 200
_ADDRESS_BITS = np.uint64((1 << 48) - 1)  # above them arm64 keeps a signature


@dataclass(frozen=True)
class StackCopies(Table):
    """This says where in a buffer each sample's copy of its stack lies."""

    pointer: Column  # the address that the copy starts at
    offset: Column  # in the buffer, a multiple of 8
    size: Column

    def read(self, words: Column, address: Column, size: int) -> Evaluated:
        """Returns the `size` bytes at each address. `words` is the buffer.

        A value is valid if it lies in the copy and does not cross from one word to the next.
        """
        depth = address - self.pointer  # below the pointer, it wraps round to a huge number
        in_copy = (depth < self.size) & (depth + np.uint64(size) <= self.size)
        byte_in_word = depth & np.uint64(7)
        valid = in_copy & (byte_in_word <= 8 - size)
        whole_words = words[np.where(valid, (self.offset + depth) >> np.uint64(3), 0)]
        shifted = whole_words >> (byte_in_word * np.uint64(8))
        return Evaluated(shifted & np.uint64((1 << 8 * size) - 1), valid)


@dataclass(frozen=True)
class Frames(Table):
    """This holds one frame of each of several stacks."""

    space: Column
    time: Column
    place: Column
    sp: Column
    fp: Column
    link: Column  # the link register, or 0 where it is unknown


class UnwindRow(NamedTuple):
    """This is an unwinding rule as plain numbers, so that many can be applied as columns.

    The canonical frame address (CFA) is what the stack pointer was before the call.
    """

    valid: bool = False
    cfa_uses_fp: bool = False  # or else the stack pointer
    cfa_offset: int = 0
    return_offset: int = 0  # from the CFA; 0 if the return address is still in the link register
    fp_offset: int = 0  # from the CFA; 0 if the caller's frame pointer is still in its register


class Unwinder:
    """Unwinds stacks, and numbers the distinct chains of places that it finds in them."""

    def __init__(self, architecture: Architecture, modules: Modules) -> None:
        self._architecture = architecture
        self._modules = modules
        self._chains: dict[tuple[int, ...], int] = {(): 0}
        self._rows: dict[int, UnwindRow] = {}  # by place

    @property
    def chains(self) -> list[tuple[int, ...]]:
        return list(self._chains)

    def chain(self, places: tuple[int, ...]) -> int:
        """Returns the index of this chain in `chains`, and adds it if it is new."""
        return self._chains.setdefault(places, len(self._chains))

    def _read_row(self, place: CodeAddress) -> UnwindRow:
        architecture = self._architecture
        rule = place.image.unwind_rule(place.address) if place.image else None
        if not rule:
            return UnwindRow()
        cfa_register = architecture.dwarf_registers.get(rule.cfa_register)
        if cfa_register not in (architecture.stack_pointer, architecture.frame_pointer):
            return UnwindRow()
        return UnwindRow(
            valid=True,
            cfa_uses_fp=cfa_register == architecture.frame_pointer,
            cfa_offset=rule.cfa_offset,
            return_offset=rule.return_offset or 0,
            fp_offset=rule.frame_pointer_offset or 0,
        )

    def _rule_columns(self, places: Column) -> Column:
        """Returns a column for each field of UnwindRow. Negative offsets wrap round."""
        distinct, which, counts = np.unique(places, return_inverse=True, return_counts=True)
        rows = np.zeros((len(distinct), len(UnwindRow._fields)), np.int64)
        for index in np.argsort(-counts, kind="stable")[:MAX_PLACES_PER_LEVEL]:
            number = int(distinct[index])
            if number not in self._rows:
                self._rows[number] = self._read_row(self._modules.places[number])
            rows[index] = self._rows[number]
        columns: Column = rows[which].view(np.uint64).T
        return columns

    def _callers(self, frames: Frames, stacks: StackCopies, words: Column) -> tuple[Frames, Column]:
        """Returns the callers' frames that could be found, and which of `frames` have one."""
        valid, cfa_uses_fp, cfa_offset, return_offset, fp_offset = self._rule_columns(frames.place)
        cfa = np.where(cfa_uses_fp, frames.fp, frames.sp) + cfa_offset

        saved_pc = stacks.read(words, cfa + return_offset, 8)
        pc_on_stack = np.where(saved_pc.valid, saved_pc.values, np.uint64(0))
        pc = np.where(return_offset, pc_on_stack, frames.link) & _ADDRESS_BITS
        # In an epilogue the saved frame pointer lies below the stack pointer, already restored.
        saved_fp = stacks.read(words, cfa + fp_offset, 8)
        fp = np.where((fp_offset != 0) & saved_fp.valid, saved_fp.values, frames.fp)

        found = (valid != 0) & (pc != 0)
        space, time, pc = frames.space[found], frames.time[found], pc[found]
        # One back from a return address is within the call, which is the line to name.
        place = self._modules.locate(space, pc - np.uint64(1), time)
        return Frames(space, time, place, cfa[found], fp[found], np.zeros_like(pc)), found

    def unwind(
        self, frames: Frames, stacks: StackCopies, words: Column, depth: int, *, with_first: bool
    ) -> Column:
        """Returns the index in `chains` of each stack's chain, which has up to `depth` callers.

        With `with_first`, a chain starts with the place of the given frame itself.
        """
        levels = np.full((depth + 1, len(frames)), -1, np.int32)
        if with_first:
            levels[0] = frames.place
        rows = np.arange(len(frames))
        for level in levels[1:]:
            frames, found = self._callers(frames, stacks, words)
            rows, stacks = rows[found], stacks.take(found)
            level[rows] = frames.place
        which, firsts = number_rows(*levels)
        numbers = [
            self.chain(tuple(place for place in places if place >= 0))
            for places in levels.T[firsts].tolist()
        ]
        return np.array(numbers, np.int32)[which]
