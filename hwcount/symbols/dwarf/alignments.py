"""The alignment of a type or a variable. DWARF states it only where the source asks for one."""

from collections.abc import Sequence
from typing import Any

from hwcount.data.types import Layout, alignment_of
from hwcount.symbols.dwarf.entries import attribute, constant, tag_of

_WORD_BYTES = 8
_MAX_SCALAR_ALIGNMENT = 16
_COMPLEX_ENCODING = 3  # DW_ATE_complex_float


def declared_alignment(die: Any) -> int:
    """Returns the alignment that an entry asks for, or 1."""
    return alignment_of(constant(die, "alignment") or 1)


def _natural_alignment(die: Any, layout: Layout, layouts: Sequence[Layout]) -> int:
    if layout.alignment:  # that of the type which it is another name for
        return layout.alignment
    # A type's size is a multiple of its alignment, even if the type is packed.
    most = alignment_of(layout.size or 1)
    if attribute(die, "GNU_vector"):
        return most
    if layout.element is not None:
        return layouts[layout.element].alignment or 1
    if layout.members:
        return min(most, max(layouts[member.layout].alignment or 1 for member in layout.members))
    if tag_of(die) != "base_type":  # a pointer, or a library's type whose members are not read
        return min(most, _WORD_BYTES)
    if constant(die, "encoding") == _COMPLEX_ENCODING:
        most = max(most // 2, 1)
    return min(most, _MAX_SCALAR_ALIGNMENT)


def type_alignment(die: Any, layout: Layout, layouts: Sequence[Layout]) -> int:
    """`layout` is that of the entry, and its parts are among `layouts`."""
    return max(declared_alignment(die), _natural_alignment(die, layout, layouts))
