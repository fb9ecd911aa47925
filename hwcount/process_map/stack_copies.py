"""Copies of the tops of stacks, and reading values from them."""

from dataclasses import dataclass

import numpy as np

from hwcount._util.columns import Column, Table
from hwcount.decoding.formulas import Evaluated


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
