"""The edit that moves two fields apart, in the language of their type."""

import math
import re
from collections.abc import Sequence
from itertools import zip_longest

from hwcount.data.access_paths import spelled
from hwcount.data.types import Layout, Step, is_offset

BY_THREAD = "Make the thread the"  # begins an edit that also ends any interleaving
_QUALIFIERS = re.compile(r"\b(const|volatile) ")
_NUMPY_NUMBER = re.compile(r"u?int|float|complex")
_SUBSCRIPT = re.compile(r"[\[(][-\d]")


def _unqualified_name(layout: Layout) -> str:
    return _QUALIFIERS.sub("", layout.name)


def _declaration(layout: Layout, name: str) -> str:
    type_name, bracket, lengths = layout.name.partition("[")
    return f"{type_name} {name}{bracket}{lengths};"


def _pad_numpy_array(
    array: Layout, element: Layout, name: str, thread_axis: int, line_size: int
) -> str:
    shape = [dimension.length for dimension in array.dimensions]
    threads = shape.pop(thread_axis)
    row_length = shape.pop() if shape else 1
    per_line = max(line_size // element.size, 1)
    # A spare line, because NumPy does not align its arrays to one.
    padded_length = (math.ceil(row_length / per_line) + 1) * per_line
    dtype = f"np.{element.name}" if _NUMPY_NUMBER.match(element.name) else f"{name}.dtype"
    return (
        f"{BY_THREAD} first index, with padded rows: {name} = "
        f"np.zeros({(threads, *shape, padded_length)}, {dtype}), and let thread t use only "
        f"{name}[t]."
    )


def _pad_record(layouts: Sequence[Layout], record: Layout, on_heap: bool, line_size: int) -> str:
    name = _unqualified_name(record)
    match record.language:
        case "fortran":
            padding = line_size + -record.size % line_size
            return f"Add the component `integer(1) :: pad({padding})` at the end of type {name}."
        case "rust":
            return f"Put #[repr(align({line_size}))] on {name}."
        case "c++":
            return f"Declare it as `struct alignas({line_size}) {name}`, in C++17 or later."
    first = record.members[0]
    member = _declaration(layouts[first.layout], first.name)
    edit = f"Begin {name} with `_Alignas({line_size}) {member}`"
    if on_heap:
        edit += f", and allocate with aligned_alloc({line_size}, n * sizeof({name}))"
    return f"{edit}."


def _pad_scalar(element: Layout, name: str | None, on_heap: bool, line_size: int) -> str:
    member = _declaration(element, "value")
    match element.language:
        case "fortran":
            rows = max(line_size // element.size, 1)
            array = name or "a"
            return f"Add a first dimension, {array}({rows}, n), and use {array}(1, i)."
        case "rust":
            padded = f"#[repr(align({line_size}))] struct Padded({_unqualified_name(element)});"
        case "c++":
            padded = f"struct alignas({line_size}) Padded {{ {member} }};"
        case _:
            padded = f"struct padded {{ _Alignas({line_size}) {member} }};"
    edit = f"Give {name or 'the threads'} elements of `{padded}`"
    if on_heap and element.language == "c":
        edit += f", from aligned_alloc({line_size}, ...)"
    return f"{edit}."


def _pad_element(
    layouts: Sequence[Layout], element: Layout, name: str | None, on_heap: bool, line_size: int
) -> str:
    if element.members and element.members[0].name:
        return _pad_record(layouts, element, on_heap, line_size)
    return _pad_scalar(element, name, on_heap, line_size)


def _separate_members(
    layouts: Sequence[Layout], record: Layout, later: Step, line_size: int
) -> str:
    member = later.text.lstrip("%.->")
    member_type = layouts[later.layout]
    name = _unqualified_name(record)
    match record.language:
        case "fortran":
            return f"In {name}, put `integer(1) :: pad({line_size})` before {member}."
        case "rust":
            padded = f"#[repr(align({line_size}))] struct Padded<T>(T);"
            return f"In {name}, write `{member}: Padded<{member_type.name}>`, with `{padded}`"
        case "numpy":
            return f"Move the field {member} to an array of its own."
    align = "alignas" if record.language == "c++" else "_Alignas"
    return f"In {name}, declare `{align}({line_size}) {_declaration(member_type, member)}`"


def _thread_axis(array: Layout, one: Step, other: Step) -> int:
    """Returns, of the indices that differ, the one whose neighbours lie closest in memory."""
    indices = zip(one.text.split(","), other.text.split(","), strict=True)
    differing = [axis for axis, (first, second) in enumerate(indices) if first != second]
    return min(differing, key=lambda axis: abs(array.strides[axis]))


def _separate_elements(
    layouts: Sequence[Layout],
    lower: list[Step],
    upper: list[Step],
    fork: int,
    on_heap: bool,
    line_size: int,
) -> str:
    """The two paths first differ at the step `fork`, which is a subscript."""
    name = spelled(upper[:fork])
    array = layouts[upper[fork - 1].layout]
    element = layouts[upper[fork].layout]
    if element.language == "numpy":
        if fork > 1:
            return f"Move {name} to an array of its own, with a padded row for each thread."
        axis = _thread_axis(array, lower[fork], upper[fork])
        return _pad_numpy_array(array, element, name, axis, line_size)

    # Through a pointer to rows, the threads may differ in a later index.
    next_step = slice(fork + 1, fork + 2)
    differ_within_rows = bool(element.dimensions) and lower[next_step] != upper[next_step]
    if len(array.dimensions) > 1 or differ_within_rows:
        slowest = "last" if element.language == "fortran" else "first"
        return (
            f"{BY_THREAD} {slowest} index of {name}, and pad each thread's part of it "
            f"by {line_size} bytes."
        )
    return _pad_element(layouts, element, name, on_heap, line_size)


def _first_difference(lower: list[Step], upper: list[Step]) -> int | None:
    """Returns the first step, after the variable, at which two paths differ."""
    for index, (one, other) in enumerate(zip_longest(lower, upper)):
        if index > 0 and one != other:
            return index
    return None


def edit_for(
    layouts: Sequence[Layout],
    lower: list[Step],
    upper: list[Step],
    separate_instances: bool,
    on_heap: bool,
    line_size: int,
) -> str | None:
    """Returns the edit that puts the fields at the ends of two paths on different lines.

    `separate_instances` is whether they lie in different instances of their variables' types.
    """
    if not lower or not upper or is_offset(lower[-1]) or is_offset(upper[-1]):
        return None
    fork = _first_difference(lower, upper)
    if separate_instances or fork is None:
        instance = layouts[lower[0].layout]
        same_type = _unqualified_name(instance) == _unqualified_name(layouts[upper[0].layout])
        if not same_type or instance.language == "numpy":
            return None
        return _pad_element(layouts, instance, None, on_heap, line_size)

    one_holds_the_other = fork >= min(len(lower), len(upper))
    if one_holds_the_other or lower[0].layout != upper[0].layout:
        return None
    if _SUBSCRIPT.match(upper[fork].text):
        return _separate_elements(layouts, lower, upper, fork, on_heap, line_size)
    return _separate_members(layouts, layouts[upper[fork - 1].layout], upper[fork], line_size)
