"""The chains of calls that allocated heap blocks, from the stacks copied at the time."""

from collections import defaultdict
from typing import NamedTuple

import numpy as np

from hwcount.process_map.address_spaces import Processes
from hwcount.process_map.modules import Modules
from hwcount.process_map.unwinding import Frames, StackCopies, Unwinder

ALLOCATION_DEPTH = 24


class AllocationStack(NamedTuple):
    """The stack at a call to the allocator."""

    pid: int
    time: int
    origin: int
    pc: int
    sp: int
    fp: int
    stack: bytes


def allocation_chains(
    snapshots: list[AllocationStack], processes: Processes, modules: Modules, unwinder: Unwinder
) -> dict[tuple[int, int], set[int]]:
    fields = np.array([snapshot[:-1] for snapshot in snapshots], np.uint64).reshape(-1, 6)
    pids, times, origins = fields[:, :3].T.astype(np.int64)
    pc, sp, fp = fields[:, 3:].T
    sizes = np.array([len(snapshot.stack) for snapshot in snapshots], np.uint64)
    words = np.frombuffer(b"".join([*(s.stack for s in snapshots), bytes(8)]), np.uint64)
    spaces = processes.spaces_at(pids, times)
    places = modules.locate(spaces, pc - np.uint64(1), times)
    chains = unwinder.unwind(
        Frames(spaces, times, places, sp, fp, np.zeros_like(pc)),
        StackCopies(sp, np.cumsum(sizes) - sizes, sizes),
        words,
        ALLOCATION_DEPTH,
        with_first=True,
    )
    found = defaultdict(set)
    for space, origin, chain in zip(
        spaces.tolist(), origins.tolist(), chains.tolist(), strict=True
    ):
        found[space, origin].add(chain)
    return found
