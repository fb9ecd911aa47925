"""How a program is linked, for deciding how to run it."""

from contextlib import closing
from pathlib import PurePath
from typing import NamedTuple

from hwcount.binaries.image import open_image


class Linkage(NamedTuple):
    machine: str
    interpreter: str | None
    libraries: list[str]


def linkage_of(program: str) -> Linkage | None:
    if not (image := open_image(program)):
        return None
    with closing(image):
        libraries = [PurePath(name).name for name in image.needed]
        return Linkage(image.elf["e_machine"], image.interpreter, libraries)
