"""Building access paths from types: following pointers, and telling one object from an array."""

from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

from hwcount.data.access_paths import AccessPath, spelled_in_full
from hwcount.data.types import is_counted_block, is_offset, is_subscript
from hwcount.symbols.dwarf.containers import POINTER_BYTES, Pointee
from hwcount.symbols.dwarf.descriptors import Descriptor
from hwcount.symbols.dwarf.types import TypeReader

_MAX_CONTAINER_BYTES = 256  # in which a pointer is looked for


class Followed(NamedTuple):
    """This is where a pointer leads."""

    path: AccessPath
    owns_block: bool  # it starts where its heap block does
    descriptor: Descriptor | None  # that the pointer is the first word of
    distance: int = 0  # from where the pointer points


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


def fit_to_blocks(types: TypeReader, path: AccessPath, sizes: list[int]) -> AccessPath | None:
    """Returns the path to a whole heap block, if blocks of these sizes can be of its type."""
    layout = types.layouts[path.layout]
    if is_counted_block(layout) and sizes != [layout.size] and layout.language == "c++":
        # The object has a block of its own, or is of a derived class.
        counts = replace(layout, size=layout.members[-1].offset, members=layout.members[:-1])
        return replace(path, layout=types.add(counts))
    if not layout.size or any(size % layout.size for size in sizes):
        return None
    whole = path_spanning(types, path, max(sizes), indexed=False)
    return whole if whole and not is_cast_from_bytes(types, whole, POINTER_BYTES) else None


def some_element(
    types: TypeReader, path: AccessPath, offset: int, stride: int
) -> AccessPath | None:
    """Returns a path such as `rows[]`, for an address that is `offset` plus some multiple of
    `stride` bytes from the start of `path`. It has the offset in the element."""
    layouts = types.layouts
    size = layouts[path.layout].size
    any_index = "(:)" if layouts[path.layout].language == "fortran" else "[]"
    if size and path.kind != "object" and stride % size == 0:
        return AccessPath(path.name + any_index, path.layout, offset=offset % size)
    if not 0 <= offset < size:
        return None
    steps = path.steps(layouts, offset, 1)
    inside = offset
    for depth in range(1, len(steps)):
        if is_offset(steps[depth]):
            return None
        outer, part = layouts[steps[depth - 1].layout], layouts[steps[depth].layout]
        if is_subscript(steps[depth]):
            inside %= part.size
            if stride % part.size == 0:
                name = spelled_in_full(steps[:depth]) + any_index
                return AccessPath(name, steps[depth].layout, offset=inside)
        else:
            starts = [one.offset for one in outer.members if one.layout == steps[depth].layout]
            if not (starts := [start for start in starts if 0 <= inside - start < part.size]):
                return None  # it is a member of a base class
            inside -= starts[0]
    return None


def _target(types: TypeReader, name: str, holder: int, pointee: Pointee) -> Followed:
    """`holder` is the layout of the pointer or the container, which has this name."""
    if name.startswith("*"):
        name = f"({name})"
    layout = types.read(pointee.die)
    if pointee.kind == "counts":
        return Followed(AccessPath(name, types.control_block(layout, holder)), True, None)
    assert pointee.kind != "inside"
    path = AccessPath(name, layout, pointee.kind, pointee.first_index)
    if pointee.kind != "elements" and layout in types.open_arrays:
        path = path_of_variable(types, name, layout)
    owns_block = pointee.owns_block or is_counted_block(types.layouts[layout])
    return Followed(path, owns_block, types.descriptors.get(holder), pointee.distance)


def follow_pointer(types: TypeReader, path: AccessPath, offset: int) -> Iterator[Followed]:
    """Yields what the pointer at this offset leads to, if there is one there."""
    if not covers_offset(types, path, offset) or offset % POINTER_BYTES:
        return
    steps = path.steps(types.layouts, offset, POINTER_BYTES)
    holder = steps[-1].layout
    if holder not in types.pointees:
        return
    # The holder starts at the first of the words that have this name.
    inside = 0
    while (
        inside + POINTER_BYTES < min(types.layouts[holder].size, _MAX_CONTAINER_BYTES)
        and covers_offset(types, path, previous := offset - inside - POINTER_BYTES)
        and path.steps(types.layouts, previous, POINTER_BYTES) == steps
    ):
        inside += POINTER_BYTES

    name = spelled_in_full(steps)
    for start, pointee in types.pointees[holder]:
        if pointee.kind == "inside":
            wrapped = AccessPath(name, types.read(pointee.die))
            yield from follow_pointer(types, wrapped, inside - start)
        elif start == inside:
            yield _target(types, name, holder, pointee)
