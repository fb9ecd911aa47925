"""Layouts from DWARF's entries for types."""

import math
import re
from collections import deque
from collections.abc import Iterator
from dataclasses import replace
from typing import Any, Literal, NamedTuple

from hwcount.data.access_paths import AccessPath, spelled
from hwcount.data.types import Dimension, Layout, Member, is_plausible
from hwcount.elf.damage import Damaged

DEEPEST = 150  # entries within entries, or types within types: only a cycle goes further
_FORTRAN = {0x07, 0x08, 0x0E, 0x22, 0x23, 0x2D}  # DW_LANG_Fortran77 to Fortran18
_C = {0x01, 0x02, 0x0C, 0x1D, 0x2C}
_RUST = 0x1C
_RECORDS = {"structure_type": "struct ", "union_type": "union ", "class_type": ""}
_QUALIFIERS = {"const_type": "const ", "volatile_type": "volatile ", "atomic_type": "_Atomic "}
_BOUNDS = ("lower_bound", "upper_bound", "count")
_POINTERS = ("pointer_type", "reference_type", "rvalue_reference_type", "ptr_to_member_type")
# A lock or an atomic is one field to its user, whatever lies inside.
_OPAQUE_TYPE = re.compile(r"omp_\w*lock_t|Atomic[A-Z<]|(Mutex|RwLock|UnsafeCell)<")
_PRIVATE_MEMBER = re.compile(r"_M_|__")
_STD_ARRAY_MEMBERS = ("_M_elems", "__elems_")
# These begin with a pointer to their elements, in every standard library.
_OWNER = re.compile(r"(vector|span|unique_ptr|shared_ptr)<(?!bool)")


def attribute(die: Any, name: str) -> Any:
    found = die.attributes.get(f"DW_AT_{name}")
    return None if found is None else found.value


def constant(die: Any, name: str) -> int | None:
    """None too if it is worked out at run time, or has a form that makes no sense."""
    found = die.attributes.get(f"DW_AT_{name}")
    is_number = found and type(found.value) is int and re.search("data|implicit", found.form)
    return int(found.value) if is_number else None


def deeper(depth: int) -> int:
    if depth >= DEEPEST:
        raise Damaged("the entries form a cycle, or are nested too deeply")
    return depth + 1


def name_of(die: Any) -> str:
    name = attribute(die, "name")
    return name.decode(errors="replace") if isinstance(name, bytes) else ""


def referent(die: Any, name: str) -> Any:
    key = f"DW_AT_{name}"
    return die.get_DIE_from_attribute(key) if key in die.attributes else None


def children(die: Any, depth: int = 0) -> Iterator[Any]:
    """The parser would follow a link back to an earlier sibling for ever."""
    last = die.offset
    for child in die.iter_children():
        if child.offset <= last:
            raise Damaged("the entries form a cycle")
        last = child.offset
        yield child
        # It is about to walk these itself, unchecked, to find the next sibling.
        if child.has_children and not (attribute(child, "sibling") or child._terminator):
            deque(children(child, deeper(depth)), maxlen=0)


def parent_of(die: Any) -> Any:
    parent = die.cu.get_top_DIE()
    while before := [child for child in children(parent) if child.offset <= die.offset]:
        if before[-1].offset == die.offset:
            return parent
        parent = before[-1]
    raise Damaged(f"no entry starts at offset {die.offset}")


def is_fortran(die: Any) -> bool:
    return constant(die.cu.get_top_DIE(), "language") in _FORTRAN


def _language(die: Any) -> str:
    number = constant(die.cu.get_top_DIE(), "language")
    return (
        "fortran"
        if is_fortran(die)
        else "c"
        if number in _C
        else "rust"
        if number == _RUST
        else "c++"
    )


def _tag(die: Any) -> str:
    return str(die.tag).removeprefix("DW_TAG_")


def _dimensions(array: Any) -> list[Dimension]:
    """Empty if some bound is known only at run time."""
    dimensions = []
    for child in children(array):
        if any(f"DW_AT_{n}" in child.attributes and constant(child, n) is None for n in _BOUNDS):
            return []
        lower, upper, count = (constant(child, name) for name in _BOUNDS)
        lower = int(is_fortran(array)) if lower is None else lower
        length = count if upper is None else upper - lower + 1
        if not length or length < 0:
            return []
        dimensions.append(Dimension(lower, length))
    return dimensions


