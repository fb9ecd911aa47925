"""perf_mem_data_src: what kind of access a sample is of, and where its data came from."""

from collections.abc import Sequence

import numpy as np

from hwcount._util.columns import Column

LEVELS = (None, "L1", "LFB", "L2", "L3", "L4", "cache", "RAM", "uncached", "IO", "CXL", "PMEM")
LOCAL, REMOTE = 1, 2

# The first bit of each field, from linux/perf_event.h.
_OP, _LEVEL_FLAGS, _SNOOP, _LEVEL_NUMBER, _IS_REMOTE, _SNOOPX, _HOPS = 0, 5, 19, 33, 37, 38, 43

_OP_BITS, _OP_LOAD, _OP_STORE = np.uint64(0x1F), 2, 4
_HIT, _MISS, _REMOTE_RAM, _REMOTE_CACHE = 0x2, 0x4, 0x300, 0xC00
_SNOOP_KNOWN, _SNOOP_HITM, _SNOOPX_PEER = 0x1E, 0x10, 2
_FLAG_OF_LEVEL = {
    "L1": 0x8,
    "LFB": 0x10,
    "L2": 0x20,
    "L3": 0x40,
    "RAM": 0x80 | _REMOTE_RAM,
    "cache": _REMOTE_CACHE,
    "IO": 0x1000,
    "uncached": 0x2000,
}
_LEVEL_OF_NUMBER = {
    1: "L1",
    2: "L2",
    3: "L3",
    4: "L4",
    5: "L2",
    6: "cache",
    8: "uncached",
    9: "CXL",
    10: "IO",
    11: "cache",
    12: "LFB",
    13: "RAM",
    14: "PMEM",
}


def encode(
    op: int, level: str | None, hit: bool = True, peer: bool = False, remote: bool = False
) -> int:
    """Returns the word that says these things. `op` is 0 for a load and 1 for a store."""
    word = _OP_STORE if op else _OP_LOAD
    if level:
        word |= (_FLAG_OF_LEVEL[level] | (_HIT if hit else _MISS)) << _LEVEL_FLAGS
    if remote:
        word |= 1 << _IS_REMOTE
    if peer:
        word |= _SNOOPX_PEER << _SNOOPX
    return word


def label_stores(samples: Column, store_events: Sequence[int]) -> None:
    """Marks the samples of these events as stores. Old kernels leave Ice Lake's stores unmarked,
    and most call the stores of E-cores loads."""
    if store_events:
        rows, words = np.isin(samples["event"], store_events), samples["data_source"]
        words[rows] = words[rows] & ~_OP_BITS | np.uint64(_OP_STORE)


class DataSources:
    """This decodes a column of such words. Each has level flags, a level number, or both."""

    def __init__(self, words: Column) -> None:
        self._words = words

    def _field(self, first_bit: int, bits: int) -> Column:
        field: Column = (self._words >> np.uint64(first_bit)).astype(np.uint16) & (1 << bits) - 1
        return field

    def _has(self, first_bit: int, flags: int) -> Column:
        found: Column = self._words & np.uint64(flags << first_bit) != 0
        return found

    @property
    def loads(self) -> Column:
        return self._has(_OP, _OP_LOAD)

    @property
    def stores(self) -> Column:
        stores: Column = self._has(_OP, _OP_STORE) & ~self.loads
        return stores

    @property
    def levels(self) -> Column:
        """Returns indices in LEVELS. A miss gives 0, since it says only where the data was not."""
        by_number = np.array([LEVELS.index(_LEVEL_OF_NUMBER.get(n)) for n in range(16)], np.uint8)
        levels: Column = by_number[self._field(_LEVEL_NUMBER, 4)]
        for name, flag in _FLAG_OF_LEVEL.items():
            levels[(levels == 0) & self._has(_LEVEL_FLAGS, flag)] = LEVELS.index(name)
        levels[self._has(_LEVEL_FLAGS, _MISS) & ~self._has(_LEVEL_FLAGS, _HIT)] = 0
        return levels

    @property
    def stores_missing_l1(self) -> Column:
        beyond_l1 = self.levels > LEVELS.index("L1")
        missed: Column = self.stores & (self._has(_LEVEL_FLAGS, _MISS) | beyond_l1)
        return missed

    @property
    def undescribed(self) -> Column:
        """Returns whether the kernel said nothing of hits, misses or levels."""
        unknown: Column = ~self._has(_LEVEL_FLAGS, _HIT | _MISS) & (self.levels == 0)
        return unknown

    @property
    def snooped(self) -> Column:
        """Returns whether the CPU said anything of other caches."""
        return self._has(_SNOOP, _SNOOP_KNOWN)

    def _how_far(self, found: Column) -> Column:
        # perf c2c counts some of AMD's twice, and calls another CCX of the same node remote.
        hops = self._field(_HOPS, 3)
        flagged = self._has(_IS_REMOTE, 1) | self._has(_LEVEL_FLAGS, _REMOTE_CACHE)
        remote = (hops >= 2) | ((hops == 0) & flagged)
        # Newer Intel cores describe stores as if they were loads, so only loads count.
        distances: Column = (found & self.loads) * (LOCAL + remote.astype(np.uint8))
        return distances

    @property
    def hitm(self) -> Column:
        """Returns 0, LOCAL or REMOTE for a load that found its line modified in another cache."""
        return self._how_far(self._has(_SNOOP, _SNOOP_HITM))

    @property
    def peer(self) -> Column:
        """Returns the same for Arm, which says that a core had the line but not in what state."""
        return self._how_far(self._has(_SNOOPX, _SNOOPX_PEER))
