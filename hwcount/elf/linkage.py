"""The libraries that a program is linked to."""

import os
from contextlib import closing
from pathlib import Path
from typing import NamedTuple

from hwcount.elf.image import open_image

_SYSTEM_FOLDERS = ("/usr/local/lib", "/usr/local/lib64", "/usr/lib64", "/usr/lib")


class Linkage(NamedTuple):
    """What a program or a library tells the loader. It is all empty if it cannot be read."""

    needed: tuple[str, ...] = ()  # each is a name, or a path if it has a slash
    soname: str | None = None
    rpath: tuple[str, ...] = ()  # folders that are searched before LD_LIBRARY_PATH
    runpath: tuple[str, ...] = ()  # and after it


def linkage_of(path: str) -> Linkage:
    if not (image := open_image(path)):
        return Linkage()
    origin = str(Path(path).resolve().parent)
    with closing(image), image.damage.ignoring("list of libraries"):
        for dynamic in image.elf.iter_segments("PT_DYNAMIC"):
            rpath = [tag.rpath for tag in dynamic.iter_tags("DT_RPATH")]
            runpath = [tag.runpath for tag in dynamic.iter_tags("DT_RUNPATH")]
            return Linkage(
                needed=tuple(image.needed),
                soname=next((tag.soname for tag in dynamic.iter_tags("DT_SONAME")), None),
                rpath=() if runpath else _folders(rpath, origin),
                runpath=_folders(runpath, origin),
            )
    return Linkage()


def _folders(lists: list[str], origin: str) -> tuple[str, ...]:
    folders = [folder for text in lists for folder in text.split(":")]
    return tuple(one.replace("${ORIGIN}", origin).replace("$ORIGIN", origin) for one in folders)


def find_library(name: str, user: Linkage, library_path: str) -> str | None:
    """Returns the file that the loader would take for a library, given LD_LIBRARY_PATH.

    It does not read the loader's cache, so it may not find one of the system's.
    """
    if "/" in name:
        return name
    from_environment = library_path.split(":") if library_path else []
    folders = (*user.rpath, *from_environment, *user.runpath, *_SYSTEM_FOLDERS)
    paths = (str(Path(folder, name)) for folder in folders)
    return next((path for path in paths if os.access(path, os.R_OK)), None)


def mentions_symbol(path: str, symbol: str) -> bool:
    """Returns whether a file imports or exports a symbol."""
    if not (image := open_image(path)):
        return False
    with closing(image), image.damage.ignoring("names of dynamic symbols"):
        names = image.elf.get_section_by_name(".dynstr")
        return names is not None and f"{symbol}\0".encode() in names.data()
    return False
