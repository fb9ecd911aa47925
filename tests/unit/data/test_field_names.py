"""The name of a field, and the edit that is advised for it, from layouts alone."""

import pytest

from hwcount.analysis.advice.edits import edit_for
from hwcount.data.access_paths import AccessPath, spelled
from hwcount.data.types import Dimension, Layout, Member

LAYOUTS = [
    Layout("long", 8),
    Layout("double", 8),
    Layout("int", 4),
    Layout("union value", 8, [Member("whole", 0, 0), Member("real", 0, 1), Member("low", 0, 2)]),
    Layout("struct cell", 16, [Member("named", 0, 3), Member("", 8, 3)]),
    Layout("long[2]", 16, [], 0, [Dimension(0, 2)]),
]


@pytest.mark.parametrize(
    ("offset", "size", "field"),
    [(0, 8, "p->named+0x0"), (8, 8, "(*p)+0x8"), (0, 4, "p->named.low"), (8, 4, "p->low")],
)
def test_member_of_a_union_is_not_guessed(offset, size, field):
    assert spelled(AccessPath("p", 4, "pointer").steps(LAYOUTS, offset, size)) == field


def test_padding_rows_is_not_advised_for_threads_in_columns():
    steps = (AccessPath("rows", 5, "elements").steps(LAYOUTS, offset, 8) for offset in (8, 16))
    assert "Make the thread the first index" in edit_for(LAYOUTS, *steps, False, True, 64)
