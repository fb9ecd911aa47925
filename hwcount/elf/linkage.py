"""The libraries that a program is linked to."""

from contextlib import closing
from pathlib import PurePath

from hwcount.elf.image import open_image


def libraries_of(program: str) -> list[str]:
    """Returns the file names of the libraries that a program asks the loader for."""
    if not (image := open_image(program)):
        return []
    with closing(image):
        return [PurePath(name).name for name in image.needed]