def type_name(die: Any, depth: int = 0) -> str:
    if die is None:
        return "void"
    tag = _tag(die)
    if tag in _RECORDS:
        keyword = _RECORDS[tag] if _language(die) == "c" else ""
        return keyword + (name_of(die) or "{...}")
    if name_of(die):
        return name_of(die)
    inner = type_name(referent(die, "type"), deeper(depth))
    if tag in _POINTERS:
        return f"{inner} *"
    if tag == "array_type" and is_fortran(die):
        spans = [f"{low}:{low + n - 1}" if low != 1 else str(n) for low, n in _dimensions(die)]
        return f"{inner}({', '.join(spans) or ':'})"
    if tag == "array_type":
        return inner + ("".join(f"[{length}]" for _, length in _dimensions(die)) or "[]")
    qualifier = _QUALIFIERS.get(tag, "")
    return inner if qualifier in inner else qualifier + inner


def _first_index(array: Any) -> int | None:
    """Of an array with one dimension, whose length is known only at run time."""
    ranges = list(children(array))
    if len(ranges) != 1 or attribute(array, "data_location") or attribute(ranges[0], "byte_stride"):
        return None
    if "DW_AT_lower_bound" not in ranges[0].attributes:
        return int(is_fortran(array))
    return constant(ranges[0], "lower_bound")


def _first_bit(member: Any) -> int | None:
    """Of a bit-field. The older way counts down from the top of its storage unit."""
    from_top, unit = constant(member, "bit_offset"), constant(member, "byte_size")
    start = attribute(member, "data_member_location") or 0
    width = constant(member, "bit_size")
    if from_top is not None and unit and width and isinstance(start, int):
        return 8 * (start + unit) - from_top - width
    return constant(member, "data_bit_offset")


class _Target(NamedTuple):
    """What a pointer leads to. It is read only when needed, since types form cycles."""

    die: Any
    kind: Literal["object", "pointer", "elements"]
    first_index: int = 0


def _target(die: Any) -> _Target | None:
    tag, inner = _tag(die), referent(die, "type")
    if tag in _POINTERS[:3] and inner:
        plain = tag == "pointer_type" and _language(die) in ("c", "c++")
        return _Target(inner, "pointer" if plain else "object")
    if tag in _RECORDS and (owner := _OWNER.match(name_of(die))):
        arguments = (c for c in children(die) if _tag(c) == "template_type_param")
        # That of a shared_ptr<void> has no type.
        if (argument := next(arguments, None)) and (element := referent(argument, "type")):
            return _Target(element, "pointer" if "_" in owner[1] else "elements")
    return None


