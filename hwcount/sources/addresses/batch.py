"""Samples at one address, as the machine on which its recipe's formulas are evaluated."""

from dataclasses import dataclass

import numpy as np

from hwcount._util.columns import Column, History
from hwcount.decoding.formulas import Content, Known
from hwcount.process_map.unwinding import StackCopies


class ObservedMemory:
    """What places in memory were seen to hold.

    A load such as `mov rax, [rax]` destroys its own address. The pointer came from a stack slot
    or a global, and other samples of the thread caught it in a register.
    """

    def __init__(self, keys: Column, times: Column, values: Column) -> None:
        self._history = History(keys, times)
        self._values = values[self._history.order]

    def recall(self, keys: Column, times: Column) -> Known:
        """Valid only where the sightings just before and after (or the two nearest) agree."""
        known = self._history.keys
        if len(known) < 2:
            return Known(np.zeros(len(keys), np.uint64), np.zeros(len(keys), bool))
        first, end = np.searchsorted(known, keys), np.searchsorted(known, keys, "right")
        after = np.minimum(np.maximum(self._history.position(keys, times), first + 1), end - 1)
        values = self._values[after]
        return Known(values, (end - first >= 2) & (values == self._values[after - 1]))


@dataclass
class Batch:
    words: Column  # the buffer that the samples lie in
    register_numbers: dict[str, int]
    registers_at: Column  # index in `words`
    stacks: StackCopies
    tids: Column
    times: Column
    function: int
    learnt: ObservedMemory

    def __len__(self) -> int:
        return len(self.times)

    def register(self, name: str) -> Column:
        values: Column = self.words[self.registers_at + self.register_numbers[name]]
        return values

    def key(self, place: Content, address: Column) -> Column:
        """A hash of the thread and the place. A stack slot means one thing only in one function."""
        scope = np.uint64(self.function * place.in_frame * 16 + place.size)
        mixed = (address * np.uint64(0x9E3779B97F4A7C15) ^ scope) * np.uint64(0xC2B2AE3D27D4EB4F)
        keys: Column = mixed + self.tids
        return keys

    def content(self, formula: Content, address: Known) -> Known:
        if formula.on_stack_now:
            copied = self.stacks.read(self.words, address.values, formula.size)
            if copied.valid.all():
                return Known(copied.values, address.valid)
        values, valid = self.learnt.recall(self.key(formula, address.values), self.times)
        if formula.on_stack_now:
            values, valid = np.where(copied.valid, copied.values, values), valid | copied.valid
        return Known(values, valid & address.valid)
