"""Heap blocks that were seen alive, and which of them held an address at a given time."""

from dataclasses import dataclass

import numpy as np

from hwcount._util.columns import Column, Table, covering, run_starts

# Blocks are looked up once a round, and only when a register points into them. So a block is
# taken to live this much before it was first seen and after it was last seen.
UNSEEN_NANOSECONDS = 150_000_000


@dataclass(frozen=True)
class HeapObservations(Table):
    space: Column
    time: Column
    address: Column
    size: Column
    origin: Column


@dataclass(frozen=True)
class BlockLifetimes(Table):
    address: Column
    size: Column
    site: Column
    origin: Column  # of the first of them
    first_seen: Column
    last_seen: Column


def lives_of(heap_observations: HeapObservations, sites: Column) -> BlockLifetimes:
    """Blocks of one site and size that follow each other at one address count as one."""
    order = np.lexsort((heap_observations.time, heap_observations.address))
    seen, sites = heap_observations.take(order), sites[order]
    first = np.flatnonzero(run_starts(seen.address, seen.size, sites))
    last = np.append(first[1:], len(seen))[: len(first)] - 1
    born = seen.take(first)
    return BlockLifetimes(
        born.address, born.size, sites[first], born.origin, born.time, seen.time[last]
    )


def find_lives(lives: BlockLifetimes, addresses: Column, times: Column, threads: Column) -> Column:
    """The life that held each address at each time, or -1."""
    ends = lives.address + lives.size
    earlier = covering(lives.address, ends, lives.first_seen, addresses, times)
    later = covering(lives.address, ends, -lives.last_seen, addresses, -times)
    earlier[times > lives.last_seen[earlier] + UNSEEN_NANOSECONDS] = -1
    later[times < lives.first_seen[later] - UNSEEN_NANOSECONDS] = -1
    found = np.where((earlier < 0) | (earlier == later), later, earlier)
    # Between the last sight of one block and the first of the next, go by which one the thread
    # is known to have used; if that is both or neither, say nothing.
    doubtful = (earlier >= 0) & (later >= 0) & (earlier != later)
    if doubtful.any():
        users = threads.astype(np.int64) << 32
        used = np.unique((users | found)[(earlier == later) & (found >= 0)])
        one, other = earlier[doubtful], later[doubtful]
        used_one, used_other = (np.isin(users[doubtful] | life, used) for life in (one, other))
        found[doubtful] = np.where(used_one == used_other, -1, np.where(used_one, one, other))
    return found
