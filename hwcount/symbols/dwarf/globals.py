"""The name and the type of a global variable."""

from functools import cache
from typing import Any, NamedTuple

from hwcount.data.types import Declaration, Layout, Member
from hwcount.elf import Image
from hwcount.elf.damage import DamageLog
from hwcount.elf.symtab import Symbol
from hwcount.symbols.demangling import demangle
from hwcount.symbols.dwarf.alignments import declared_alignment
from hwcount.symbols.dwarf.declarations import declaration_of
from hwcount.symbols.dwarf.entries import (
    children,
    is_fortran,
    name_of,
    parent_of,
    referent,
)
from hwcount.symbols.dwarf.types import TypeReader


class GlobalVariable(NamedTuple):
    name: str
    layout: int | None
    declared: Declaration | None = None


class GlobalVariables:
    """Reads the names and types of global variables, for all the binaries of a run."""

    def __init__(self, types: TypeReader) -> None:
        self._types = types
        self.describe = cache(self._describe)

    def _common_block(self, die: Any, symbol: Symbol) -> GlobalVariable:
        """Returns a Fortran common block as one record, with its variables as the members."""
        addresses = {entry: address for address, entry in die.cu.scanner.variables().tolist()}
        members = []
        for child in children(die):
            if (address := addresses.get(child.offset)) is not None:
                layout = self._types.read(referent(child, "type"))
                members.append(Member(name_of(child), address - symbol.address, layout))
        block = Layout("common block", symbol.size, members, language="fortran")
        return GlobalVariable(name_of(die), self._types.add(block))

    def _variable(self, die: Any, symbol: Symbol) -> GlobalVariable | None:
        """Returns the variable that an entry describes, if that fits the symbol."""
        # After link-time optimization, the entry with the address only refers to the definition.
        definition = referent(die, "abstract_origin") or die
        declaration = referent(definition, "specification") or definition
        name = name_of(definition) or name_of(declaration)
        if is_fortran(die):
            parent = parent_of(die)
            if parent.tag == "DW_TAG_common_block":
                return self._common_block(parent, symbol)
        if not name or name not in symbol.name:
            return None
        type_entry = referent(definition, "type") or referent(declaration, "type")
        if not type_entry:  # as with -g1
            return None
        alignment = max(declared_alignment(definition), declared_alignment(declaration))
        layout = self._types.aligned_as(self._types.read(type_entry), alignment)
        if self._types.layouts[layout].size > symbol.size:
            return None
        qualified = demangle(symbol.name)
        if "::" in qualified and not is_fortran(die):
            name = qualified
        return GlobalVariable(name, layout, declaration_of(definition, declaration))

    def _describe(self, image: Image, symbol: Symbol) -> GlobalVariable:
        """Returns a symbol's name in the source, with its layout if DWARF has that."""
        damage = DamageLog(image.path)  # it counts only if no other entry serves
        with damage.noting("DWARF"):
            for die in image.dwarf.variables_at(symbol.address) if image.dwarf else ():
                with damage.noting("DWARF"):
                    if variable := self._variable(die, symbol):
                        return variable
        image.damage.causes |= damage.causes
        return GlobalVariable(demangle(symbol.name), None)
