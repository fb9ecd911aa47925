"""Copies of the top of a stack, and the chains of callers in them."""

from dataclasses import dataclass

import numpy as np

from hwcount._util.columns import Column, Table, number_rows
from hwcount.decoding.formulas import Known
from hwcount.decoding.instruction import Architecture
from hwcount.process_map.modules import Modules

# Finding a function's unwinding rule is slow, so each level follows only its commonest places.
MAX_PLACES_PER_LEVEL = 200
_ADDRESS_BITS = np.uint64((1 << 48) - 1)  # above them arm64 keeps a signature


@dataclass(frozen=True)
class StackCopies(Table):
    pointer: Column
    offset: Column  # in the buffer, a multiple of 8
    size: Column

    def read(self, words: Column, address: Column, size: int) -> Known:
        """`size` bytes at each address, which must not cross a word. `words` is the buffer."""
        depth = address - self.pointer
        in_word = depth & np.uint64(7)
        valid = (depth < self.size) & (depth + np.uint64(size) <= self.size) & (in_word <= 8 - size)
        values = words[np.where(valid, (self.offset + depth) >> np.uint64(3), 0)]
        return Known(values >> (in_word << np.uint64(3)) & np.uint64((1 << 8 * size) - 1), valid)


@dataclass(frozen=True)
class Frames(Table):
    space: Column
    time: Column
    place: Column
    sp: Column
    fp: Column
    link: Column  # 0 where unknown


class Unwinder:
    def __init__(self, architecture: Architecture, modules: Modules) -> None:
        self._architecture, self._modules = architecture, modules
        self._chains: dict[tuple[int, ...], int] = {(): 0}
        self._rules: dict[int, tuple[int, ...]] = {}

    @property
    def chains(self) -> list[tuple[int, ...]]:
        return list(self._chains)

    def chain(self, places: tuple[int, ...]) -> int:
        return self._chains.setdefault(places, len(self._chains))

    def _rule(self, number: int) -> tuple[int, ...]:
        """usable, based on fp, CFA offset, where the return address is, where fp is (0: kept)."""
        if number not in self._rules:
            place, architecture = self._modules.places[number], self._architecture
            rule = place.image.unwind_rule(place.address) if place.image else None
            base = architecture.dwarf_registers.get(rule.cfa_register) if rule else None
            self._rules[number] = (0,) * 5
            if rule and base in (architecture.stack_pointer, architecture.frame_pointer):
                saved = (rule.return_offset or 0, rule.frame_pointer_offset or 0)
                self._rules[number] = (
                    1,
                    base == architecture.frame_pointer,
                    rule.cfa_offset,
                    *saved,
                )
        return self._rules[number]

    def _callers(self, frames: Frames, stacks: StackCopies, words: Column) -> tuple[Frames, Column]:
        places, which, counts = np.unique(frames.place, return_inverse=True, return_counts=True)
        rules = np.zeros((len(places), 5), np.int64)
        for row in np.argsort(-counts)[:MAX_PLACES_PER_LEVEL]:
            rules[row] = self._rule(int(places[row]))
        usable, on_fp, cfa_offset, return_at, fp_at = rules[which].view(np.uint64).T
        cfa = np.where(on_fp, frames.fp, frames.sp) + cfa_offset
        saved_pc, saved_fp = (stacks.read(words, cfa + at, 8) for at in (return_at, fp_at))
        pc = np.where(return_at, saved_pc.values * saved_pc.valid, frames.link) & _ADDRESS_BITS
        # In an epilogue the saved frame pointer lies below the stack pointer, already restored.
        fp = np.where((fp_at != 0) & saved_fp.valid, saved_fp.values, frames.fp)
        found = (usable != 0) & (pc != 0)
        space, time, pc = frames.space[found], frames.time[found], pc[found]
        # One back from a return address is within the call, which is the line to name.
        place = self._modules.locate(space, pc - np.uint64(1), time)
        return Frames(space, time, place, cfa[found], fp[found], np.zeros_like(pc)), found

    def unwind(
        self, frames: Frames, stacks: StackCopies, words: Column, depth: int, *, with_first: bool
    ) -> Column:
        """The index in `chains` for each stack."""
        levels = np.full((depth + 1, len(frames)), -1, np.int32)
        if with_first:
            levels[0] = frames.place
        rows = np.arange(len(frames))
        for level in levels[1:]:
            frames, found = self._callers(frames, stacks, words)
            rows, stacks = rows[found], stacks.take(found)
            level[rows] = frames.place
        distinct, firsts = number_rows(*levels)
        chains = [tuple(n for n in chain if n >= 0) for chain in levels.T[firsts].tolist()]
        numbers = list(map(self.chain, chains))
        return np.array(numbers, np.int32)[distinct]
