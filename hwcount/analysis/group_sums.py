"""Whole-column sums over groups of rows.

`groups` gives each row the number of its group. The numbers run from 0 with no gaps, as
`number_rows` makes them.
"""

import numpy as np

from hwcount._util.columns import Column, number_rows

_MAX_BUSIEST_GROUPS = 200


def group_numbers(*columns: Column) -> Column:
    """Returns each row's group. The rows of one group are equal in all these columns."""
    return number_rows(*columns)[0]


def first_rows(*columns: Column) -> Column:
    """Returns the first row with each combination of values, in the order of the values."""
    return number_rows(*columns)[1]


def sum_of_own_group(groups: Column, values: Column) -> Column:
    """Returns, for each row, the sum of the values in its group."""
    sums: Column = np.bincount(groups, values)[groups]
    return sums


def mean_of_own_group(groups: Column, values: Column) -> Column:
    """Returns, for each row, the mean of the values in its group."""
    means: Column = sum_of_own_group(groups, values) / np.bincount(groups)[groups]
    return means


def any_by_group(groups: Column, flags: Column) -> Column:
    """Returns, for each group, whether any of its rows has the flag."""
    found: Column = np.bincount(groups, flags) > 0
    return found


def varies_by_group(groups: Column, firsts: Column, values: Column) -> Column:
    """Returns, for each group, whether its values differ. `firsts` is each group's first row."""
    return any_by_group(groups, values != values[firsts][groups])


def distinct_by_group(groups: Column, values: Column) -> Column:
    """Returns, for each group, how many distinct values it has."""
    return np.bincount(groups[first_rows(groups, values)])


def largest_first(values: Column) -> Column:
    """Returns the order from the largest value to the smallest. Equal values keep their order."""
    return np.argsort(-values, kind="stable")


def evenly_thinned(rows: Column, limit: int) -> Column:
    """Returns at most `limit` of the rows, evenly spaced."""
    return rows[:: len(rows) // limit + 1]


def busiest_groups(rows: Column, weights: Column, *keys: Column) -> list[tuple[int, int]]:
    """Returns a row and the whole weight of each of the busiest groups with equal keys."""
    numbers, firsts = number_rows(*keys)
    totals = np.bincount(numbers, weights[rows])
    chosen = largest_first(totals)[:_MAX_BUSIEST_GROUPS]
    return [(int(rows[firsts[number]]), int(totals[number])) for number in chosen]
