"""The shape of a type, and the name of the part of it at an offset."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

_MAX_TYPE = 1 << 62
_MAX_PARTS = 300  # that are tried for one name: each union in a union multiplies them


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
    language: str = "c"  # or c++, fortran, rust, numpy
    strides: list[int] = field(default_factory=list)  # in bytes, if the elements are not packed


def is_plausible(layout: Layout) -> bool:
    """One that damaged DWARF or a damaged recording gives may not be."""
    return (
        all(0 <= n < _MAX_TYPE for n in (layout.size, *(m.offset for m in layout.members)))
        and all(abs(low) >> 64 == 0 and 0 < n < _MAX_TYPE for low, n in layout.dimensions)
        and len(layout.strides) in (0, len(layout.dimensions))
    )


class Step(NamedTuple):
    """One part of a field's name, such as "[1]" or ".hits", and the layout that it leads to."""

    text: str
    layout: int


def _strided(layout: Layout, offset: int, element_size: int) -> tuple[str, int] | None:
    indices = [0] * len(layout.strides)
    for axis in sorted(range(len(indices)), key=lambda axis: -abs(layout.strides[axis])):
        stride, length = layout.strides[axis], layout.dimensions[axis].length
        if stride and length > 1:
            index, offset = divmod(offset, abs(stride))
            indices[axis] = index if stride > 0 else length - 1 - index
            if index >= length:
                return None
    return (f"[{', '.join(map(str, indices))}]", offset) if offset < element_size else None


def _subscript(layout: Layout, offset: int, element_size: int) -> tuple[str, int] | None:
    """With the offset in that element."""
    if layout.strides:
        return _strided(layout, offset, element_size)
    (number, inside), fortran, indices = (
        divmod(offset, element_size),
        layout.language == "fortran",
        [],
    )
    # The first index varies fastest in Fortran, and the last in C.
    for lower, length in layout.dimensions if fortran else layout.dimensions[::-1]:
        number, index = divmod(number, length)
        indices.append(str(lower + index))
    text = f"({', '.join(indices)})" if fortran else f"[{']['.join(indices[::-1])}]"
    return None if number else (text, inside)


def is_offset(step: Step) -> bool:
    """It stands where several members could be meant."""
    return step.text.startswith("+")


def _is_scalar(layout: Layout) -> bool:
    return layout.element is None and not layout.members


def _selector(record: Layout, member: Member) -> str:
    if record.name.startswith("ArcInner<") and member.name == "data":  # Rust goes there unasked
        return ""
    return {"fortran": "%", "numpy": ""}.get(record.language, ".") + member.name


def _path(
    layouts: Sequence[Layout], number: int, offset: int, size: int, tries: Iterator[int]
) -> tuple[list[Step], int]:
    """The path to the part that holds `offset`, and by how much that part misses `size`."""
    if next(tries, None) is None:
        return [], 0
    layout = layouts[number]
    whole = offset == 0 and size >= layout.size
    if layout.element is not None and (step := layouts[layout.element].size):
        several = math.prod(dimension.length for dimension in layout.dimensions) > 1
        found = _subscript(layout, offset, step)
        if found and (layout.strides or not (whole and several)):
            rest, misfit = _path(layouts, layout.element, found[1], size, tries)
            return [Step(found[0], layout.element), *rest], misfit
    holders = [m for m in layout.members if 0 <= offset - m.offset < layouts[m.layout].size]
    choices: list[tuple[list[Step], int]] = []
    for member in holders:
        if not whole or layouts[member.layout].size == layout.size:
            rest, misfit = _path(layouts, member.layout, offset - member.offset, size, tries)
            if member.name:
                choices.append(([Step(_selector(layout, member), member.layout), *rest], misfit))
            elif rest and is_offset(rest[0]):  # which counts from the last name
                choices.append(([Step(f"+{offset:#x}", member.layout)], misfit))
            elif rest:
                choices.append((rest, misfit))
    # Only the width of the access can tell a union's members, or bit-fields, apart.
    fitting = [choice for choice in choices if not choice[1]]
    scalars = [choice for choice in fitting if _is_scalar(layouts[choice[0][-1].layout])]
    best = scalars or fitting or choices
    if len(best) > 1:
        return [Step(f"+{offset:#x}", number)], best[0][1]
    return best[0] if best else ([], abs(layout.size - size))


def steps_to(layouts: Sequence[Layout], layout: int, offset: int, size: int) -> list[Step]:
    """What follows a variable's name, such as "[1]" and ".hits"."""
    return _path(layouts, layout, offset, size, iter(range(_MAX_PARTS)))[0]
