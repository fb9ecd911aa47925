"""One entry of DWARF (a DIE). Its interface is that of pyelftools, and so are the names in it."""

from collections.abc import Iterator
from typing import TYPE_CHECKING, Any, NamedTuple

from elftools.dwarf.enums import ENUM_DW_AT, ENUM_DW_FORM, ENUM_DW_TAG

from hwcount.elf.call_frames import AddressRange
from hwcount.elf.damage import Damaged

if TYPE_CHECKING:
    from hwcount.elf.dwarf.unit import Unit

TAG_NAMES = {number: name for name, number in ENUM_DW_TAG.items()}
ATTRIBUTE_NAMES = {number: name for name, number in ENUM_DW_AT.items()}
FORM_NAMES = {number: name for name, number in ENUM_DW_FORM.items()} | {
    0x1F01: "DW_FORM_GNU_addr_index",
    0x1F02: "DW_FORM_GNU_str_index",
}
FORM_NUMBERS = {name: number for number, name in FORM_NAMES.items()}
_WITHIN_UNIT = {f"DW_FORM_ref{size}" for size in (1, 2, 4, 8, "_udata")}
_IN_SUPPLEMENT = {"DW_FORM_GNU_ref_alt", "DW_FORM_ref_sup4", "DW_FORM_ref_sup8"}


class Attribute(NamedTuple):
    form: str
    value: Any  # a number, the bytes of a string, or a list of the bytes of a block


class Entry:
    """`cu` is its unit, and `offset` is its place in that."""

    __slots__ = ("attributes", "cu", "has_children", "offset", "tag")

    def __init__(self, unit: "Unit", offset: int) -> None:
        self.cu = unit
        self.offset = offset
        (tag, _, has_children, _), *rows = unit.scanner.attributes(offset)
        self.tag = TAG_NAMES.get(tag, tag)
        self.has_children = bool(has_children)
        self.attributes: dict[Any, Attribute] = {}
        for name, form_number, raw, size in rows:
            form = FORM_NAMES[form_number]
            value = unit.value_of(form, raw, size)
            self.attributes[ATTRIBUTE_NAMES.get(name, name)] = Attribute(form, value)

    def iter_children(self, *tags: str) -> Iterator["Entry"]:
        """Given any tags, it yields only the children with those, and does not read the rest."""
        return self.cu.children_of(self, tags)

    def get_parent(self) -> "Entry | None":
        return self.cu.parent_of(self)

    def _target(self, name: str) -> "Entry":
        form, value = self.attributes[name]
        if form in _WITHIN_UNIT:
            return self.cu.entry(value)
        if form == "DW_FORM_ref_addr":
            return self.cu.file.entry(value)
        if form == "DW_FORM_ref_sig8":
            return self.cu.file.type_entry(value)
        if form in _IN_SUPPLEMENT:
            return self.cu.file.supplement.entry(value)
        raise Damaged(f"{name} at offset {self.offset} is not a reference")

    def get_DIE_from_attribute(self, name: str) -> "Entry":
        """Returns the entry that an attribute refers to, and never a stand-in for a type unit."""
        target = self._target(name)
        if "DW_AT_signature" in target.attributes:
            return target._target("DW_AT_signature")
        return target

    def number(self, name: str) -> int | None:
        """Returns an attribute that, if it is there, must be an offset, an address or a count."""
        if (found := self.attributes.get(name)) is None:
            return None
        if not isinstance(found.value, int) or found.value < 0:
            raise Damaged(f"{name} at offset {self.offset} is not a number")
        return found.value

    def string(self, name: str) -> bytes:
        found = self.attributes.get(name)
        return found.value if found and isinstance(found.value, bytes) else b""

    def code_ranges(self) -> list[AddressRange]:
        rows = self.cu.scanner.ranges(self.offset).tolist()
        return [AddressRange(start, end) for start, end, _, _ in rows]

    def locations(self, scope: list[AddressRange]) -> list[tuple[AddressRange, list[int]]]:
        """Returns each expression for a variable's place, with the code for which it holds."""
        form, value = self.attributes["DW_AT_location"]
        if isinstance(value, list):  # one expression holds throughout the scope
            return [(covered, value) for covered in scope]
        rows = self.cu.scanner.locations(FORM_NUMBERS[form], self.number("DW_AT_location") or 0)
        section = self.cu.location_section
        return [
            (AddressRange(start, end), section[expression : expression + size].tolist())
            for start, end, expression, size in rows.tolist()
        ]
