"""The whole-column helpers, against the obvious loops."""

import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st

from hwcount._util.columns import History, covering, number_rows, sort_order

seeded = settings(derandomize=True, deadline=None, database=None)
small = st.integers(0, 12)
rows = st.lists(st.tuples(st.integers(-3, 3), st.one_of(small, st.integers(0, 2**64 - 1))))


def columns(pairs, kinds=(np.int64, np.uint64)):
    return [np.array([pair[n] for pair in pairs], kind) for n, kind in enumerate(kinds)]


@seeded
@given(rows)
def test_sort_order(pairs):
    assert sort_order(*columns(pairs)).tolist() == sorted(range(len(pairs)), key=pairs.__getitem__)


@seeded
@given(rows)
def test_number_rows(pairs):
    numbers, firsts = number_rows(*columns(pairs))
    distinct = sorted(set(pairs))
    assert numbers.tolist() == [distinct.index(pair) for pair in pairs]
    assert firsts.tolist() == [pairs.index(pair) for pair in distinct]


@seeded
@given(st.lists(st.tuples(small, small), unique=True), st.tuples(small, small))
def test_history(events, question):
    earlier = [event for event in events if event[0] == question[0] and event[1] <= question[1]]
    found = History(*columns(events, [int] * 2)).latest(*columns([question], [int] * 2))
    assert found[0] == (events.index(max(earlier)) if earlier else -1)


@seeded
@given(st.lists(st.tuples(small, small, small)), st.tuples(small, small))
def test_covering(ranges, question):
    address, time = question
    held = [
        (b, n) for n, (low, high, b) in enumerate(ranges) if low <= address < high and b <= time
    ]
    found = covering(*columns(ranges, [int] * 3), *columns([question], [int] * 2))
    assert found[0] == max(held, default=(0, -1))[1]
