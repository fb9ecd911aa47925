"""Heap blocks that were seen alive, and which of them held an address at a given time."""

from dataclasses import dataclass

import numpy as np

from hwcount._util.columns import Column, Table, covering, run_starts

# Blocks are looked up once a round, and only when a register points into them. So a block is
# taken to live this much before it was first seen and after it was last seen.
_UNSEEN_LIFE_NS = 150_000_000


@dataclass(frozen=True)
class HeapObservations(Table):
    """Each row says that a block was alive at a time."""

    space: Column
    time: Column
    address: Column
    size: Column
    origin: Column  # the heap library's number for the call site; see csrc/heap/table.h


@dataclass(frozen=True)
class BlockLifetimes(Table):
    address: Column
    size: Column
    site: Column
    origin: Column  # of its first observation
    first_seen: Column
    last_seen: Column


def block_lifetimes(heap_observations: HeapObservations, sites: Column) -> BlockLifetimes:
    """Returns the lifetimes of the blocks. `sites` has each observation's allocation site.

    Blocks of one site and size that follow each other at one address count as one.
    """
    order = np.lexsort((heap_observations.time, heap_observations.address))
    observations = heap_observations.take(order)
    sites = sites[order]
    firsts = np.flatnonzero(run_starts(observations.address, observations.size, sites))
    lasts = np.append(firsts[1:], len(observations))[: len(firsts)] - 1
    return BlockLifetimes(
        address=observations.address[firsts],
        size=observations.size[firsts],
        site=sites[firsts],
        origin=observations.origin[firsts],
        first_seen=observations.time[firsts],
        last_seen=observations.time[lasts],
    )


def find_blocks(lives: BlockLifetimes, addresses: Column, times: Column, threads: Column) -> Column:
    """Returns the index of the block that held each address at each time, or -1."""
    ends = lives.address + lives.size
    # These are the last block seen there before that time, and the first seen there after it.
    earlier = covering(lives.address, ends, lives.first_seen, addresses, times)
    later = covering(lives.address, ends, -lives.last_seen, addresses, -times)
    earlier[times > lives.last_seen[earlier] + _UNSEEN_LIFE_NS] = -1
    later[times < lives.first_seen[later] - _UNSEEN_LIFE_NS] = -1
    found = np.where(earlier < 0, later, earlier)

    # Between the last sight of one block and the first of the next, go by which one the thread
    # is known to have used. If that is both or neither, say nothing.
    between = (earlier >= 0) & (later >= 0) & (earlier != later)
    if between.any():
        thread_bits = threads.astype(np.int64) << 32
        certain = (earlier == later) & (found >= 0)
        known_uses = np.unique((thread_bits | found)[certain])
        used_earlier = np.isin(thread_bits[between] | earlier[between], known_uses)
        used_later = np.isin(thread_bits[between] | later[between], known_uses)
        used = np.where(used_earlier, earlier[between], later[between])
        found[between] = np.where(used_earlier == used_later, -1, used)
    return found
