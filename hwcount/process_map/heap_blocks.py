"""Heap blocks that were seen alive, and which of them held an address at a given time."""

from dataclasses import dataclass, replace

import numpy as np

from hwcount._util.columns import Column, Table, covering, run_starts

# Blocks are looked up once a round, and only when a register points into them. So a block is
# taken to live this much before it was first seen and after it was last seen.
_UNSEEN_LIFE_NS = 150_000_000
_NO_SITE = -1  # of a time in which a block's memory may have held one that was skipped


@dataclass(frozen=True)
class HeapObservations(Table):
    """Each row says that a block was alive at a time.

    A size of 0 says that no recorded block held the address, in a process that skips some blocks.
    """

    space: Column
    time: Column
    address: Column
    size: Column
    origin: Column  # the heap library's number for the call site; see csrc/common/heap_table.h


@dataclass(frozen=True)
class BlockLifetimes(Table):
    address: Column
    size: Column
    site: Column
    origin: Column  # of its first observation
    first_seen: Column
    last_seen: Column


def _merge_observations(heap_observations: HeapObservations, sites: Column) -> BlockLifetimes:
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


def _blocks_before_and_after(
    lives: BlockLifetimes, addresses: Column, times: Column
) -> tuple[Column, Column]:
    """Returns the last block seen at each address before its time, and the first seen after it."""
    ends = lives.address + lives.size
    earlier = covering(lives.address, ends, lives.first_seen, addresses, times)
    later = covering(lives.address, ends, -lives.last_seen, addresses, -times)
    return earlier, later


def block_lifetimes(observations: HeapObservations, sites: Column) -> BlockLifetimes:
    """Returns the lifetimes of the blocks. `sites` has each observation's allocation site.

    Blocks of one site and size that follow each other at one address count as one, unless that
    address was seen vacant in between.
    """
    is_block = observations.size > 0
    blocks, sites = observations.take(is_block), sites[is_block]
    lives = _merge_observations(blocks, sites)
    vacancies = observations.take(~is_block)
    if not len(vacancies):
        return lives

    # A vacancy stands in for the blocks that were there before and after it, and so bounds them.
    parts = [blocks]
    for found in _blocks_before_and_after(lives, vacancies.address, vacancies.time):
        known = found[found >= 0]
        in_block = vacancies.take(found >= 0)
        parts.append(replace(in_block, address=lives.address[known], size=lives.size[known]))
    joined = HeapObservations.join(parts)
    return _merge_observations(
        joined, np.pad(sites, (0, len(joined) - len(sites)), constant_values=_NO_SITE)
    )


def find_blocks(lives: BlockLifetimes, addresses: Column, times: Column, threads: Column) -> Column:
    """Returns the index of the block that held each address at each time, or -1."""
    if not len(lives):
        return np.full(len(addresses), -1, np.int32)
    earlier, later = _blocks_before_and_after(lives, addresses, times)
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
    found[lives.site[found] == _NO_SITE] = -1
    return found
