"""The names that a `with` block gives to Python's arrays and code, and its hold on the arrays."""

import sys
import time
import weakref

import numpy as np
import pytest

from hwcount.data.access_paths import AccessPath, spelled
from hwcount.symbols.data.buffers import arrays_among, named_buffer, variables_of


@pytest.mark.parametrize(
    ("view", "index"),
    [
        (lambda a: a, (2, 1)),
        (lambda a: a.T, (1, 2)),
        (lambda a: a[::-1, ::2], (1, 2)),
        (lambda a: a[None, 1:, 3], (0, 2)),
    ],
)
def test_index_follows_the_strides(view, index):
    array, layouts = view(np.zeros((4, 6))), []
    buffer = named_buffer("a", array)
    offset = array.ctypes.data + int(np.dot(index, array.strides)) - buffer.address
    assert (
        spelled(AccessPath("a", buffer.add_layout(layouts)).steps(layouts, offset, 8))
        == f"a{list(index)}"
    )


def test_structured_array():
    buffer, layouts = named_buffer("a", np.zeros(3, [("hits", "i8"), ("misses", "i4")])), []
    assert (
        spelled(AccessPath("a", buffer.add_layout(layouts)).steps(layouts, 20, 4))
        == "a[1]['misses']"
    )


@pytest.mark.parametrize(
    ("dtype", "field"), [("U2", "a[1]"), ([("sums", "i8", (2,))], "a[0]['sums'][1]")]
)
def test_field_suits_the_dtype(dtype, field):
    layouts = []
    access_path = AccessPath("a", named_buffer("a", np.zeros(2, dtype)).add_layout(layouts))
    assert spelled(access_path.steps(layouts, 8, 8)) == field


def test_broadcast_view_does_not_take_the_name():
    sums = np.zeros(4)
    assert arrays_among({"wide": np.broadcast_to(sums, (9, 4)), "sums": sums})[0].name == "sums"


def test_dropped_buffer_leaves_nothing_on_its_array():
    owner = np.zeros(9)
    named_buffer("a", owner)
    assert weakref.getweakrefs(owner) == []


@pytest.mark.parametrize("released", [False, True])
def test_buffer_names_memory_only_while_its_array_lives(released):
    owner = np.zeros(9)
    buffer = named_buffer("a", owner)
    if released:
        buffer.release()
    buffer.settle_time()
    assert buffer.until > time.monotonic_ns()
    del owner
    buffer.settle_time()
    assert buffer.until <= time.monotonic_ns()


def test_looking_at_a_frame_keeps_none_of_its_arrays():
    owner = np.zeros(9)
    gone = weakref.ref(owner)
    names = list(variables_of(sys._getframe()))
    del owner
    assert gone() is None
    assert names.index("owner") < names.index("pytest")  # locals before globals


def test_looking_at_a_frame_leaves_the_users_locals(kept=1):
    own = locals()
    variables_of(sys._getframe())
    assert own["kept"] == 1
