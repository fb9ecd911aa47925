"""Layouts from DWARF's entries for types."""

import math
import re
from dataclasses import replace
from typing import Any

from hwcount.data.types import CLOSURE, CONTROL_BLOCK, Layout, Member, is_plausible
from hwcount.elf.damage import Damaged
from hwcount.symbols.dwarf.alignments import declared_alignment, type_alignment
from hwcount.symbols.dwarf.containers import (
    POINTER_BYTES,
    Pointee,
    captured_name,
    is_closure,
    is_opaque,
    pointees_of,
)
from hwcount.symbols.dwarf.declarations import declaration_of
from hwcount.symbols.dwarf.descriptors import Descriptor, descriptor_of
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
    POINTERS,
    QUALIFIERS,
    RECORDS,
    default_lower_bound,
    dimensions_of,
    type_name,
)

_PRIVATE_MEMBER = re.compile(r"_M_|__")
_RUST_TUPLE_MEMBER = re.compile(r"^__(\d+)$")
_STD_ARRAY_MEMBERS = ("_M_elems", "__elems_")
# Where the two counts of a shared_ptr lie, and their size: in libstdc++, and in libc++.
_GNU_COUNTS = (8, 12, 4)
_LLVM_COUNTS = (8, 16, 8)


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


def _round_up(number: int, unit: int) -> int:
    return number + -number % unit


def _is_alias(tag: str) -> bool:
    return tag in ("typedef", "restrict_type") or tag in QUALIFIERS


class TypeReader:
    """Reads each type once into `layouts`. A layout is known by its index there."""

    def __init__(self) -> None:
        self.layouts: list[Layout] = []
        # These are keyed by layout. An open array is one whose length is known only at run time.
        self.pointees: dict[int, list[tuple[int, Pointee]]] = {}  # each with its pointer's offset
        self.open_arrays: dict[int, Pointee] = {}
        self.descriptors: dict[int, Descriptor] = {}
        self._control_blocks: dict[tuple[int, bool], int] = {}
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
        self._copy_notes(index, aligned)
        return aligned

    def control_block(self, payload: int, shared_ptr: int) -> int:
        """Returns the layout of the block that make_shared allocates: two counts and the object.

        The DWARF of a unit seldom has the library's own type for it.
        """
        declared = self.layouts[shared_ptr].declared
        is_llvm = bool(declared and "/c++/v1/" in declared.file)
        if (payload, is_llvm) not in self._control_blocks:
            strong, weak, size = _LLVM_COUNTS if is_llvm else _GNU_COUNTS
            count = self.add(Layout("reference count", size, language="c++"))
            held = self.layouts[payload]
            start = _round_up(weak + size, held.alignment or 1)
            members = [
                Member("strong", strong, count),
                Member("weak", weak, count),
                Member("data", start, payload),
            ]
            end = _round_up(start + held.size, POINTER_BYTES)
            name = f"{CONTROL_BLOCK}{held.name}>"
            block = Layout(name, end, members, language="c++", declared=declared)
            self._control_blocks[payload, is_llvm] = self.add(block)
        return self._control_blocks[payload, is_llvm]

    def _copy_notes(self, original: int, copy: int) -> None:
        tables: list[dict[int, Any]] = [self.pointees, self.open_arrays, self.descriptors]
        for table in tables:
            if original in table:
                table[copy] = table[original]

    def _note_pointee(self, die: Any, index: int) -> None:
        tag, inner = tag_of(die), referent(die, "type")
        if descriptor := descriptor_of(die):
            self.descriptors[index] = descriptor
        if pointees := pointees_of(die):
            self.pointees[index] = pointees
        elif tag == "array_type" and not self.layouts[index].dimensions:
            if (first_index := _first_index(die)) is not None:
                self.open_arrays[index] = Pointee(inner, "elements", first_index)
        elif inner is not None and _is_alias(tag):
            self._copy_notes(self.read(inner), index)

    def _member(self, die: Any, in_closure: bool) -> Member | None:
        """Returns None for a child of a record that is no field, or is private to a library."""
        if tag_of(die) not in ("member", "inheritance") or attribute(die, "declaration"):
            return None
        name = captured_name(die) if in_closure else _RUST_TUPLE_MEMBER.sub(r"\1", name_of(die))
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
        if (descriptor := descriptor_of(die)) and descriptor.is_direct:
            return Layout(name, descriptor.size)
        if tag in RECORDS and not is_opaque(die):
            if in_closure := is_closure(die):
                name = CLOSURE
            members = [one for child in children(die) if (one := self._member(child, in_closure))]
            keyword = RECORDS[tag].strip() or "class"
            return Layout(name, size, members, declared=declaration_of(die), keyword=keyword)
        if inner is not None and _is_alias(tag):
            original = self.layouts[self.read(inner)]
            if is_opaque(die):
                return Layout(name, original.size, alignment=original.alignment)
            return original if original.name == CLOSURE else replace(original, name=name)
        return Layout(name, size)
