"""A type as its language writes it, and the dimensions of an array."""

from typing import Any

from hwcount.data.types import Dimension
from hwcount.symbols.dwarf.entries import (
    children,
    constant,
    has_attribute,
    is_fortran,
    language_of,
    name_of,
    one_deeper,
    referent,
    tag_of,
)

# These are tags. Records and qualifiers come with the word that C writes before the name.
RECORDS = {"structure_type": "struct ", "union_type": "union ", "class_type": ""}
QUALIFIERS = {"const_type": "const ", "volatile_type": "volatile ", "atomic_type": "_Atomic "}
DATA_POINTERS = ("pointer_type", "reference_type", "rvalue_reference_type")
POINTERS = (*DATA_POINTERS, "ptr_to_member_type")
_BOUNDS = ("lower_bound", "upper_bound", "count")


def default_lower_bound(array: Any) -> int:
    return 1 if is_fortran(array) else 0


def dimensions_of(array: Any) -> list[Dimension]:
    """Returns an array's dimensions, or none if some bound is known only at run time."""
    dimensions = []
    for subrange in children(array):
        if any(has_attribute(subrange, n) and constant(subrange, n) is None for n in _BOUNDS):
            return []
        lower, upper, count = (constant(subrange, name) for name in _BOUNDS)
        if lower is None:
            lower = default_lower_bound(array)
        length = count if upper is None else upper - lower + 1
        if length is None or length <= 0:
            return []
        dimensions.append(Dimension(lower, length))
    return dimensions


def _array_suffix(array: Any) -> str:
    dimensions = dimensions_of(array)
    if not is_fortran(array):
        return "".join(f"[{length}]" for _, length in dimensions) or "[]"
    extents = [
        str(length) if lower == 1 else f"{lower}:{lower + length - 1}"
        for lower, length in dimensions
    ]
    return f"({', '.join(extents or [':' for _ in children(array)])})"


def type_name(die: Any, depth: int = 0) -> str:
    if die is None:
        return "void"
    tag = tag_of(die)
    if tag in RECORDS:
        keyword = RECORDS[tag] if language_of(die) == "c" else ""
        return keyword + (name_of(die) or "{...}")
    if name := name_of(die):
        return name
    inner = type_name(referent(die, "type"), one_deeper(depth))
    if tag in POINTERS:
        return f"{inner} *"
    if tag == "array_type":
        return inner + _array_suffix(die)
    qualifier = QUALIFIERS.get(tag, "")
    return inner if qualifier in inner else qualifier + inner
