"""Putting the library that tracks heap blocks into a command's environment."""

import re
import tempfile
from contextlib import ExitStack
from pathlib import Path

from hwcount.binaries import open_image
from hwcount.kernel.libraries import library_path

_CXX_RUNTIMES = ("libstdc++.", "libc++.")
_SANITIZERS = ("libasan.", "libtsan.", "liblsan.", "libhwasan.", "libclang_rt.")


def add_heap_library(program: str, environment: dict[str, str], cleanup: ExitStack) -> str | None:
    """Returns the reason, if it cannot be added."""
    needed: list[str] = []
    if image := open_image(program):
        needed = image.needed
        if image.interpreter is None:
            return "the program is linked statically"
        if "musl" in image.interpreter:
            return "the program uses musl"
        if any(library.startswith(_SANITIZERS) for library in needed):
            return "the program's sanitizer must be the first library loaded"
    variant = "_cxx" if any(library.startswith(_CXX_RUNTIMES) for library in needed) else ""
    library = library_path(f"libhwcount_heap{variant}")
    if re.search(r"[\s:,]", str(library)):  # LD_PRELOAD and QEMU have no way to quote these
        link = Path(cleanup.enter_context(tempfile.TemporaryDirectory()), library.name)
        link.symlink_to(library)
        library = link
    # Ours goes first, and passes each call on to the user's allocator if one follows.
    environment["LD_PRELOAD"] = f"{library} {environment.get('LD_PRELOAD', '')}".strip()
    return None
