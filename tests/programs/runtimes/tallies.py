"""Numba counts in a global array, and then in a local one."""

import time

import numba
import numpy as np


@numba.njit
def make_marks(count):
    return np.arange(count) % 2


@numba.njit(parallel=True)
def tally(marks, table):
    for row in numba.prange(2):  # loop
        for mark in marks:
            table[row, mark] += 1


def repeat(make_table):
    end = time.monotonic() + 0.4
    while time.monotonic() < end:
        tally(marks, make_table())


def main():
    local_table = np.zeros((2, 2), np.int64)
    repeat(lambda: local_table)


marks = make_marks(2_000_000)
global_table = np.zeros((2, 3), np.int64)
tally(marks, global_table)
repeat(lambda: global_table)
main()
