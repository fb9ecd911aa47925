"""What each language's own types hold: its pointers, containers, locks and closures."""

import re
from collections.abc import Iterator
from typing import Any, Literal, NamedTuple

from hwcount.symbols.dwarf.descriptors import descriptor_of
from hwcount.symbols.dwarf.entries import (
    attribute,
    children,
    language_of,
    name_of,
    referent,
    tag_of,
)
from hwcount.symbols.dwarf.type_names import DATA_POINTERS, RECORDS

POINTER_BYTES = 8
# A lock, an atomic or a container is one field to its user, whatever lies inside.
_OPAQUE_TYPES = {
    "rust": re.compile(
        r"Atomic[A-Z<]|(String|Condvar|Barrier|Once)$|&|\*|alloc::boxed::Box<"
        r"|(Mutex|RwLock|\w*Cell|OnceLock|LazyLock|Maybe(Uninit|Dangling)|ManuallyDrop|\w+Guard|Vec|VecDeque|Arc|Rc|Weak|NonNull|Unique"
        r"|JoinHandle|(Hash|BTree)(Map|Set)|Iter|IterMut|IntoIter|Chunks\w*)<"
    ),
    "go": re.compile(r"sync(/atomic)?\.|\[\]|string$"),
}
_OPENMP_LOCK = re.compile(r"omp_\w*lock_t")
# These begin with a pointer to their elements, in every standard library.
_STD_CONTAINER = re.compile(r"(vector|span|unique_ptr|shared_ptr)<(?!bool)")
_RUST_OWNER = re.compile(r"Vec<|alloc::boxed::Box<\[")
_RUST_POINTER = re.compile(r"(Vec|Arc|Rc)<")
_RUST_WRAPPER = re.compile(
    r"(Mutex|RwLock|UnsafeCell|RefCell|OnceLock|Maybe(Uninit|Dangling)|ManuallyDrop)<"
)
_RUST_WRAPPED_MEMBERS = ("data", "value", "__0")
_RUST_COUNTED_SLICES = ("ArcInner<[", "RcInner<[", "RcBox<[")
_GO_SLICE_MEMBERS = ["array", "len", "cap"]
_MAX_LEVELS_TO_POINTER = 8


class Pointee(NamedTuple):
    """This is what a pointer leads to. Its type is read only when needed: types form cycles."""

    die: Any
    # The first three are as in an AccessPath. "counts" is the control block of a shared_ptr to
    # this type. "inside" is no pointer: a value of this type lies there, as in a Mutex.
    kind: Literal["object", "pointer", "elements", "counts", "inside"]
    first_index: int | None = 0
    owns_block: bool = False  # the first element is at the start of a heap block
    distance: int = 0  # from where the pointer points to the first element


def _members(record: Any) -> list[Any]:
    return [child for child in children(record) if tag_of(child) == "member"]


def _offset(member: Any) -> int:
    offset = attribute(member, "data_member_location")
    return offset if type(offset) is int else 0


def _first_type_argument(record: Any) -> Any:
    """Returns None if it is void."""
    arguments = (child for child in children(record) if tag_of(child) == "template_type_param")
    argument = next(arguments, None)
    return referent(argument, "type") if argument else None


def _is_go_slice(record: Any) -> bool:
    return [name_of(member) for member in _members(record)] == _GO_SLICE_MEMBERS


def is_opaque(die: Any) -> bool:
    language, name = language_of(die), name_of(die)
    if language == "go" and tag_of(die) in RECORDS and _is_go_slice(die):
        return True
    return bool(_OPAQUE_TYPES.get(language, _OPENMP_LOCK).match(name))


def is_closure(record: Any) -> bool:
    name = name_of(record)
    if language_of(record) == "rust":
        return name.startswith("{closure_env#")
    if name or language_of(record) != "c++":
        return name.startswith("<lambda")
    # Clang's closure is a class with no name. GCC's is a struct with no name that can be called.
    calls = (name_of(child).startswith("operator()") for child in children(record))
    return tag_of(record) == "class_type" or any(calls)


