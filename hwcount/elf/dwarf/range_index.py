"""Finding the ranges that hold an address, among ranges that may overlap."""

from bisect import bisect_right

import numpy as np

from hwcount._util.columns import Column

_FEW_ROWS = 50  # up to this many, a loop is quicker than NumPy


class RangeIndex:
    """Each range has an owner, which is a number."""

    def __init__(self, starts: Column, ends: Column, owners: Column) -> None:
        order = np.argsort(starts, kind="stable")
        self._starts = starts[order].data
        self._ends = ends[order].data
        self._owners = owners[order].data
        self._farthest_ends = np.maximum.accumulate(ends[order]).data  # up to each row

    def owners_at(self, address: int) -> list[int]:
        """Returns them in the order in which their ranges start."""
        first = bisect_right(self._farthest_ends, address)
        stop = bisect_right(self._starts, address)
        ends, owners = self._ends[first:stop], self._owners[first:stop]
        if stop - first <= _FEW_ROWS:
            return [owner for owner, end in zip(owners, ends, strict=True) if end > address]
        found: list[int] = np.asarray(owners)[np.asarray(ends) > np.uint64(address)].tolist()
        return found
