"""What compiled programs include to mark their regions."""

import platform
from pathlib import Path

FOLDER = Path(__file__).absolute().parent


def build_flags(fortran: bool = False) -> list[str]:
    """Returns the compiler's arguments for a program that marks regions."""
    flags = [str(FOLDER / "hwcount.f90") if fortran else f"-I{FOLDER}"]
    library, version = platform.libc_ver()
    if library == "glibc" and tuple(map(int, version.split("."))) < (2, 34):
        # dlsym is in libdl there. The linker must keep that, though it comes before the sources.
        flags.append("-Wl,--push-state,--no-as-needed,-ldl,--pop-state")
    return flags