class TypeReader:
    def __init__(self) -> None:
        self.layouts: list[Layout] = []
        self._numbers: dict[tuple[Any, int], int] = {}
        self._pointers: dict[int, _Target] = {}
        self._open_arrays: dict[int, _Target] = {}
        self._depth = 0

    def add(self, layout: Layout) -> int:
        if not is_plausible(layout):
            raise Damaged(f"{layout.name} cannot have this shape")
        self.layouts.append(layout)
        return len(self.layouts) - 1

    def read(self, die: Any) -> int:
        if die is None:
            raise Damaged("an entry lacks its type")
        key = (die.cu, die.offset)
        if key not in self._numbers:
            die = referent(die, "signature") or die
            self._depth = deeper(self._depth)
            try:
                number = self.add(replace(self._layout(die), language=_language(die)))
            finally:
                self._depth -= 1
            self._numbers[key] = number
            self._note_target(die, number)
        return self._numbers[key]

    def _note_target(self, die: Any, number: int) -> None:
        tag, inner = _tag(die), referent(die, "type")
        if target := _target(die):
            self._pointers[number] = target
        elif tag == "array_type" and not self.layouts[number].dimensions:
            if (first := _first_index(die)) is not None:
                self._open_arrays[number] = _Target(inner, "elements", first)
        elif inner is not None and (tag == "typedef" or tag in _QUALIFIERS):
            for table in (self._pointers, self._open_arrays):
                if self.read(inner) in table:
                    table[number] = table[self.read(inner)]

    def access_path(self, name: str, layout: int) -> AccessPath:
        if array := self._open_arrays.get(layout):
            return AccessPath(name, self.read(array.die), "elements", array.first_index)
        return AccessPath(name, layout)

    def _is_extensible(self, access_path: AccessPath) -> bool:
        """Whether it ends in a flexible array, so that what follows is not another of its kind."""
        return any(
            not self.layouts[m.layout].size for m in self.layouts[access_path.layout].members[-1:]
        )

    def holds(self, access_path: AccessPath, offset: int) -> bool:
        """Past a record there may be anything: a header is often followed by its payload."""
        layout = self.layouts[access_path.layout]
        in_row = access_path.kind == "elements" or (
            access_path.kind == "pointer" and not layout.members
        )
        return bool(layout.size) and (0 <= offset < layout.size or in_row)

    def spanning(self, access_path: AccessPath, size: int, indexed: bool) -> AccessPath | None:
        """The route to this many bytes: as a row of elements, if one is not enough."""
        layout = self.layouts[access_path.layout]
        if size <= layout.size and (access_path.kind == "object" or layout.members or not indexed):
            return access_path
        if access_path.kind == "object" or self._is_extensible(access_path) or not layout.size:
            return None
        return replace(access_path, kind="elements")

    def is_cast(self, access_path: AccessPath, access_size: int) -> bool:
        """A pointer to bytes says nothing of what lies in them."""
        return (
            access_path.kind != "object"
            and self.layouts[access_path.layout].size == 1 < access_size
        )

    def through(self, access_path: AccessPath, offset: int) -> AccessPath | None:
        """What the pointer at this offset leads to, if there is one."""
        if not self.holds(access_path, offset) or offset % 8:
            return None
        steps = access_path.steps(self.layouts, offset, 8)
        name, last = spelled(steps), steps[-1].layout
        if not (target := self._pointers.get(last)):
            return None
        if self.layouts[last].size > 8:
            before = (
                access_path.steps(self.layouts, offset - 8, 8)
                if self.holds(access_path, offset - 8)
                else []
            )
            if before == steps:  # one of a container's other words
                return None
        if name.endswith(".data_ptr"):  # of a Rust slice
            return AccessPath(name.removesuffix(".data_ptr"), self.read(target.die), "elements")
        if name_of(target.die).startswith("ArcInner<"):
            name = name.removesuffix(".ptr.pointer")
        found = self.access_path(
            f"({name})" if name.startswith("*") else name, self.read(target.die)
        )
        return found if found.kind != "object" else replace(found, kind=target.kind)

    def _member(self, die: Any) -> Member | None:
        if _tag(die) not in ("member", "inheritance") or attribute(die, "declaration"):
            return None
        name = re.sub(r"^__(\d+)$", r"\1", name_of(die))  # Rust's tuples
        bit = _first_bit(die)
        offset = bit // 8 if bit is not None else attribute(die, "data_member_location") or 0
        if name in _STD_ARRAY_MEMBERS:
            name = ""
        if _PRIVATE_MEMBER.match(name) or type(offset) is not int:
            return None
        layout = self.read(referent(die, "type"))
        if width := constant(die, "bit_size"):
            size = math.ceil(((bit or 0) % 8 + width) / 8)
            layout = layout if bit is None else self.add(replace(self.layouts[layout], size=size))
        return Member(name, offset, layout)

    def _layout(self, die: Any) -> Layout:
        tag, name, inner = _tag(die), type_name(die), referent(die, "type")
        size = constant(die, "byte_size") or 0
        if tag in _POINTERS:
            return Layout(name, size or 8)
        if tag == "array_type" and (dimensions := _dimensions(die)):
            element = self.read(inner)
            size = self.layouts[element].size * math.prod(length for _, length in dimensions)
            return Layout(name, size, [], element, dimensions)
        if tag in _RECORDS and not _OPAQUE_TYPE.match(name):
            members = list(filter(None, map(self._member, children(die))))
            return Layout(name, size, members)
        if inner is not None and (tag == "typedef" or tag in _QUALIFIERS):
            layout = self.layouts[self.read(inner)]
            return (
                Layout(name, layout.size)
                if _OPAQUE_TYPE.match(name)
                else replace(layout, name=name)
            )
        return Layout(name, size)
