"""The fix as an edit, in the program's language. Code in backquotes compiles as it stands."""

import math
import re

from hwcount.analysis.advice.subject import (
    AdviceInput,
    is_users_record,
    join_names,
    unqualified_name,
)
from hwcount.analysis.advice.thread_axis import thread_axis
from hwcount.data.types import Layout, is_subscript

_NUMPY_NUMBER = re.compile(r"u?int|float|complex")
_JAVA_LONG_BYTES = 8
_GO_TYPE = re.compile(r"((main|sync|sync/atomic)\.)?\w+")
# DWARF's names leave out namespaces, and say nothing of a function's parameters or of a type
# without a name. So only types of these forms can be written out again.
_PLAIN_TYPE = re.compile(r"(?!(const |volatile )*void \*)[\w ]+( \*)*(\[\d+\])*")
_STD_TYPE = re.compile(r"(atomic<[a-z ]+>|atomic_\w+|(shared_|recursive_)?mutex)(\[\d+\])*")


def _alignas(finding: AdviceInput) -> str:
    return f"{'alignas' if finding.language == 'c++' else '_Alignas'}({finding.line_size})"


def _declaration(layout: Layout, name: str) -> str | None:
    spelling = layout.name
    is_in_std = layout.language == "c++" and layout.declared and layout.declared.library
    if layout.language == "c++" and _STD_TYPE.fullmatch(spelling):
        spelling = f"std::{spelling}"
    elif not _PLAIN_TYPE.fullmatch(spelling) or not layout.size or is_in_std:
        return None
    element, bracket, lengths = spelling.partition("[")
    return f"{element} {name}{bracket}{lengths};"


def _member_declaration(finding: AdviceInput, record: Layout, name: str) -> str | None:
    layouts = finding.recording.catalogue.layouts
    for member in record.members:
        if name and member.name == name and not layouts[member.layout].is_bit_field:
            return _declaration(layouts[member.layout], name)
    return None


def type_name(record: Layout) -> str:
    name = unqualified_name(record).partition("<")[0]
    if record.language == "go":
        name = name.partition("[")[0]  # the arguments of a generic type
    return "the struct" if "{" in name else name.removeprefix("main.")


def _in_go(layout: Layout) -> str:
    return layout.name.removeprefix("main.").removeprefix("sync/")


def _aligned_alloc(finding: AdviceInput) -> str:
    call = f"aligned_alloc({finding.line_size}, size)"
    return f"{call} and then memset to zero, as calloc did" if finding.is_zeroed else call


def _with_allocation(finding: AdviceInput, edit: str) -> str:
    """Only C's allocator does not follow the alignment of a type."""
    if finding.language == "c" and finding.object.storage == "heap":
        return f"{edit}, and allocate with {_aligned_alloc(finding)}."
    return f"{edit}."


