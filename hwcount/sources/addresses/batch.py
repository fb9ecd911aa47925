"""The samples at one address, as the state on which its plan's formulas are evaluated."""

from dataclasses import dataclass

import numpy as np

from hwcount._util.columns import Column, History
from hwcount.decoding.formulas import Evaluated, MemoryContent
from hwcount.process_map.stack_copies import StackCopies

# Large odd numbers, which spread the bits of a key when it is multiplied by them.
_FIRST_MIXER = np.uint64(0x9E3779B97F4A7C15)
_SECOND_MIXER = np.uint64(0xC2B2AE3D27D4EB4F)


class ObservedMemory:
    """This remembers what slots in memory were seen to hold, and when.

    A load such as `mov rax, [rax]` destroys its own address. The pointer came from a stack slot
    or a global, and other samples of the thread caught it in a register.
    """

    def __init__(self, keys: Column, times: Column, values: Column) -> None:
        self._history = History(keys, times)
        self._values = values[self._history.order]

    @classmethod
    def empty(cls) -> "ObservedMemory":
        return cls(np.empty(0, np.uint64), np.empty(0, np.int64), np.empty(0, np.uint64))

    def look_up(self, keys: Column, times: Column) -> Evaluated:
        """Returns what each slot held at each time.

        A value is valid only if the observations just before and after agree. Beyond the first or
        the last observation of a slot, the two nearest must agree.
        """
        observed_keys = self._history.keys
        if len(observed_keys) < 2:
            return Evaluated(np.zeros(len(keys), np.uint64), np.zeros(len(keys), bool))
        first = np.searchsorted(observed_keys, keys)
        end = np.searchsorted(observed_keys, keys, "right")
        later = np.minimum(np.maximum(self._history.position(keys, times), first + 1), end - 1)
        values = self._values[later]
        agree = values == self._values[later - 1]
        return Evaluated(values, (end - first >= 2) & agree)


@dataclass
class SampleBatch:
    """This is the `SampledState` of the samples at one address in one chunk of records."""

    words: Column  # the buffer that the samples lie in
    register_positions: dict[str, int]  # among a sample's registers
    registers_at: Column  # the index in `words` of each sample's first register
    stacks: StackCopies
    tids: Column
    times: Column
    function_start: int
    observed: ObservedMemory

    def __len__(self) -> int:
        return len(self.times)

    def register(self, name: str) -> Column:
        values: Column = self.words[self.registers_at + self.register_positions[name]]
        return values

    def slot_keys(self, slot: MemoryContent, addresses: Column) -> Column:
        """Returns a hash of the thread and the slot, for each sample."""
        # A stack slot means one thing only within one function.
        function = self.function_start if slot.in_frame else 0
        function_and_size = np.uint64(function * 16 + slot.size)
        keys: Column = ((addresses * _FIRST_MIXER) ^ function_and_size) * _SECOND_MIXER + self.tids
        return keys

    def _observed_content(self, slot: MemoryContent, addresses: Column) -> Evaluated:
        return self.observed.look_up(self.slot_keys(slot, addresses), self.times)

    def content(self, formula: MemoryContent, address: Evaluated) -> Evaluated:
        """Reads the sample's own copy of the stack if it can, or else what other samples saw."""
        if not formula.on_stack_now:
            values, valid = self._observed_content(formula, address.values)
            return Evaluated(values, valid & address.valid)
        values, valid = self.stacks.read(self.words, address.values, formula.size)
        if not valid.all():
            observed = self._observed_content(formula, address.values)
            values = np.where(valid, values, observed.values)
            valid = valid | observed.valid
        return Evaluated(values, valid & address.valid)