def captured_name(member: Any) -> str:
    """Returns what the source calls the variable that a member of a closure holds."""
    if language_of(member) == "rust":  # it may capture just one field of a variable
        return name_of(member).removeprefix("_ref__").replace("__", ".")
    return name_of(member).removeprefix("__")


def _pointers_within(record: Any, levels: int) -> Iterator[tuple[int, Any]]:
    """Yields the offset and the type of each pointer that lies in a record."""
    for member in _members(record) if levels else ():
        inner = referent(member, "type")
        if inner and tag_of(inner) == "pointer_type":
            yield _offset(member), inner
        elif inner and tag_of(inner) in RECORDS:
            for offset, pointer in _pointers_within(inner, levels - 1):
                yield _offset(member) + offset, pointer


def _rust_pointees(record: Any) -> Iterator[tuple[int, Pointee]]:
    name = name_of(record)
    owns_block = bool(_RUST_OWNER.match(name))
    for member in _members(record):
        if name_of(member) == "data_ptr" and (pointer := referent(member, "type")):
            yield _offset(member), Pointee(referent(pointer, "type"), "elements", 0, owns_block)
        elif name_of(member) in _RUST_WRAPPED_MEMBERS and _RUST_WRAPPER.match(name):
            yield _offset(member), Pointee(referent(member, "type"), "inside")
    if _RUST_POINTER.match(name):
        offset, pointer = next(_pointers_within(record, _MAX_LEVELS_TO_POINTER), (0, None))
        if pointer and owns_block:  # a Vec's own pointer is to bytes
            yield offset, Pointee(_first_type_argument(record), "elements", 0, owns_block)
        elif pointer and (block := referent(pointer, "type")):
            # The last member of an Arc<[T]>'s block has the type of one element.
            if name_of(block).startswith(_RUST_COUNTED_SLICES) and (members := _members(block)):
                element = referent(members[-1], "type")
                yield offset, Pointee(element, "elements", distance=_offset(members[-1]))
            yield offset, Pointee(block, "object")


def _std_pointees(record: Any) -> Iterator[tuple[int, Pointee]]:
    name = name_of(record)
    if not (container := _STD_CONTAINER.match(name)):
        return
    element = _first_type_argument(record)
    if not container[1].endswith("_ptr"):
        owns_block = container[1] == "vector" and bool(
            re.search(r", std::(\w+::)?allocator<", name)
        )
        yield 0, Pointee(element, "elements", 0, owns_block)
        return
    yield 0, Pointee(element, "pointer")
    if container[1] == "shared_ptr":
        yield POINTER_BYTES, Pointee(element, "counts")


def _all_pointees(die: Any) -> Iterator[tuple[int, Pointee]]:
    tag, language = tag_of(die), language_of(die)
    if tag in DATA_POINTERS:
        is_dereferenced_in_source = tag == "pointer_type" and language in ("c", "c++")
        yield (
            0,
            Pointee(referent(die, "type"), "pointer" if is_dereferenced_in_source else "object"),
        )
    elif descriptor := descriptor_of(die):
        if descriptor.is_direct:
            yield 0, Pointee(referent(die, "type"), "elements", None, descriptor.is_allocatable)
    elif tag not in RECORDS:
        return
    elif language == "rust":
        yield from _rust_pointees(die)
    elif language == "c++":
        yield from _std_pointees(die)
    elif language == "go" and _is_go_slice(die):
        pointer = referent(_members(die)[0], "type")
        yield 0, Pointee(pointer and referent(pointer, "type"), "elements")


def pointees_of(die: Any) -> list[tuple[int, Pointee]]:
    """Returns what a pointer or a container leads to, with the offset in it of each pointer."""
    return [(offset, pointee) for offset, pointee in _all_pointees(die) if pointee.die]
