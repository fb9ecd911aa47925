"""Accesses cut up by cache line."""

from dataclasses import dataclass, replace

import numpy as np

from hwcount._util.columns import Column, Table, number_rows, run_starts
from hwcount.analysis.group_sums import any_by_group, group_numbers, varies_by_group
from hwcount.data.access_ops import WRITE
from hwcount.data.recording import Recording


@dataclass(frozen=True)
class LineAccesses(Table):
    """Each row is the part of an access that lies on one cache line. They are in order of time."""

    access: Column  # its row in the recording
    sample: Column
    thread: Column
    object: Column
    memory: Column  # a process's private memory, or a shared file
    line: Column  # the line's number in that memory
    first_byte: Column
    last_byte: Column
    writes: Column

    def number_lines(self) -> tuple[Column, Column]:
        """Numbers the distinct lines. Returns each row's number, and each line's first row."""
        return number_rows(self.memory, self.line)

    def number_addresses(self) -> Column:
        """Returns a number for each row, which is equal for the rows that start at one byte."""
        return group_numbers(self.memory, self.line, self.first_byte)


def function_ids(recording: Recording) -> Column:
    """Returns the id of each instruction's function."""
    return np.array([code.function_id for code in recording.catalogue.code], np.int32)


def objects_of(recording: Recording, rows: Column | slice = slice(None)) -> Column:
    """Returns the number of the object of each of these accesses."""
    objects: Column = recording.blocks.object[recording.access_blocks[rows]]
    return objects


def is_uncertain(recording: Recording) -> Column:
    """Returns which accesses a sample shows only if it came by one of two branches."""
    samples, accesses = recording.samples, recording.accesses
    uncertain = ~samples.understood[accesses.sample]
    rows = np.flatnonzero(uncertain)
    uncertain[rows] = (
        accesses.code[rows] == samples.code[accesses.sample[rows]]
    ) & ~accesses.charged[rows]
    return uncertain


def cut_by_line(recording: Recording, rows: Column, line_size: int) -> LineAccesses:
    """Returns a row for each of these accesses, and two for one that straddles two lines."""
    accesses = recording.accesses
    blocks = recording.blocks
    block = recording.access_blocks[rows]
    sample = accesses.sample[rows]
    position = accesses.address[rows] - blocks.address[block] + blocks.position[block]
    line, first_byte = np.divmod(position.view(np.int64), line_size)
    last_byte = first_byte + np.maximum(accesses.size[rows], 1) - 1
    uncut = LineAccesses(
        access=rows,
        sample=sample,
        thread=recording.samples.thread[sample],
        object=blocks.object[block],
        memory=blocks.memory[block],
        line=line,
        first_byte=first_byte.astype(np.int32),
        last_byte=last_byte.astype(np.int32),
        writes=(accesses.op[rows] & WRITE) != 0,
    )
    return _cut_straddlers(uncut, line_size)


def _cut_straddlers(accesses: LineAccesses, line_size: int) -> LineAccesses:
    straddles = accesses.last_byte >= line_size
    if not straddles.any():
        return accesses
    accesses = accesses.take(np.repeat(np.arange(len(accesses)), 1 + straddles))
    is_second_part = ~run_starts(accesses.access)
    return replace(
        accesses,
        line=accesses.line + is_second_part,
        first_byte=np.where(is_second_part, 0, accesses.first_byte),
        last_byte=np.minimum(accesses.last_byte - line_size * is_second_part, line_size - 1),
    )


def expand_line_masks(accesses: LineAccesses, masks: Column) -> tuple[LineAccesses, Column]:
    """Returns a row for each line in each row's mask, and the row that each came from.

    A row of the cache model may stand for several lines: see `MissRows.lines`.
    """
    mask_bytes = np.maximum(masks, 1).astype("<u8").view(np.uint8)
    set_bits = np.flatnonzero(np.unpackbits(mask_bytes, bitorder="little"))
    origins, lines_further = np.divmod(set_bits, 64)
    expanded = accesses.take(origins)
    return replace(expanded, line=expanded.line + lines_further), origins


def is_shared_and_written(accesses: LineAccesses, lines: Column, firsts: Column) -> Column:
    """Returns, for each line of `number_lines`, whether several threads use it and one writes."""
    shared = varies_by_group(lines, firsts, accesses.thread)
    both: Column = shared & any_by_group(lines, accesses.writes)
    return both
