"""Putting hwcount's libraries into a command's environment."""

import re
import tempfile
from contextlib import ExitStack, suppress
from pathlib import Path

from hwcount.binaries import open_image
from hwcount.kernel.libraries import library_path

_CXX_RUNTIMES = ("libstdc++.", "libc++.")
_SANITIZERS = ("libasan.", "libtsan.", "liblsan.", "libhwasan.", "libclang_rt.")


def _is_elf(program: str) -> bool:
    with suppress(OSError), Path(program).open("rb") as file:
        return file.read(4) == b"\x7fELF"
    return False


def why_no_preload(program: str) -> str | None:
    if image := open_image(program):
        if image.interpreter is None:
            return "the program is linked statically"
        if "musl" in image.interpreter:
            return "the program uses musl"
        if any(library.startswith(_SANITIZERS) for library in image.needed):
            return "the program's sanitizer must be the first library loaded"
    elif _is_elf(program):
        return "the program is not a 64-bit one, or is damaged"
    return None


def add_library(name: str, environment: dict[str, str], cleanup: ExitStack) -> None:
    library = library_path(name)
    if re.search(r"[\s:,]", str(library)):  # LD_PRELOAD and QEMU have no way to quote these
        link = Path(cleanup.enter_context(tempfile.TemporaryDirectory()), library.name)
        link.symlink_to(library)
        library = link
    # Ours goes first, and passes each call on to the user's library if one follows.
    environment["LD_PRELOAD"] = f"{library} {environment.get('LD_PRELOAD', '')}".strip()


def add_heap_library(program: str, environment: dict[str, str], cleanup: ExitStack) -> str | None:
    """Returns the reason, if it cannot be added."""
    if not (reason := why_no_preload(program)):
        image = open_image(program)
        cxx = bool(image and any(library.startswith(_CXX_RUNTIMES) for library in image.needed))
        add_library("libhwcount_heap" + "_cxx" * cxx, environment, cleanup)
    return reason
