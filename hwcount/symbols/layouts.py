"""The shape of a type, and the name of the part of it at an offset."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple


class Member(NamedTuple):
    name: str  # empty for a base class or an anonymous union
    offset: int
    layout: int


class Dimension(NamedTuple):
    lower: int
    length: int


@dataclass(frozen=True)
class Layout:
    """Layouts lie in one list, and refer to earlier ones by their index."""

    name: str
    size: int
    members: list[Member] = field(default_factory=list)
    element: int | None = None
    dimensions: list[Dimension] = field(default_factory=list)
    fortran: bool = False


def _subscript(layout: Layout, number: int) -> str:
    indices = []
    # The first index varies fastest in Fortran, and the last in C.
    for lower, length in layout.dimensions if layout.fortran else layout.dimensions[::-1]:
        number, index = divmod(number, length)
        indices.append(str(lower + index))
    return f"({', '.join(indices)})" if layout.fortran else f"[{']['.join(indices[::-1])}]"


def _path(layouts: Sequence[Layout], layout: Layout, offset: int, size: int) -> tuple[str, int]:
    """The path to the part that holds `offset`, and by how much that part misses `size`."""
    whole = offset == 0 and size >= layout.size
    if layout.element is not None and (step := layouts[layout.element].size):
        count = math.prod(dimension.length for dimension in layout.dimensions)
        if offset < step * count and not (whole and count > 1):
            rest, misfit = _path(layouts, layouts[layout.element], offset % step, size)
            return _subscript(layout, offset // step) + rest, misfit
    holders = [m for m in layout.members if 0 <= offset - m.offset < layouts[m.layout].size]
    choices = []
    for member in holders:
        inner = layouts[member.layout]
        if not whole or inner.size == layout.size:
            rest, misfit = _path(layouts, inner, offset - member.offset, size)
            separator = "%" if layout.fortran else "."
            choices.append((member.name and separator + member.name) + rest)
            if not misfit:  # of a union's members, take the one as wide as the access
                return choices[-1], 0
    return (choices[0], 1) if choices else ("", abs(layout.size - size))


def field_at(layouts: Sequence[Layout], layout: int, offset: int, size: int) -> str:
    """What follows a variable's name, such as "[1].hits"."""
    return _path(layouts, layouts[layout], offset, size)[0]
