"""The chains of calls that allocated heap blocks, from the stacks copied at the time."""

from collections import defaultdict
from typing import NamedTuple

import numpy as np

from hwcount.process_map.address_spaces import Processes
from hwcount.process_map.modules import Modules
from hwcount.process_map.unwinding import StackSnapshot, Unwinder


class AllocationStack(NamedTuple):
    """The stack at a call to the allocator."""

    pid: int
    time: int
    origin: int  # the heap library's number for the call site; see csrc/common/heap_table.h
    pc: int
    sp: int
    fp: int
    stack: bytes
    alignment: int = 0  # that the allocator promised, or 0 if that is not known


def allocation_alignments(
    stacks: list[AllocationStack], processes: Processes
) -> dict[tuple[int, int], int]:
    """Returns the largest alignment that was promised for each space and origin, where known."""
    known = [one for one in stacks if one.alignment.bit_count() == 1]
    known.sort(key=lambda one: one.alignment)
    pids, times = np.array([(one.pid, one.time) for one in known], np.int64).reshape(-1, 2).T
    pairs = zip(processes.spaces_at(pids, times).tolist(), known, strict=True)
    return {(space, one.origin): one.alignment for space, one in pairs}


def allocation_chains(
    stacks: list[AllocationStack], processes: Processes, modules: Modules, unwinder: Unwinder
) -> dict[tuple[int, int], set[int]]:
    """Returns the numbers of the call chains that were seen for each space and origin."""
    pids, times = np.array([(one.pid, one.time) for one in stacks], np.int64).reshape(-1, 2).T
    spaces = processes.spaces_at(pids, times)
    # One byte before a return address lies inside its call.
    calls = np.array([one.pc for one in stacks], np.uint64) - np.uint64(1)
    snapshots = [
        StackSnapshot(space, one.time, call, one.sp, one.fp, one.stack)
        for one, space, call in zip(stacks, spaces.tolist(), calls.tolist(), strict=True)
    ]
    places = modules.locate(spaces, calls, times).tolist()
    callers = unwinder.callers_of_snapshots(snapshots).tolist()
    chains = unwinder.chains
    chains_by_key = defaultdict(set)
    for one, space, place, chain in zip(stacks, spaces.tolist(), places, callers, strict=True):
        chains_by_key[space, one.origin].add(unwinder.chain((place, *chains[chain])))
    return chains_by_key
