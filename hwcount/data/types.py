"""The shape of a type, and the name of the part of it at an offset."""

import math
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Literal, NamedTuple, TypeAlias

_MAX_TYPE_BYTES = 1 << 62
_MAX_PARTS_TRIED = 300  # for one name: each union in a union multiplies them
_SUBSCRIPT = re.compile(r"[\[(][-\d]")
CLOSURE = "{closure}"  # the name of every closure's layout
CONTROL_BLOCK = "control block of shared_ptr<"  # how the name of such a layout begins
_COUNTED_BLOCKS = (CONTROL_BLOCK, "ArcInner<", "RcInner<", "RcBox<")

# Some members are not written in the source as members. A closure's are the variables that it
# captured. A block with reference counts holds those and a payload. "wrapped" is the only member
# of a class, which adds nothing to the name of the field that has that class.
Role: TypeAlias = Literal["plain", "capture", "count", "payload", "wrapped"]


class Member(NamedTuple):
    name: str  # empty for a base class or an anonymous union
    offset: int
    layout: int


class Dimension(NamedTuple):
    lower: int
    length: int


class Declaration(NamedTuple):
    """Where the source defines a record or a variable."""

    name: str  # as it stands there. It is empty for a struct that only a typedef names.
    file: str
    line: int
    library: bool  # it is in the system's headers


@dataclass(frozen=True)
class Layout:
    """Layouts lie in one list, and refer to earlier ones by their index."""

    name: str
    size: int
    members: list[Member] = field(default_factory=list)
    element: int | None = None
    dimensions: list[Dimension] = field(default_factory=list)
    language: str = "c"  # or c++, fortran, rust, go, numpy, python
    strides: list[int] = field(default_factory=list)  # in bytes, if the elements are not packed
    declared: Declaration | None = None  # only for a record
    keyword: str | None = None  # of a record: struct, class or union
    is_bit_field: bool = False
    alignment: int | None = None  # in bytes, if it is known


def alignment_of(number: int) -> int:
    """Returns the largest power of two that divides a number other than 0."""
    return number & -number


def is_plausible(layout: Layout) -> bool:
    """Returns whether a type could have this layout. A damaged file may give one that none has."""
    sizes = [layout.size, *(member.offset for member in layout.members)]
    return (
        all(0 <= size < _MAX_TYPE_BYTES for size in sizes)
        and all(abs(dimension.lower) < 1 << 64 for dimension in layout.dimensions)
        and all(0 < dimension.length < _MAX_TYPE_BYTES for dimension in layout.dimensions)
        and len(layout.strides) in (0, len(layout.dimensions))
    )


class Step(NamedTuple):
    """This is one part of a field's name, such as "[1]" or ".hits", and the layout it leads to."""

    text: str
    layout: int
    role: Role = "plain"


class _Subscript(NamedTuple):
    text: str
    offset_in_element: int


class _FieldMatch(NamedTuple):
    steps: list[Step]
    size_error: int  # the bytes by which the part that they name differs from the access


def _strided_subscript(layout: Layout, offset: int, element_size: int) -> _Subscript | None:
    indices = [0] * len(layout.strides)
    for axis in sorted(range(len(indices)), key=lambda axis: -abs(layout.strides[axis])):
        stride, length = layout.strides[axis], layout.dimensions[axis].length
        if stride and length > 1:
            index, offset = divmod(offset, abs(stride))
            if index >= length:
                return None
            indices[axis] = index if stride > 0 else length - 1 - index
    if offset >= element_size:
        return None
    return _Subscript(f"[{', '.join(map(str, indices))}]", offset)


def _subscript(layout: Layout, offset: int, element_size: int) -> _Subscript | None:
    """Returns the subscript of the element at `offset`, or None if no element is there."""
    if layout.strides:
        return _strided_subscript(layout, offset, element_size)
    number, offset_in_element = divmod(offset, element_size)
    is_fortran = layout.language == "fortran"
    fastest_first = layout.dimensions if is_fortran else layout.dimensions[::-1]
    indices = []
    for lower, length in fastest_first:
        number, index = divmod(number, length)
        indices.append(str(lower + index))
    if number:
        return None
    text = f"({', '.join(indices)})" if is_fortran else f"[{']['.join(indices[::-1])}]"
    return _Subscript(text, offset_in_element)


