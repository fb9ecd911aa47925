"""Putting hwcount's libraries into a command's environment."""

import re
import tempfile
from contextlib import ExitStack, suppress
from pathlib import Path

from hwcount.binaries.linkage import linkage_of
from hwcount.kernel.libraries import library_path

_CXX_RUNTIMES = ("libstdc++.", "libc++.")
_SANITIZERS = ("libasan.", "libtsan.", "liblsan.", "libhwasan.", "libclang_rt.")


def _is_elf(program: str) -> bool:
    with suppress(OSError), Path(program).open("rb") as file:
        return file.read(4) == b"\x7fELF"
    return False


def why_no_preload(program: str) -> str | None:
    if linkage := linkage_of(program):
        if linkage.interpreter is None:
            return "the program is linked statically"
        if "musl" in linkage.interpreter:
            return "the program uses musl"
        if any(library.startswith(_SANITIZERS) for library in linkage.libraries):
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
        linkage = linkage_of(program)
        cxx = bool(
            linkage and any(library.startswith(_CXX_RUNTIMES) for library in linkage.libraries)
        )
        add_library("libhwcount_heap" + "_cxx" * cxx, environment, cleanup)
    return reason
