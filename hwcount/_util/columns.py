"""Whole-column operations that several stages need."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, fields
from itertools import pairwise
from typing import Any, Self, TypeAlias

import numpy as np
from numpy.typing import NDArray

Column: TypeAlias = NDArray[Any]


@dataclass(frozen=True)
class Table:
    """A subclass is a dataclass whose fields are columns of one length."""

    def columns(self) -> dict[str, Column]:
        return {field.name: getattr(self, field.name) for field in fields(self)}

    def __len__(self) -> int:
        return len(getattr(self, fields(self)[0].name))

    def take(self, rows: Column | slice) -> Self:
        return type(self)(*(column[rows] for column in self.columns().values()))

    @classmethod
    def join(cls, parts: Sequence[Self]) -> Self:
        columns = {}
        for field in fields(cls):
            columns[field.name] = np.concatenate([getattr(part, field.name) for part in parts])
        return cls(**columns)


def run_starts(*columns: Column) -> Column:
    """Returns True at the first row, and wherever a column differs from the row before."""
    starts = np.zeros(len(columns[0]), bool)
    starts[:1] = True
    for column in columns:
        starts[1:] |= column[1:] != column[:-1]
    return starts


def distinct_values(column: Column) -> Column:
    """Returns them in rising order. `np.unique` hashes integers, which takes many times longer."""
    ordered = np.sort(column)
    distinct: Column = ordered[run_starts(ordered)]
    return distinct


def sort_order(*columns: Column) -> Column:
    """Returns the stable order by these integer columns. The first is the most significant."""
    if not len(columns[0]):
        return np.zeros(0, np.intp)
    # One sort of packed keys is several times faster than lexsort, where they fit in a word.
    lows = [int(column.min()) for column in columns]
    widths = [(int(c.max()) - low).bit_length() for c, low in zip(columns, lows, strict=True)]
    row_bits = len(columns[0]).bit_length()
    if sum(widths) > 64:
        return np.lexsort(columns[::-1])
    packed = np.zeros(len(columns[0]), np.uint64)
    for column, low, width in zip(columns, lows, widths, strict=True):
        packed <<= np.uint64(width)
        packed += column.astype(np.uint64)
        packed -= np.uint64(low % (1 << 64))
    if sum(widths) + row_bits > 64:
        return np.argsort(packed, kind="stable")
    # With the row's number in its low bits, a plain sort is stable and gives the order itself.
    packed <<= np.uint64(row_bits)
    packed |= np.arange(len(packed), dtype=np.uint64)
    packed.sort()
    packed &= np.uint64((1 << row_bits) - 1)
    return packed.view(np.int64)


def number_rows(*columns: Column) -> tuple[Column, Column]:
    """Numbers the distinct rows in sorted order.

    Returns the number of each row, and the first row that has each number.
    """
    order = sort_order(*columns)
    starts = np.zeros(len(order), bool)
    for column in columns:
        starts |= run_starts(column[order])
    numbers = np.empty(len(order), np.int32)
    numbers[order] = np.cumsum(starts, dtype=np.int32) - 1
    return numbers, order[starts]


def groups(keys: Column) -> Iterator[tuple[int, Column]]:
    """Yields each distinct key with its rows, in rising order of both."""
    order = sort_order(keys)
    bounds = [*np.flatnonzero(run_starts(keys[order])).tolist(), len(keys)]
    for start, end in pairwise(bounds):
        yield int(keys[order[start]]), order[start:end]


class History:
    """This holds events that have a key and a time, and finds what last happened to a key."""

    def __init__(self, keys: Column, times: Column) -> None:
        self.order = np.lexsort((times, keys))
        self.keys = keys[self.order]
        self._distinct = distinct_values(keys)
        self._times = np.sort(times)
        self._ranks = self._rank(self.keys, times[self.order])

    def _rank(self, keys: Column, times: Column) -> Column:
        key_rank = np.searchsorted(self._distinct, keys)
        return key_rank * (len(self._times) + 1) + np.searchsorted(self._times, times, "right")

    def position(self, keys: Column, times: Column) -> Column:
        """Returns where in `order` the first event after each (key, time) stands."""
        return np.searchsorted(self._ranks, self._rank(keys, times), "right")

    def latest(self, keys: Column, times: Column) -> Column:
        """Returns the row of the last event of each key at or before each time, or -1."""
        if not len(self.keys):
            return np.full(len(keys), -1)
        before = self.position(keys, times) - 1
        return np.where((before >= 0) & (self.keys[before] == keys), self.order[before], -1)


def covering(
    starts: Column, ends: Column, births: Column, addresses: Column, times: Column
) -> Column:
    """Returns for each address the youngest range that held it at its time, or -1."""
    order = sort_order(addresses)
    lows, highs = np.searchsorted(addresses[order], [starts, ends])
    times = times[order]
    owners = np.full(len(order), -1, np.int32)
    by_birth = np.argsort(births, kind="stable")
    for row in by_birth[(highs > lows)[by_birth]].tolist():
        span = slice(lows[row], highs[row])
        owners[span][times[span] >= births[row]] = row
    found = np.empty_like(owners)
    found[order] = owners
    return found
