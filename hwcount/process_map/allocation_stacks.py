"""The chains of calls that allocated heap blocks, from the stacks copied at the time."""

from collections import defaultdict
from typing import NamedTuple

import numpy as np

from hwcount.process_map.address_spaces import Processes
from hwcount.process_map.modules import Modules
from hwcount.process_map.unwinding import Frames, StackCopies, Unwinder

_MAX_DEPTH_FRAMES = 24


class AllocationStack(NamedTuple):
    """The stack at a call to the allocator."""

    pid: int
    time: int
    origin: int  # the heap library's number for the call site; see csrc/heap/table.h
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
    numbers = [(one.pid, one.time, one.origin, one.pc, one.sp, one.fp) for one in stacks]
    columns = np.array(numbers, np.uint64).reshape(-1, 6).T
    pids, times, origins = columns[:3].astype(np.int64)
    pc, sp, fp = columns[3:]
    spaces = processes.spaces_at(pids, times)
    # One byte before a return address lies inside its call.
    places = modules.locate(spaces, pc - np.uint64(1), times)

    # The stacks lie one after another in `words`, whose last word keeps it from being empty.
    words = np.frombuffer(b"".join([*(one.stack for one in stacks), bytes(8)]), np.uint64)
    sizes = np.array([len(one.stack) for one in stacks], np.uint64)
    offsets = np.cumsum(sizes) - sizes
    chains = unwinder.unwind(
        Frames(spaces, times, places, sp, fp, np.zeros_like(pc)),
        StackCopies(sp, offsets, sizes),
        words,
        _MAX_DEPTH_FRAMES,
        with_first=True,
    )
    keys = zip(spaces.tolist(), origins.tolist(), strict=True)
    chains_by_key = defaultdict(set)
    for key, chain in zip(keys, chains.tolist(), strict=True):
        chains_by_key[key].add(chain)
    return chains_by_key
