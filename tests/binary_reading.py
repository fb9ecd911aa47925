"""Puts a binary through every reader of names, with no run, and damages binaries for that."""

import platform
from contextlib import closing

from elftools.elf.elffile import ELFFile

from hwcount.decoding import architecture_named
from hwcount.decoding.function_values import FunctionValues
from hwcount.elf import open_image
from hwcount.process_map.modules import CodeAddress
from hwcount.symbols.code.names import CodeNames
from hwcount.symbols.data.base_variables import FunctionVariables
from hwcount.symbols.dwarf.globals import GlobalVariables
from hwcount.symbols.dwarf.scopes import ScopeReader
from hwcount.symbols.dwarf.types import TypeReader
from hwcount.symbols.work_budget import WorkBudget

_ARCHITECTURE = architecture_named(platform.machine())
_FORMS_BY_SIZE = (
    b"\x0b\x0c\x0d\x0f\x11\x25\x29",
    b"\x06\x0e\x10\x13\x17\x1f",
    b"\x01\x07\x14\x20",
    b"\x08\x09\x0a\x18",
)
_READ_SECTIONS = (".debug", ".zdebug", ".symtab", ".strtab", ".eh_frame", ".dyn", ".note", ".shs")


def addresses_in(program, wanted=lambda name: True):
    """Returns the addresses of its functions, and those of its variables."""
    with program.open("rb") as file:
        symbols = ELFFile(file).get_section_by_name(".symtab").iter_symbols()
        symbols = [symbol for symbol in symbols if symbol["st_size"] and wanted(symbol.name)]
    return [
        [symbol["st_value"] for symbol in symbols if symbol["st_info"]["type"] == kind]
        for kind in ("STT_FUNC", "STT_OBJECT")
    ]


def _base_variable_names(image, types, global_variables, bounds):
    """Yields the variables through which about 20 of a function's accesses go."""
    info = image.dwarf
    if not info or not (scope := ScopeReader(info, WorkBudget()).at(bounds.start)):
        return
    values = FunctionValues(_ARCHITECTURE, image.read(bounds.start, bounds.size), bounds.start)
    function = FunctionVariables(_ARCHITECTURE, image, values, scope, types, global_variables)
    operands = [operand for operand in values.executor.memory_operands if operand.address]
    for operand in operands[:: len(operands) // 20 + 1]:
        if operand.instruction in values.states:
            known = function.locals_at(operand.instruction, are_the_users=[True] * 3)
            for match in function.matches(operand.address, known):
                yield match.base.access_path.name


def read_names(path, functions, data):
    """Returns the names of the variables that have types, and what is said to be damaged."""
    if not (image := open_image(path)):
        return set(), {"no image"}
    names = set()
    types = TypeReader()
    global_variables = GlobalVariables(types)
    code = CodeNames(())
    with closing(image):
        _ = image.needed, image.build_id
        for symbol in filter(None, map(image.variables.at, data)):
            name, layout, _ = global_variables.describe(image, symbol)
            if layout is not None:
                names.add(name)
        for address in functions:
            code.name(CodeAddress(address, 0, None, image, 0))
            image.unwind_rule(address)
            bounds = image.function_range(address)
            if bounds and bounds.size < 4096:
                with image.damage.ignoring("DWARF"):
                    names.update(_base_variable_names(image, types, global_variables, bounds))
    return names, image.damage.causes


def spans_of(program):
    """Returns the offset and size of each part that names come from; the main ones many times."""
    with program.open("rb") as file:
        elf = ELFFile(file)
        spans = [(0, 64), (elf["e_phoff"], 56 * elf["e_phnum"])]
        spans.append((elf["e_shoff"], 64 * elf["e_shnum"]))
        for section in elf.iter_sections():
            if section.name.startswith(_READ_SECTIONS) and section["sh_size"]:
                # Only its start is taken, where the program's own entries are.
                weight = 6 if section.name in (".debug_info", ".debug_abbrev") else 1
                spans += [(section["sh_offset"], min(section["sh_size"], 1 << 15))] * weight
    return spans


def with_flipped_bytes(whole, spans, generator):
    """Small numbers are the likeliest to pass for another tag, attribute or form."""
    content, (start, size) = bytearray(whole), generator.choice(spans)
    for _ in range(generator.choice((1, 2, 4, 16))):
        place = start + generator.randrange(size)
        near = content[place] ^ 1 << generator.randrange(8)
        choices = (0, 255, near, generator.randrange(40), generator.randrange(256))
        content[place] = generator.choice(choices)
    return content


def with_other_forms(whole, abbreviations, generator):
    """Gives some attribute another form of the same size, so that the entries still parse."""
    content, (start, size) = bytearray(whole), abbreviations
    for _ in range(generator.choice((1, 3))):
        forms = generator.choice(_FORMS_BY_SIZE)
        places = [place for place in range(start, start + size) if content[place] in forms]
        if places:
            content[generator.choice(places)] = generator.choice(forms)
    return content
