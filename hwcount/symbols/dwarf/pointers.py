"""Building access paths from types: following pointers, and telling one object from an array."""

from dataclasses import replace

from hwcount.data.access_paths import AccessPath, spelled
from hwcount.symbols.dwarf.entries import name_of
from hwcount.symbols.dwarf.types import TypeReader

POINTER_BYTES = 8


def path_of_variable(types: TypeReader, name: str, layout: int) -> AccessPath:
    if array := types.open_arrays.get(layout):
        return AccessPath(name, types.read(array.die), "elements", array.first_index)
    return AccessPath(name, layout)


def covers_offset(types: TypeReader, path: AccessPath, offset: int) -> bool:
    """Returns whether the path can name what lies at this offset from its start."""
    layout = types.layouts[path.layout]
    if not layout.size:
        return False
    # Past a record there may be anything: a header is often followed by its payload.
    is_array = path.kind == "elements" or (path.kind == "pointer" and not layout.members)
    return is_array or 0 <= offset < layout.size


def path_spanning(
    types: TypeReader, path: AccessPath, size: int, indexed: bool
) -> AccessPath | None:
    """Returns a path to this many bytes: to an array of elements, if one is not enough.

    `indexed` says that the code adds an index, so that a pointer to a scalar is to an array too.
    """
    layout = types.layouts[path.layout]
    if size <= layout.size and (path.kind == "object" or layout.members or not indexed):
        return path
    # What follows a record that ends in a flexible array is not another record of its kind.
    is_flexible = bool(layout.members) and not types.layouts[layout.members[-1].layout].size
    if path.kind == "object" or is_flexible or not layout.size:
        return None
    return replace(path, kind="elements")


def is_cast_from_bytes(types: TypeReader, path: AccessPath, access_size: int) -> bool:
    """A pointer to bytes says nothing of the wider things that lie in them."""
    return path.kind != "object" and types.layouts[path.layout].size == 1 and access_size > 1


def follow_pointer(types: TypeReader, path: AccessPath, offset: int) -> AccessPath | None:
    """Returns the path to what the pointer at this offset leads to, if there is one there."""
    if not covers_offset(types, path, offset) or offset % POINTER_BYTES:
        return None
    steps = path.steps(types.layouts, offset, POINTER_BYTES)
    pointer_layout = steps[-1].layout
    pointee = types.pointees.get(pointer_layout)
    if not pointee:
        return None
    # Only the first word of a container points to its elements.
    previous = offset - POINTER_BYTES
    if (
        types.layouts[pointer_layout].size > POINTER_BYTES
        and covers_offset(types, path, previous)
        and path.steps(types.layouts, previous, POINTER_BYTES) == steps
    ):
        return None

    name = spelled(steps)
    if name.endswith(".data_ptr"):  # of a Rust slice
        return AccessPath(name.removesuffix(".data_ptr"), types.read(pointee.die), "elements")
    if name_of(pointee.die).startswith("ArcInner<"):
        name = name.removesuffix(".ptr.pointer")
    if name.startswith("*"):
        name = f"({name})"
    target = path_of_variable(types, name, types.read(pointee.die))
    return replace(target, kind=pointee.kind) if target.kind == "object" else target