def _gap(finding: AdviceInput) -> str:
    """Returns a field that is a line long, for the languages that cannot align one."""
    size = finding.line_size
    if finding.language == "java":
        names = ", ".join(f"pad{number}" for number in range(max(size // _JAVA_LONG_BYTES, 1)))
        return f"`long {names};`"
    return f"`_ [{size}]byte`" if finding.language == "go" else f"`integer(1) :: pad({size})`"


def _rust_wrapper(finding: AdviceInput) -> str:
    return f"`#[repr(align({finding.line_size}))] struct Padded<T>(T);`"


def _pad_record(finding: AdviceInput, record: Layout) -> str:
    name, size = type_name(record), finding.line_size
    match finding.language:
        case "fortran" | "go":
            return f"Add {_gap(finding)} at the end of type {name}."
        case "rust":
            return f"Put #[repr(align({size}))] on {name}."
        case "c++" if name.isidentifier():
            keyword = record.keyword or "struct"
            return f"Declare it as `{keyword} alignas({size}) {name}`, in C++17 or later."
    first = record.members[0].name if record.members else ""
    if member := _member_declaration(finding, record, first):
        return _with_allocation(finding, f"Begin {name} with `{_alignas(finding)} {member}`")
    edit = f"Put `__attribute__((aligned({size})))` after the closing brace of {name}"
    return _with_allocation(finding, edit)


def _pad_unknown_type(finding: AdviceInput, what: str) -> str:
    size = finding.line_size
    match finding.language:
        case "fortran" | "go":
            return f"Give {what} a type that ends in {_gap(finding)}."
        case "rust":
            return f"Wrap {what} in {_rust_wrapper(finding)}."
        case "java":
            return (
                f"Give {what} a class that ends in {_gap(finding)}, or in an array of numbers "
                f"leave {size} bytes unused after each."
            )
        case "numpy":
            return f"Give {what} a row of its own, with {size} unused bytes at its end."
    edit = f"Give {what} a struct whose first member has `{_alignas(finding)}`"
    return _with_allocation(finding, edit)


def _pad_scalar(finding: AdviceInput, element: Layout) -> str:
    name, size = finding.array_name, finding.line_size
    if finding.language == "fortran" and name:
        rows = math.ceil(size / element.size)
        subscript = finding.steps[finding.array_depth or 0].text
        if not re.fullmatch(r"\(-?\d+\)", subscript):
            return f"Add a first dimension of {rows} to {name}, and use only its index 1."
        return f"Add a first dimension, {name}({rows}, n), and use {name}(1, i)."
    member = _declaration(element, "value")
    if finding.language == "go" and _GO_TYPE.fullmatch(element.name):
        padded = f"type padded struct {{ value {_in_go(element)}; _ [{size}]byte }}"
    elif finding.language == "c++" and member:
        padded = f"struct alignas({size}) Padded {{ {member} }};"
    elif finding.language == "c" and member:
        padded = f"struct padded {{ _Alignas({size}) {member} }};"
    else:
        return _pad_unknown_type(finding, "each element")
    lead = f"Give {name} elements of" if name else "Put each in a"
    return _with_allocation(finding, f"{lead} `{padded}`")


def _pad_numpy_array(finding: AdviceInput) -> str | None:
    """Returns None if no index of the array is the thread's number."""
    found = thread_axis(finding)
    if not found or not finding.steps:
        return None
    variable, axis = finding.steps[0], found[0]
    array, name = finding.layout_of(variable), variable.text
    shape = [dimension.length for dimension in array.dimensions]
    if array.element is None or axis >= len(shape):
        return (
            f"Move {finding.array_name} to an array of its own, with a padded row for each thread."
        )
    element = finding.recording.catalogue.layouts[array.element]
    threads = shape.pop(axis)
    row_length = shape[-1] if shape else 1
    per_line = math.ceil(finding.line_size / element.size)
    # A spare line, because NumPy does not align its arrays to one.
    padded = (threads, *shape[:-1], (math.ceil(row_length / per_line) + 1) * per_line)
    dtype = f"np.{element.name}" if _NUMPY_NUMBER.match(element.name) else f"{name}.dtype"
    view = f"[..., :{row_length}]" if shape else "[:, 0]"
    code = f"`{name} = np.zeros({padded}, {dtype}){view}`, and fill it as before"
    if axis:
        return f"Make the thread the first index, with padded rows: {code}."
    return f"Pad each thread's {'row' if shape else 'element'}: {code}."


def _end_interleaving(finding: AdviceInput) -> str:
    size = finding.line_size
    axis, count = thread_axis(finding) or (0, 1)
    is_fortran = finding.language == "fortran"
    if count > 1 and axis != (count - 1 if is_fortran else 0):
        return (
            f"Make the thread the {'last' if is_fortran else 'first'} index of "
            f"{finding.array_name or 'the array'}, and pad each thread's part by {size} bytes."
        )
    if finding.openmp:
        chunk = math.ceil(size / _element_bytes(finding))
        return (
            "Change the OpenMP chunk: use `schedule(static)` with no chunk size, or a chunk that "
            f"is a large multiple of {chunk} elements."
        )
    return f"Give each thread a contiguous chunk of whole {size}-byte lines."


def _element_bytes(finding: AdviceInput) -> int:
    subscripts = [step for step in finding.steps if is_subscript(step)]
    return (subscripts and finding.layout_of(subscripts[-1]).size) or finding.own_uses[0].size


def _round_slices(finding: AdviceInput) -> str:
    size, stride, element = finding.line_size, finding.target.stride, _element_bytes(finding)
    is_declared = finding.object.storage in ("global", "stack")
    # Elsewhere, as in a std::vector, an array may start anywhere in a line.
    if finding.language != "c" and not (finding.language == "c++" and is_declared):
        return f"Leave {math.ceil(size / element)} unused elements ({size} bytes) after each slice."
    unit = math.lcm(size, element)
    length = f"a multiple of {unit // element} elements"
    if stride:
        rounded = math.ceil(stride / unit) * unit
        length = f"{rounded // element} elements ({rounded} bytes)"
    start = f"declare the array with `{_alignas(finding)}`"
    if not is_declared:
        start = f"allocate the array with {_aligned_alloc(finding)}"
    return f"Round each slice up to {length}, and {start}."


def _pad_slices(finding: AdviceInput) -> str:
    if finding.target.is_interleaved:
        return _end_interleaving(finding)
    return _round_slices(finding)


def _pad_elements(finding: AdviceInput) -> str:
    element = finding.changed_type
    if not element or finding.language == "numpy":
        return _pad_unknown_type(finding, "each element")
    if is_users_record(element):
        return _pad_record(finding, element)
    return _pad_scalar(finding, element)


def _separate_from_counts(finding: AdviceInput, payload: Layout) -> str:
    """The block is the library's, but it places the object by the alignment of its type."""
    if is_users_record(payload):
        return _pad_record(finding, payload)
    return _pad_unknown_type(finding, "the shared value")


def _separate_fields(finding: AdviceInput) -> str:
    record, members = finding.changed_type, finding.target.members
    if payload := finding.payload_of(record):
        return _separate_from_counts(finding, payload)
    where = f"In {type_name(record)}, " if record else "In its type, "
    which = join_names(members[:3]) if len(members) < 4 else ", ".join(members)
    which = which or "the first field of each thread's part"
    match finding.language:
        case "numpy":
            return f"Move {which if members else 'each part'} to an array of its own."
        case "java":
            # The JVM orders the fields of one class as it likes, but keeps a superclass's first.
            return (
                "Move each thread's fields to a class of their own, which extends one with "
                f"{_gap(finding)}."
            )
        case "fortran" | "go":
            is_repeated = finding.language == "fortran" and len(members) > 1
            again = ", under a new name each time" if is_repeated else ""
            return f"{where}put {_gap(finding)} before {which}{again}."
        case "rust":
            return f"{where}wrap {which} in {_rust_wrapper(finding)}."
    declared = [_member_declaration(finding, record, name) for name in members if record]
    edit = f"{where}put `{_alignas(finding)}` on {which}"
    if declared and len(declared) < 3 and all(declared):
        edit = f"{where}declare " + " and ".join(f"`{_alignas(finding)} {one}`" for one in declared)
    return _with_allocation(finding, edit)


def _separate_objects(finding: AdviceInput) -> str:
    size, language = finding.line_size, finding.language
    is_heap = finding.object.storage == "heap"
    if finding.object.storage == "global":
        if language in ("c", "c++"):
            return f"Declare each of them with `{_alignas(finding)}`."
        return _pad_unknown_type(finding, "each of them")
    records = [finding.whole_record(access) for access in finding.separated]
    are_alike = len({record and unqualified_name(record) for record in records}) == 1
    # An aligned type fills whole lines, so the object leaves every neighbour, whatever that is.
    if records[0] and (are_alike or (is_heap and language in ("c++", "rust"))):
        return _pad_record(finding, records[0])
    if is_heap and language == "c":
        return f"Allocate each with {_aligned_alloc(finding)}, in a multiple of {size} bytes."
    if is_heap and not any(records) and language != "java":
        return f"Allocate each with {size} unused bytes at its end."
    return _pad_unknown_type(finding, "each of them")


def describe_edit(finding: AdviceInput) -> str:
    change = finding.target.change
    pads_array = change in ("pad_elements", "pad_slices")
    if finding.language == "numpy" and pads_array and (edit := _pad_numpy_array(finding)):
        return edit
    return {
        "pad_elements": _pad_elements,
        "pad_slices": _pad_slices,
        "separate_fields": _separate_fields,
        "separate_objects": _separate_objects,
    }[change](finding)