def is_offset(step: Step) -> bool:
    """Returns whether the step is a bare offset, which stands where several members could."""
    return step.text.startswith("+")


def is_subscript(step: Step) -> bool:
    return bool(_SUBSCRIPT.match(step.text))


def _is_scalar(layout: Layout) -> bool:
    return layout.element is None and not layout.members


def is_counted_block(layout: Layout) -> bool:
    """Returns whether it is what an Arc or a shared_ptr allocates."""
    return layout.name.startswith(_COUNTED_BLOCKS)


def _member_step(record: Layout, member: Member) -> Step:
    selector = {"fortran": "%", "numpy": ""}.get(record.language, ".")
    role: Role = "plain"
    if record.name == CLOSURE:
        role = "capture"
    elif is_counted_block(record):
        role = "count" if member.name in ("strong", "weak") else "payload"
        if role == "payload" and record.language == "c++":
            selector = "->"
    elif record.language == "fortran" and member.name == "_data":  # of a polymorphic variable
        role = "payload"
    elif record.keyword == "class" and len(record.members) == 1:
        role = "wrapped"
    return Step(selector + member.name, member.layout, role)


class _FieldSearch:
    """This finds the part of a type that an access of one size lands on."""

    def __init__(self, layouts: Sequence[Layout], size: int) -> None:
        self._layouts = layouts
        self._size = size
        self._tries_left = _MAX_PARTS_TRIED

    def match(self, number: int, offset: int) -> _FieldMatch:
        if not self._tries_left:
            return _FieldMatch([], 0)
        self._tries_left -= 1
        layout = self._layouts[number]
        if element := self._match_element(layout, offset):
            return element
        members = list(self._match_members(layout, offset))
        if not members:
            return _FieldMatch([], abs(layout.size - self._size))
        # Only the width of the access can tell a union's members, or bit-fields, apart.
        fitting = [match for match in members if not match.size_error]
        scalars = [match for match in fitting if _is_scalar(self._layouts[match.steps[-1].layout])]
        best = scalars or fitting or members
        if len(best) > 1:
            return _FieldMatch([Step(f"+{offset:#x}", number)], best[0].size_error)
        return best[0]

    def _covers(self, layout: Layout, offset: int) -> bool:
        return offset == 0 and self._size >= layout.size

    def _match_element(self, array: Layout, offset: int) -> _FieldMatch | None:
        if array.element is None or not self._layouts[array.element].size:
            return None
        has_several = math.prod(dimension.length for dimension in array.dimensions) > 1
        if has_several and not array.strides and self._covers(array, offset):
            return None
        subscript = _subscript(array, offset, self._layouts[array.element].size)
        if subscript is None:
            return None
        steps, size_error = self.match(array.element, subscript.offset_in_element)
        return _FieldMatch([Step(subscript.text, array.element), *steps], size_error)

    def _match_members(self, record: Layout, offset: int) -> Iterator[_FieldMatch]:
        for member in record.members:
            member_size = self._layouts[member.layout].size
            if not 0 <= offset - member.offset < member_size:
                continue
            if self._covers(record, offset) and member_size != record.size:
                continue
            steps, size_error = self.match(member.layout, offset - member.offset)
            if member.name:
                steps = [_member_step(record, member), *steps]
            elif steps and is_offset(steps[0]):  # an offset counts from the last name
                steps = [Step(f"+{offset:#x}", member.layout)]
            if steps:
                yield _FieldMatch(steps, size_error)


def steps_to(layouts: Sequence[Layout], layout: int, offset: int, size: int) -> list[Step]:
    """Returns what follows a variable's name, such as "[1]" and ".hits"."""
    return _FieldSearch(layouts, size).match(layout, offset).steps
