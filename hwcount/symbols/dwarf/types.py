"""Layouts from DWARF's entries for types."""

import math
import re
from dataclasses import replace
from typing import Any, Literal, NamedTuple

from hwcount.data.types import Layout, Member, is_plausible
from hwcount.elf.damage import Damaged
from hwcount.symbols.dwarf.alignments import declared_alignment, type_alignment
from hwcount.symbols.dwarf.declarations import declaration_of
from hwcount.symbols.dwarf.entries import (
    attribute,
    children,
    constant,
    has_attribute,
    language_of,
    name_of,
    one_deeper,
    referent,
    tag_of,
)
from hwcount.symbols.dwarf.type_names import (
    DATA_POINTERS,
    POINTERS,
    QUALIFIERS,
    RECORDS,
    default_lower_bound,
    dimensions_of,
    type_name,
)

# A lock or an atomic is one field to its user, whatever lies inside.
_OPAQUE_TYPE = re.compile(r"omp_\w*lock_t|Atomic[A-Z<]|(Mutex|RwLock|UnsafeCell)<")
_PRIVATE_MEMBER = re.compile(r"_M_|__")
_RUST_TUPLE_MEMBER = re.compile(r"^__(\d+)$")
_STD_ARRAY_MEMBERS = ("_M_elems", "__elems_")
# These begin with a pointer to their elements, in every standard library.
_STD_CONTAINER = re.compile(r"(vector|span|unique_ptr|shared_ptr)<(?!bool)")


class Pointee(NamedTuple):
    """This is what a pointer leads to. Its type is read only when needed: types form cycles."""

    die: Any
    kind: Literal["object", "pointer", "elements"]  # as in an AccessPath
    first_index: int = 0


def _pointee(die: Any) -> Pointee | None:
    """Returns what a type leads to, if it is a pointer or a container that begins with one."""
    tag, inner = tag_of(die), referent(die, "type")
    if tag in DATA_POINTERS and inner:
        is_dereferenced_in_source = tag == "pointer_type" and language_of(die) in ("c", "c++")
        return Pointee(inner, "pointer" if is_dereferenced_in_source else "object")
    if tag in RECORDS and (container := _STD_CONTAINER.match(name_of(die))):
        arguments = (child for child in children(die) if tag_of(child) == "template_type_param")
        # That of a shared_ptr<void> has no type.
        if (argument := next(arguments, None)) and (element := referent(argument, "type")):
            return Pointee(element, "pointer" if container[1].endswith("_ptr") else "elements")
    return None


def _first_index(array: Any) -> int | None:
    """Returns the lower bound of an array, if it has one dimension and lies packed in place."""
    subranges = list(children(array))
    if len(subranges) != 1:
        return None
    if attribute(array, "data_location") or attribute(subranges[0], "byte_stride"):
        return None
    if not has_attribute(subranges[0], "lower_bound"):
        return default_lower_bound(array)
    return constant(subranges[0], "lower_bound")


def _first_bit(member: Any) -> int | None:
    """Returns where in its record a bit-field starts, or None for another kind of member."""
    # The older way to say so counts down from the top of the field's storage unit.
    from_top = constant(member, "bit_offset")
    unit_bytes = constant(member, "byte_size")
    unit_offset = attribute(member, "data_member_location") or 0
    width = constant(member, "bit_size")
    if from_top is not None and unit_bytes and width and isinstance(unit_offset, int):
        return 8 * (unit_offset + unit_bytes) - from_top - width
    return constant(member, "data_bit_offset")


def _is_alias(tag: str) -> bool:
    return tag == "typedef" or tag in QUALIFIERS


