"""NumPy dtypes for the C core's structs, so that each layout is written only in its header.

This module loads NumPy, so nothing that counting uses may import it.
"""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from hwcount.kernel._native import ffi

# Arrays of these are one value each: text that ends at a zero, and raw bytes.
_STRING_KINDS = {"char": "S", "unsigned char": "V"}


def _number_dtype(ctype: Any) -> np.dtype[Any]:
    if ctype.cname in ("float", "double"):
        kind = "f"
    elif int(ffi.cast(ctype, -1)) < 0:
        kind = "i"
    else:
        kind = "u"
    return np.dtype(f"{kind}{ffi.sizeof(ctype)}")


def _value_dtype(ctype: Any, length: int | None) -> np.dtype[Any]:
    """Returns the dtype of a number, or of an array with `length` items."""
    if ctype.kind != "array":
        return _number_dtype(ctype)
    item = ctype.item
    if item.cname in _STRING_KINDS:
        return np.dtype(f"{_STRING_KINDS[item.cname]}{length}")
    item_dtype = _value_dtype(item, getattr(item, "length", None))
    return np.dtype((item_dtype.base, (length, *item_dtype.shape)))


def _holds_pointers(ctype: Any) -> bool:
    while ctype.kind == "array":
        ctype = ctype.item
    return ctype.kind in ("pointer", "function")


def _members(struct: Any, start: int = 0) -> Iterator[tuple[str, Any, int]]:
    """Yields each member's name, type and offset. A nested struct gives its own members."""
    for name, member in struct.fields:
        if member.type.kind == "struct":
            yield from _members(member.type, start + member.offset)
        elif not _holds_pointers(member.type):
            yield name, member.type, start + member.offset


def struct_dtype(
    struct: str,
    item_names: Mapping[str, Sequence[str]] | None = None,
    flexible_length: int = 0,
) -> np.dtype[np.void]:
    """Returns the dtype of a struct, such as "struct hwc_sample", with C's offsets and size.

    Pointers are left out, and the members of a nested struct become fields of the outer one.
    An array that is in `item_names` becomes one field for each item, under those names.
    A flexible array at the struct's end gets `flexible_length` items.
    """
    names, formats, offsets = [], [], []
    size = ffi.sizeof(struct)
    for name, ctype, offset in _members(ffi.typeof(struct)):
        length = getattr(ctype, "length", flexible_length)
        dtype = _value_dtype(ctype, flexible_length if length is None else length)
        size = max(size, offset + dtype.itemsize)
        if item_names and name in item_names:
            item_offsets = range(offset, offset + dtype.itemsize, dtype.base.itemsize)
            for item_name, item_offset in zip(item_names[name], item_offsets, strict=True):
                names.append(item_name)
                formats.append(dtype.base)
                offsets.append(item_offset)
        elif dtype.itemsize:
            names.append(name)
            formats.append(dtype)
            offsets.append(offset)
    return np.dtype({"names": names, "formats": formats, "offsets": offsets, "itemsize": size})
