"""Where in the source a type or a variable is declared."""

import os
from pathlib import PurePath
from typing import Any

from hwcount.data.types import Declaration
from hwcount.elf.damage import is_damage
from hwcount.symbols.code.names import RUNTIME_FILE
from hwcount.symbols.dwarf.entries import attribute, constant, name_of


def _file_of(die: Any) -> str | None:
    number = constant(die, "decl_file")
    table = None if number is None else die.dwarfinfo.line_program_for_CU(die.cu)
    if number is None or table is None:
        return None
    build_folder = attribute(die.cu.get_top_DIE(), "comp_dir") or b""
    files, folders = list(table["file_entry"]), list(table["include_directory"])
    if table["version"] < 5:  # these count from 1, and leave the build's folder out
        files, folders = [None, *files], [b"", *folders]
    entry = files[number] if 0 <= number < len(files) else None
    if entry is None or entry.dir_index >= len(folders):
        return None
    parts = (build_folder, folders[entry.dir_index], entry.name)
    if not all(isinstance(part, bytes) for part in parts):
        return None
    return os.path.normpath(PurePath(*(part.decode(errors="replace") for part in parts)))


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