class TypeReader:
    """Reads each type once into `layouts`. A layout is known by its index there."""

    def __init__(self) -> None:
        self.layouts: list[Layout] = []
        # Both are keyed by layout. An open array is one whose length is known only at run time.
        self.pointees: dict[int, Pointee] = {}
        self.open_arrays: dict[int, Pointee] = {}
        self._indices: dict[tuple[Any, int], int] = {}  # by the unit and the offset of an entry
        self._depth = 0

    def add(self, layout: Layout) -> int:
        if not is_plausible(layout):
            raise Damaged(f"{layout.name} cannot have this shape")
        self.layouts.append(layout)
        return len(self.layouts) - 1

    def read(self, die: Any) -> int:
        """Returns the index of the layout for a type's entry."""
        if die is None:
            raise Damaged("an entry lacks its type")
        key = (die.cu, die.offset)
        if key not in self._indices:
            die = referent(die, "signature") or die
            self._depth = one_deeper(self._depth)
            try:
                layout = self._layout(die)
                alignment = type_alignment(die, layout, self.layouts)
                index = self.add(replace(layout, language=language_of(die), alignment=alignment))
            finally:
                self._depth -= 1
            self._indices[key] = index
            self._note_pointee(die, index)
        return self._indices[key]

    def aligned_as(self, index: int, alignment: int) -> int:
        """Returns the layout of a variable or member that is declared with its own alignment."""
        if alignment <= (self.layouts[index].alignment or 1):
            return index
        aligned = self.add(replace(self.layouts[index], alignment=alignment))
        for table in (self.pointees, self.open_arrays):
            if index in table:
                table[aligned] = table[index]
        return aligned

    def _note_pointee(self, die: Any, index: int) -> None:
        tag, inner = tag_of(die), referent(die, "type")
        if pointee := _pointee(die):
            self.pointees[index] = pointee
        elif tag == "array_type" and not self.layouts[index].dimensions:
            if (first_index := _first_index(die)) is not None:
                self.open_arrays[index] = Pointee(inner, "elements", first_index)
        elif inner is not None and _is_alias(tag):
            original = self.read(inner)
            for table in (self.pointees, self.open_arrays):
                if original in table:
                    table[index] = table[original]

    def _member(self, die: Any) -> Member | None:
        """Returns None for a child of a record that is no field, or is private to a library."""
        if tag_of(die) not in ("member", "inheritance") or attribute(die, "declaration"):
            return None
        name = _RUST_TUPLE_MEMBER.sub(r"\1", name_of(die))
        if name in _STD_ARRAY_MEMBERS:
            name = ""
        first_bit = _first_bit(die)
        if first_bit is None:
            offset = attribute(die, "data_member_location") or 0
        else:
            offset = first_bit // 8
        if _PRIVATE_MEMBER.match(name) or type(offset) is not int:
            return None
        layout = self.aligned_as(self.read(referent(die, "type")), declared_alignment(die))
        width = constant(die, "bit_size")
        if width and first_bit is not None:
            covered_bytes = math.ceil((first_bit % 8 + width) / 8)
            layout = self.add(replace(self.layouts[layout], size=covered_bytes, is_bit_field=True))
        return Member(name, offset, layout)

    def _layout(self, die: Any) -> Layout:
        tag, name, inner = tag_of(die), type_name(die), referent(die, "type")
        size = constant(die, "byte_size") or 0
        if tag in POINTERS:
            return Layout(name, size or 8)
        if tag == "array_type" and (dimensions := dimensions_of(die)):
            element = self.read(inner)
            size = self.layouts[element].size * math.prod(length for _, length in dimensions)
            return Layout(name, size, [], element, dimensions)
        if tag in RECORDS and not _OPAQUE_TYPE.match(name):
            members = [member for child in children(die) if (member := self._member(child))]
            keyword = RECORDS[tag].strip() or "class"
            return Layout(name, size, members, declared=declaration_of(die), keyword=keyword)
        if inner is not None and _is_alias(tag):
            original = self.layouts[self.read(inner)]
            if _OPAQUE_TYPE.match(name):
                return Layout(name, original.size, alignment=original.alignment)
            return replace(original, name=name)
        return Layout(name, size)
