"""The registers and stacks of a few samples at each address, kept to learn what variables held."""

from dataclasses import dataclass

import numpy as np

from hwcount._util.columns import Column, Table, number_rows
from hwcount.decoding.formulas import Content, Known
from hwcount.decoding.instruction import Architecture
from hwcount.process_map.unwinding import StackCopies

STACK_WORDS = 64
_MAX_IN_A_CHUNK = 4096
_EVERY = 16  # besides a thread's first and last there, one sample in this many


@dataclass(frozen=True)
class RegisterSnapshots(Table):
    place: Column
    tid: Column
    registers: Column  # a row for each
    stack: Column  # likewise
    stack_size: Column

    def machine(self, architecture: Architecture) -> "_Machine":
        return _Machine(self, list(architecture.registers), architecture.stack_pointer)


@dataclass(frozen=True)
class _Machine:
    register_snapshots: RegisterSnapshots
    names: list[str]
    stack_pointer: str

    def __len__(self) -> int:
        return len(self.register_snapshots)

    def register(self, name: str) -> Column:
        return self.register_snapshots.registers[:, self.names.index(name)]

    def content(self, formula: Content, address: Known) -> Known:
        offsets = np.arange(len(self), dtype=np.uint64) * np.uint64(8 * STACK_WORDS)
        copies = StackCopies(
            self.register(self.stack_pointer), offsets, self.register_snapshots.stack_size
        )
        values, valid = copies.read(
            self.register_snapshots.stack.ravel(), address.values, formula.size
        )
        overwritten = formula.in_frame and not formula.on_stack_now
        return Known(values, valid & address.valid & (not overwritten))


def take_glimpses(
    samples: Column, words: Column, places: Column, register_count: int
) -> RegisterSnapshots:
    """Of the commonest pairs of address and thread."""
    pairs, firsts = number_rows(places, samples["tid"])
    lasts = np.zeros(len(firsts), np.intp)
    lasts[pairs] = np.arange(len(pairs))
    commonest = np.argsort(-np.bincount(pairs))[:_MAX_IN_A_CHUNK]
    between = np.arange(0, len(pairs), max(_EVERY, len(pairs) // _MAX_IN_A_CHUNK))
    rows = np.unique(np.concatenate([firsts[commonest], lasts[commonest], between]))
    rows = rows[samples["registers"][rows] != 0]

    def copied(name: str, count: int) -> Column:
        starts = (samples[name][rows] // 8).astype(np.intp)
        copies: Column = words.take(starts[:, None] + np.arange(count), mode="clip")
        return copies

    sizes = np.minimum(samples["stack_size"][rows], 8 * STACK_WORDS).astype(np.uint64)
    registers, stack = copied("registers", register_count), copied("stack", STACK_WORDS)
    return RegisterSnapshots(
        places[rows], samples["tid"][rows].astype(np.int64), registers, stack, sizes
    )
