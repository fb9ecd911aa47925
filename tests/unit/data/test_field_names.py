"""The name of a field, from layouts alone."""

import pytest

from hwcount.data.access_paths import AccessPath, spelled
from hwcount.data.types import Layout, Member

LAYOUTS = [
    Layout("long", 8),
    Layout("double", 8),
    Layout("int", 4),
    Layout("union value", 8, [Member("whole", 0, 0), Member("real", 0, 1), Member("low", 0, 2)]),
    Layout("struct cell", 16, [Member("named", 0, 3), Member("", 8, 3)]),
]


@pytest.mark.parametrize(
    ("offset", "size", "field"),
    [(0, 8, "p->named+0x0"), (8, 8, "(*p)+0x8"), (0, 4, "p->named.low"), (8, 4, "p->low")],
)
def test_member_of_a_union_is_not_guessed(offset, size, field):
    assert spelled(AccessPath("p", 4, "pointer").steps(LAYOUTS, offset, size)) == field
