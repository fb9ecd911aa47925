"""Puts a binary through every reader of names, with no run, and damages binaries for that."""

import platform
from contextlib import closing

from elftools.elf.elffile import ELFFile

from hwcount.decoding import architecture_named
from hwcount.decoding.function_values import FunctionValues
from hwcount.elf import open_image
from hwcount.process_map.modules import CodeAddress
from hwcount.symbols.code.names import CodeNames
from hwcount.symbols.data.base_variables import BaseVariables
from hwcount.symbols.dwarf.globals import Variables
from hwcount.symbols.dwarf.scopes import Scopes

_ARCHITECTURE = architecture_named(platform.machine())
_FORMS_BY_SIZE = (
    b"\x0b\x0c\x0d\x0f\x11\x25\x29",
    b"\x06\x0e\x10\x13\x17\x1f",
    b"\x01\x07\x14\x20",
    b"\x08\x09\x0a\x18",
)
_READ_SECTIONS = (".debug", ".zdebug", ".symtab", ".strtab", ".eh_frame", ".dyn", ".note", ".shs")


def addresses_in(program, wanted=lambda name: True):
    """Of its functions, and of its variables."""
    with program.open("rb") as file:
        symbols = ELFFile(file).get_section_by_name(".symtab").iter_symbols()
        symbols = [symbol for symbol in symbols if symbol["st_size"] and wanted(symbol.name)]
    return [
        [symbol["st_value"] for symbol in symbols if symbol["st_info"]["type"] == kind]
        for kind in ("STT_FUNC", "STT_OBJECT")
    ]


def _routes_in(image, variables, start, end):
    info = variables.dwarf_info(image)
    if not info or not (scope := Scopes(info).at(start)):
        return
    values = FunctionValues(_ARCHITECTURE, image.read(start, end - start), start)
    holders = BaseVariables(_ARCHITECTURE, image, values, scope, variables)
    touches = [touch for touch in values.replay.touches if touch.address]
    for touch in touches[:: len(touches) // 20 + 1]:
        if touch.step in values.states:
            for reach in holders.reaches(touch.address, holders.locals_at(touch.step, 2)):
                yield reach.holder.access_path.name


def read_names(path, functions, data, lines=False):
    """The names of the variables that have types, and what is said to be damaged."""
    if not (image := open_image(path)):
        return set(), {"no image"}
    names, variables, code = set(), Variables(), CodeNames((), lines)
    with closing(image):
        _ = image.needed, image.build_id
        for symbol in filter(None, map(image.variables.at, data)):
            name, layout = variables.describe(image, symbol)
            if layout is not None:
                names.add(name)
        for address in functions:
            code.name(CodeAddress(address, 0, None, image, 0))
            image.unwind_rule(address)
            span = image.function_range(address)
            if span and span[1] - span[0] < 4096:
                with image.damage.passing("DWARF"):
                    names.update(_routes_in(image, variables, *span))
    return names, image.damage.causes


def spans_of(program):
    """The parts of the file that names come from. The program's own entries come first."""
    with program.open("rb") as file:
        elf = ELFFile(file)
        spans = [(0, 64), (elf["e_phoff"], 56 * elf["e_phnum"])]
        spans.append((elf["e_shoff"], 64 * elf["e_shnum"]))
        for section in elf.iter_sections():
            if section.name.startswith(_READ_SECTIONS) and section["sh_size"]:
                weight = 6 if section.name in (".debug_info", ".debug_abbrev") else 1
                spans += [(section["sh_offset"], min(section["sh_size"], 1 << 15))] * weight
    return spans


def flipped(whole, spans, generator):
    """Small numbers are the likeliest to pass for another tag, attribute or form."""
    content, (start, size) = bytearray(whole), generator.choice(spans)
    for _ in range(generator.choice((1, 2, 4, 16))):
        place = start + generator.randrange(size)
        near = content[place] ^ 1 << generator.randrange(8)
        choices = (0, 255, near, generator.randrange(40), generator.randrange(256))
        content[place] = generator.choice(choices)
    return content


def reformed(whole, abbreviations, generator):
    """Gives some attribute another form of the same size, so that the entries still parse."""
    content, (start, size) = bytearray(whole), abbreviations
    for _ in range(generator.choice((1, 3))):
        forms = generator.choice(_FORMS_BY_SIZE)
        places = [place for place in range(start, start + size) if content[place] in forms]
        if places:
            content[generator.choice(places)] = generator.choice(forms)
    return content
