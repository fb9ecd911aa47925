"""Reading one of DWARF's entries (a DIE), with checks that the parser does not make."""

import re
from collections.abc import Iterator
from typing import Any

from hwcount.elf.damage import Damaged
from hwcount.symbols.work_budget import STEPS_PER_ENTRY, WorkBudget

# This counts entries within entries, or types within types. Only a cycle goes further.
MAX_NESTING_LEVELS = 150
# Values of DW_AT_language.
_FORTRAN = {0x07, 0x08, 0x0E, 0x22, 0x23, 0x2D}  # Fortran 77 to Fortran 2018
_C = {0x01, 0x02, 0x0C, 0x1D, 0x2C}  # C89 to C17
_OTHER_LANGUAGES = {0x16: "go", 0x1C: "rust"}
_CONSTANT_FORM = re.compile("data|implicit")


def tag_of(die: Any) -> str:
    """Returns the tag without its prefix. The parser leaves one that it does not know a number."""
    return str(die.tag).removeprefix("DW_TAG_")


def has_attribute(die: Any, name: str) -> bool:
    return f"DW_AT_{name}" in die.attributes


def attribute(die: Any, name: str) -> Any:
    found = die.attributes.get(f"DW_AT_{name}")
    return None if found is None else found.value


def constant(die: Any, name: str) -> int | None:
    """Returns a number, or None if it is absent, is worked out at run time or has an odd form."""
    found = die.attributes.get(f"DW_AT_{name}")
    if found and type(found.value) is int and _CONSTANT_FORM.search(found.form):
        return found.value
    return None


def name_of(die: Any) -> str:
    name = attribute(die, "name")
    return name.decode(errors="replace") if isinstance(name, bytes) else ""


def referent(die: Any, name: str) -> Any:
    """Returns the entry that an attribute refers to, or None if there is no such attribute."""
    return die.get_DIE_from_attribute(f"DW_AT_{name}") if has_attribute(die, name) else None


def one_deeper(depth: int) -> int:
    """Returns `depth + 1`, or raises if a recursion has gone too deep."""
    if depth >= MAX_NESTING_LEVELS:
        raise Damaged("the entries form a cycle, or are nested too deeply")
    return depth + 1


def children(die: Any, budget: WorkBudget | None = None) -> Iterator[Any]:
    for child in die.iter_children():
        if budget:
            budget.spend(STEPS_PER_ENTRY)
        yield child


def parent_of(die: Any) -> Any:
    if not (parent := die.get_parent()):
        raise Damaged(f"the entry at offset {die.offset} is the top of its unit")
    return parent


def language_of(die: Any) -> str:
    """Returns the language of an entry's unit, as a `Layout` names it."""
    number = constant(die.cu.get_top_DIE(), "language")
    if number in _FORTRAN:
        return "fortran"
    if number in _C:
        return "c"
    return _OTHER_LANGUAGES.get(number or 0, "c++")


def is_fortran(die: Any) -> bool:
    return language_of(die) == "fortran"
