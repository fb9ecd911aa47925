"""The registers and stacks of a few samples at each address, kept to learn what variables held."""

from dataclasses import dataclass

import numpy as np

from hwcount._util.columns import Column, Table, number_rows
from hwcount.decoding.formulas import Evaluated, MemoryContent
from hwcount.decoding.instruction import Architecture
from hwcount.process_map.stack_copies import StackCopies

STACK_WORDS = 64
# Of each chunk of samples, the first and last are kept for this many pairs of address and thread.
_MAX_PAIRS = 4096
# So are evenly spaced ones: one in 16, or fewer if that would make many more than 4096.
_MIN_STRIDE_SAMPLES = 16
_MAX_SPACED_SAMPLES = 4096


@dataclass(frozen=True)
class RegisterSnapshots(Table):
    place: Column
    tid: Column
    registers: Column  # a matrix, with a row for each snapshot
    stack: Column  # likewise, of STACK_WORDS words
    stack_size: Column  # how many of its bytes were really copied


class SnapshotState:
    """This is the `SampledState` of some snapshots, on which formulas can be evaluated."""

    def __init__(self, snapshots: RegisterSnapshots, architecture: Architecture) -> None:
        self._snapshots = snapshots
        self._register_names = list(architecture.registers)
        self._stacks = StackCopies(
            pointer=self.register(architecture.stack_pointer),
            offset=np.arange(len(snapshots), dtype=np.uint64) * np.uint64(8 * STACK_WORDS),
            size=snapshots.stack_size,
        )

    def __len__(self) -> int:
        return len(self._snapshots)

    def register(self, name: str) -> Column:
        return self._snapshots.registers[:, self._register_names.index(name)]

    def content(self, formula: MemoryContent, address: Evaluated) -> Evaluated:
        words = self._snapshots.stack.ravel()
        values, valid = self._stacks.read(words, address.values, formula.size)
        if formula.in_frame and not formula.on_stack_now:  # the slot holds something else by now
            return Evaluated(values, np.zeros_like(valid))
        return Evaluated(values, valid & address.valid)


def _rows_to_keep(places: Column, tids: Column) -> Column:
    pairs, firsts = number_rows(places, tids)
    lasts = np.zeros(len(firsts), np.intp)
    lasts[pairs] = np.arange(len(pairs))
    commonest = np.argsort(-np.bincount(pairs), kind="stable")[:_MAX_PAIRS]
    stride = max(_MIN_STRIDE_SAMPLES, len(pairs) // _MAX_SPACED_SAMPLES)
    evenly_spaced = np.arange(0, len(pairs), stride)
    return np.unique(np.concatenate([firsts[commonest], lasts[commonest], evenly_spaced]))


def _copy_words(words: Column, byte_offsets: Column, count: int) -> Column:
    """Returns a matrix with a row of `count` words from each offset."""
    starts = (byte_offsets // 8).astype(np.intp)
    copies: Column = words.take(starts[:, None] + np.arange(count), mode="clip")
    return copies


def take_snapshots(
    samples: Column, words: Column, places: Column, register_count: int
) -> RegisterSnapshots:
    """Copies a few of a chunk's samples out of `words`, the buffer that they lie in."""
    rows = _rows_to_keep(places, samples["tid"])
    rows = rows[samples["registers"][rows] != 0]
    return RegisterSnapshots(
        place=places[rows],
        tid=samples["tid"][rows].astype(np.int64),
        registers=_copy_words(words, samples["registers"][rows], register_count),
        stack=_copy_words(words, samples["stack"][rows], STACK_WORDS),
        stack_size=np.minimum(samples["stack_size"][rows], 8 * STACK_WORDS).astype(np.uint64),
    )
