"""The functions that a binary imports, by their slots in its global offset table."""

import numpy as np

from hwcount.elf.image import Image

_RELOCATION = np.dtype([("slot", "<u8"), ("type", "<u4"), ("symbol", "<u4"), ("addend", "<i8")])


def imported_name(image: Image, slot: int) -> str | None:
    with image.damage.ignoring("relocations"):
        for name in (".rela.plt", ".rela.dyn"):
            if not (section := image.elf.get_section_by_name(name)):
                continue
            content = section.data()
            table = np.frombuffer(content, _RELOCATION, len(content) // _RELOCATION.itemsize)
            for number in table["symbol"][table["slot"] == slot].tolist():
                symbols = image.elf.get_section(section["sh_link"], ("SHT_DYNSYM",))
                return str(symbols.get_symbol(number).name) or None
    return None
