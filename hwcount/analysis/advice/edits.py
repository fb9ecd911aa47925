"""The edit that parts two fields, in the language of their type."""

import math
import re
from collections.abc import Sequence
from itertools import zip_longest

from hwcount.data.access_paths import spelled
from hwcount.data.types import Layout, Step, is_offset

BY_THREAD = "Make the thread the"  # begins an edit that also ends any interleaving
_QUALIFIERS = re.compile(r"\b(const|volatile) ")
_NUMPY_NUMBER = re.compile(r"u?int|float|complex")


def _bare(layout: Layout) -> str:
    return _QUALIFIERS.sub("", layout.name)


def _declaration(layout: Layout, name: str) -> str:
    kind, bracket, lengths = layout.name.partition("[")
    return f"{kind} {name}{bracket}{lengths};"


def _pad_array(array: Layout, element: Layout, name: str, axis: int, size: int) -> str:
    """`axis` is the one that differs between the threads."""
    shape = [dimension.length for dimension in array.dimensions]
    threads, per_line = shape.pop(axis), max(size // element.size, 1)
    # A spare line, because NumPy does not align its arrays to one.
    shape[-1:] = [(math.ceil((shape or [1])[-1] / per_line) + 1) * per_line]
    kind = f"np.{element.name}" if _NUMPY_NUMBER.match(element.name) else f"{name}.dtype"
    return (
        f"{BY_THREAD} first index, with padded rows: {name} = "
        f"np.zeros({(threads, *shape)}, {kind}), and let thread t use only {name}[t]."
    )


def _pad_record(layouts: Sequence[Layout], record: Layout, on_heap: bool, size: int) -> str:
    name, first = _bare(record), record.members[0]
    match record.language:
        case "fortran":
            padding = size + -record.size % size
            return f"Add the component `integer(1) :: pad({padding})` at the end of type {name}."
        case "rust":
            return f"Put #[repr(align({size}))] on {name}."
        case "c++":
            return f"Declare it as `struct alignas({size}) {name}`, in C++17 or later."
    member = _declaration(layouts[first.layout], first.name)
    allocate = f", and allocate with aligned_alloc({size}, n * sizeof({name}))" * on_heap
    return f"Begin {name} with `_Alignas({size}) {member}`{allocate}."


def _pad_scalar(element: Layout, name: str | None, on_heap: bool, size: int) -> str:
    kind = _bare(element)
    match element.language:
        case "fortran":
            rows = max(size // element.size, 1)
            array = name or "a"
            return f"Add a first dimension, {array}({rows}, n), and use {array}(1, i)."
        case "rust":
            padded = f"#[repr(align({size}))] struct Padded({kind});"
        case "c++":
            padded = f"struct alignas({size}) Padded {{ {_declaration(element, 'value')} }};"
        case _:
            padded = f"struct padded {{ _Alignas({size}) {_declaration(element, 'value')} }};"
    allocate = f", from aligned_alloc({size}, ...)" * (on_heap and element.language == "c")
    return f"Give {name or 'the threads'} elements of `{padded}`{allocate}."


def _part_members(layouts: Sequence[Layout], record: Layout, later: Step, size: int) -> str | None:
    member, name = later.text.lstrip("%.->"), _bare(record)
    match record.language:
        case "fortran":
            return f"In {name}, put `integer(1) :: pad({size})` before {member}."
        case "rust":
            padded = f"#[repr(align({size}))] struct Padded<T>(T);"
            wrapped = f"{member}: Padded<{layouts[later.layout].name}>"
            return f"In {name}, write `{wrapped}`, with `{padded}`"
        case "numpy":
            return f"Move the field {member} to an array of its own."
    align = "alignas" if record.language == "c++" else "_Alignas"
    return f"In {name}, declare `{align}({size}) {_declaration(layouts[later.layout], member)}`"


def _thread_axis(array: Layout, one: Step, other: Step) -> int:
    """Of the indices that differ, the one along which neighbours lie closest in memory."""
    pairs = zip(one.text.split(","), other.text.split(","), strict=True)
    differing = [axis for axis, (a, b) in enumerate(pairs) if a != b]
    return min(differing, key=lambda axis: abs(array.strides[axis]))


def edit_for(
    layouts: Sequence[Layout],
    lower: list[Step],
    upper: list[Step],
    apart: bool,
    on_heap: bool,
    size: int,
) -> str | None:
    """`apart`: the two lie in different instances of what their variables point to."""
    if not lower or not upper or is_offset(lower[-1]) or is_offset(upper[-1]):
        return None
    pairs = list(zip_longest(lower, upper))
    fork = next((n for n, (one, other) in enumerate(pairs) if n and one != other), None)
    name = None
    if apart or fork is None:
        element, other = layouts[lower[0].layout], layouts[upper[0].layout]
        if _bare(element) != _bare(other) or element.language == "numpy":
            return None
    elif None in pairs[fork] or lower[0].layout != upper[0].layout:
        return None
    elif not re.match(r"[\[(][-\d]", upper[fork].text):
        return _part_members(layouts, layouts[upper[fork - 1].layout], upper[fork], size)
    else:
        element, name = layouts[upper[fork].layout], spelled(upper[:fork])
        array = layouts[upper[fork - 1].layout]
        if element.language == "numpy":
            if fork > 1:
                return f"Move {name} to an array of its own, with a padded row for each thread."
            return _pad_array(array, element, name, _thread_axis(array, *pairs[fork]), size)
        # Through a pointer to rows, the threads may differ in a later index.
        in_rows = element.dimensions and lower[fork + 1 :][:1] != upper[fork + 1 :][:1]
        if len(array.dimensions) > 1 or in_rows:
            where = "last" if element.language == "fortran" else "first"
            return (
                f"{BY_THREAD} {where} index of {name}, and pad each thread's part of it "
                f"by {size} bytes."
            )
    if element.members and element.members[0].name:
        return _pad_record(layouts, element, on_heap, size)
    return _pad_scalar(element, name, on_heap, size)
