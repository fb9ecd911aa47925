"""Finding the ranges that hold an address, among ranges that may overlap."""

from bisect import bisect_right

import numpy as np

from hwcount._util.columns import Column


class RangeIndex:
    """Each range has an owner, which is a number."""

    def __init__(self, starts: Column, ends: Column, owners: Column) -> None:
        order = np.argsort(starts, kind="stable")
        self._starts = starts[order].data
        self._ends = ends[order]
        self._owners = owners[order]
        self._farthest_ends = np.maximum.accumulate(self._ends).data  # up to each row

    def owners_at(self, address: int) -> list[int]:
        """Returns them in the order in which their ranges start."""
        first = bisect_right(self._farthest_ends, address)
        stop = bisect_right(self._starts, address)
        if stop - first <= 1:
            owners = self._owners[first:stop]
        else:
            owners = self._owners[first:stop][self._ends[first:stop] > np.uint64(address)]
        found: list[int] = owners.tolist()
        return found
