"""Layouts from DWARF's entries for types."""

import math
import re
from dataclasses import replace
from typing import Any

from hwcount.symbols.layouts import Dimension, Layout, Member

_FORTRAN = {0x07, 0x08, 0x0E, 0x22, 0x23, 0x2D}  # DW_LANG_Fortran77 to Fortran18
_C = {0x01, 0x02, 0x0C, 0x1D, 0x2C}
_RECORDS = {"structure_type": "struct ", "union_type": "union ", "class_type": ""}
_QUALIFIERS = {"const_type": "const ", "volatile_type": "volatile ", "atomic_type": "_Atomic "}
_POINTERS = ("pointer_type", "reference_type", "rvalue_reference_type", "ptr_to_member_type")
# A lock or an atomic is one field to its user, whatever lies inside.
_OPAQUE_TYPE = re.compile(r"omp_\w*lock_t|Atomic[A-Z<]|(Mutex|RwLock|UnsafeCell)<")
_PRIVATE_MEMBER = re.compile(r"_M_|__")
_STD_ARRAY_MEMBERS = ("_M_elems", "__elems_")


def attribute(die: Any, name: str) -> Any:
    found = die.attributes.get(f"DW_AT_{name}")
    return None if found is None else found.value


def name_of(die: Any) -> str:
    return bytes(attribute(die, "name") or b"").decode(errors="replace")


def referent(die: Any, name: str) -> Any:
    key = f"DW_AT_{name}"
    return die.get_DIE_from_attribute(key) if key in die.attributes else None


def is_fortran(die: Any) -> bool:
    return attribute(die.cu.get_top_DIE(), "language") in _FORTRAN


def _tag(die: Any) -> str:
    return str(die.tag).removeprefix("DW_TAG_")


def _dimensions(array: Any) -> list[Dimension]:
    """Empty if some bound is known only at run time."""
    dimensions = []
    for child in array.iter_children():
        bounds = [
            child.attributes.get(f"DW_AT_{n}") for n in ("lower_bound", "upper_bound", "count")
        ]
        if any(bound and not re.search("data|implicit", bound.form) for bound in bounds):
            return []
        lower, upper, count = (bound and bound.value for bound in bounds)
        lower = int(is_fortran(array)) if lower is None else lower
        length = count if upper is None else upper - lower + 1
        if not length or length < 0:
            return []
        dimensions.append(Dimension(lower, length))
    return dimensions


def type_name(die: Any) -> str:
    if die is None:
        return "void"
    tag = _tag(die)
    if tag in _RECORDS:
        in_c = attribute(die.cu.get_top_DIE(), "language") in _C
        return _RECORDS[tag] * in_c + (name_of(die) or "{...}")
    if name_of(die):
        return name_of(die)
    inner = type_name(referent(die, "type"))
    if tag in _POINTERS:
        return f"{inner} *"
    if tag == "array_type" and is_fortran(die):
        spans = [f"{low}:{low + n - 1}" if low != 1 else str(n) for low, n in _dimensions(die)]
        return f"{inner}({', '.join(spans) or ':'})"
    if tag == "array_type":
        return inner + ("".join(f"[{length}]" for _, length in _dimensions(die)) or "[]")
    qualifier = _QUALIFIERS.get(tag, "")
    return inner if qualifier in inner else qualifier + inner


class TypeReader:
    def __init__(self) -> None:
        self.layouts: list[Layout] = []
        self._numbers: dict[tuple[Any, int], int] = {}

    def add(self, layout: Layout) -> int:
        self.layouts.append(layout)
        return len(self.layouts) - 1

    def read(self, die: Any) -> int:
        key = (die.cu, die.offset)
        if key not in self._numbers:
            self._numbers[key] = self.add(self._layout(referent(die, "signature") or die))
        return self._numbers[key]

    def _member(self, die: Any) -> Member | None:
        if _tag(die) not in ("member", "inheritance") or attribute(die, "declaration"):
            return None
        name = re.sub(r"^__(\d+)$", r"\1", name_of(die))  # Rust's tuples
        bit = attribute(die, "data_bit_offset")
        offset = bit // 8 if bit is not None else attribute(die, "data_member_location") or 0
        if name in _STD_ARRAY_MEMBERS:
            name = ""
        if _PRIVATE_MEMBER.match(name) or not isinstance(offset, int):
            return None
        layout = self.read(referent(die, "type"))
        if width := attribute(die, "bit_size"):
            size = math.ceil(((bit or 0) % 8 + width) / 8)
            layout = layout if bit is None else self.add(Layout(self.layouts[layout].name, size))
        return Member(name, offset, layout)

    def _layout(self, die: Any) -> Layout:
        tag, name, inner = _tag(die), type_name(die), referent(die, "type")
        size = attribute(die, "byte_size")
        size = size if isinstance(size, int) else 0
        if tag in _POINTERS:
            return Layout(name, size or 8)
        if tag == "array_type" and (dimensions := _dimensions(die)):
            element = self.read(inner)
            size = self.layouts[element].size * math.prod(length for _, length in dimensions)
            return Layout(name, size, [], element, dimensions, is_fortran(die))
        if tag in _RECORDS and not _OPAQUE_TYPE.match(name):
            members = list(filter(None, map(self._member, die.iter_children())))
            return Layout(name, size, members, fortran=is_fortran(die))
        if inner is not None and (tag == "typedef" or tag in _QUALIFIERS):
            layout = self.layouts[self.read(inner)]
            return (
                Layout(name, layout.size)
                if _OPAQUE_TYPE.match(name)
                else replace(layout, name=name)
            )
        return Layout(name, size)
