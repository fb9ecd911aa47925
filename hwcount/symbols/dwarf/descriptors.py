"""The descriptor of a Fortran array, which holds its address and its bounds at run time."""

from typing import Any, NamedTuple

from hwcount.symbols.dwarf.entries import attribute, children, has_attribute, tag_of
from hwcount.symbols.dwarf.scopes import operations_of

_WORD_BYTES = 8


class Bounds(NamedTuple):
    """These are the offsets in the descriptor of one dimension's bounds, where it holds them."""

    lower: int | None
    upper: int | None


class Descriptor(NamedTuple):
    is_direct: bool  # its first word is the address of the elements
    is_allocatable: bool
    dimensions: list[Bounds]

    @property
    def size(self) -> int:
        offsets = [offset for bounds in self.dimensions for offset in bounds if offset]
        return max(offsets, default=0) + _WORD_BYTES


def _word_offset(die: Any, name: str) -> int | None:
    """Returns the offset of the word of the descriptor that an attribute does no more than read."""
    encoded = attribute(die, name)
    if not isinstance(encoded, list):
        return None
    operations = operations_of(die, encoded)
    match [(one.op_name.removeprefix("DW_OP_"), *one.args) for one in operations]:
        case [("push_object_address",), ("deref",)]:
            return 0
        case [("push_object_address",), ("plus_uconst", offset), ("deref",)]:
            return int(offset)
    return None


def descriptor_of(die: Any) -> Descriptor | None:
    if tag_of(die) != "array_type" or not has_attribute(die, "data_location"):
        return None
    return Descriptor(
        is_direct=_word_offset(die, "data_location") == 0,
        is_allocatable=has_attribute(die, "allocated"),
        dimensions=[
            Bounds(_word_offset(subrange, "lower_bound"), _word_offset(subrange, "upper_bound"))
            for subrange in children(die)
        ],
    )
