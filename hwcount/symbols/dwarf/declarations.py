"""Where in the source a type or a variable is declared."""

from typing import Any

from hwcount.data.types import Declaration
from hwcount.elf.damage import is_damage
from hwcount.symbols.code.names import RUNTIME_FILE
from hwcount.symbols.dwarf.entries import constant, name_of


def _file_of(die: Any) -> str | None:
    path: str | None = die.cu.file_path(constant(die, "decl_file"))
    return path


def declaration_of(die: Any, earlier: Any = None) -> Declaration | None:
    """A definition leaves out whatever it has in common with its `earlier` declaration."""
    earlier = earlier or die
    try:
        file = _file_of(die) or _file_of(earlier)
    except Exception as error:
        if not is_damage(error):
            raise
        return None  # the type is still good for naming fields
    line = constant(die, "decl_line") or constant(earlier, "decl_line")
    if not file or not line:
        return None
    name = name_of(die) or name_of(earlier)
    return Declaration(name, file, line, library=bool(RUNTIME_FILE.search(file)))
