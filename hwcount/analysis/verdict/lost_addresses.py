"""What the samples with an unknown address could hide.

A load that overwrote its index still shows which block it read. It can have waited for another
core only if another thread writes to that block's cache lines.
"""

from typing import NamedTuple

import numpy as np

from hwcount._util.columns import Column, groups, sort_order
from hwcount.analysis.classify import thresholds
from hwcount.analysis.classify.line_accesses import cut_by_line, is_uncertain, objects_of
from hwcount.analysis.group_sums import group_numbers, sum_of_own_group, varies_by_group
from hwcount.data.access_ops import WRITE
from hwcount.data.recording import Recording


class LostAddresses(NamedTuple):
    """Both have a row for each sample."""

    unexplained: Column  # its address is unknown, and it may have been contended
    written_object: Column  # the object that it read while another thread wrote there, or -1


def _write_rows(recording: Recording) -> Column:
    return np.flatnonzero(recording.accesses.op & WRITE)


def _written_meanwhile(recording: Recording, readers: Column, block: Column, size: int) -> Column:
    """Returns, for each of these samples, whether another thread wrote to a line of its block
    between its own thread's first and last sample there. `size` is that of a line."""
    samples, blocks = recording.samples, recording.blocks
    writes = cut_by_line(recording, _write_rows(recording), size)
    writes = writes.take(sort_order(writes.line))
    written = np.zeros(len(readers), bool)
    for _, rows in groups(group_numbers(block, samples.thread[readers])):
        number, own = block[rows[0]], readers[rows]
        start = int(blocks.position[number])
        lines = (start // size, (start + int(blocks.size[number]) - 1) // size + 1)
        near = writes.take(slice(*np.searchsorted(writes.line, lines)))
        by_others = (near.memory == blocks.memory[number]) & (near.thread != samples.thread[own[0]])
        meanwhile = (near.sample > own.min()) & (near.sample < own.max())
        written[rows] = (by_others & meanwhile).any()
    return written


def _is_unexplained(recording: Recording, line_size: int) -> Column:
    """A sample with an uncertain access hides nothing if no other thread uses that line."""
    unexplained = ~recording.samples.understood
    uncertain = is_uncertain(recording)
    if uncertain.any():
        accesses = cut_by_line(recording, np.arange(len(uncertain)), line_size)
        lines, firsts = accesses.number_lines()
        is_private = ~varies_by_group(lines, firsts, accesses.thread)[lines]
        unexplained[accesses.sample[uncertain[accesses.access] & is_private]] = False
    return unexplained


def bound_lost_addresses(recording: Recording, line_size: int) -> LostAddresses:
    samples, loads = recording.samples, recording.placed_loads
    found = LostAddresses(_is_unexplained(recording, line_size), np.full(len(samples), -1))
    if not loads:
        return found
    # A block that is seldom sampled may well have a writer that was never sampled there.
    pairs = group_numbers(loads.block, samples.thread[loads.sample])
    counts = sum_of_own_group(pairs, np.ones(len(loads)))
    loads = loads.take(counts >= thresholds.MIN_PLACED_LOAD_SAMPLES)
    if not loads:
        return found
    written = _written_meanwhile(recording, loads.sample, loads.block, line_size)
    found.unexplained[loads.sample[~written]] = False
    found.written_object[loads.sample[written]] = recording.blocks.object[loads.block[written]]
    return found


def others_write_during(recording: Recording, rows: Column) -> bool:
    """Returns whether other threads wrote outside the stacks between the first and the last of
    these samples, which are all of one thread."""
    writes = _write_rows(recording)
    is_stack = np.array([found.storage == "stack" for found in recording.catalogue.objects], bool)
    writers = recording.accesses.sample[writes[~is_stack[objects_of(recording, writes)]]]
    threads = recording.samples.thread[writers[(writers > rows[0]) & (writers < rows[-1])]]
    return bool((threads != recording.samples.thread[rows[0]]).any())
