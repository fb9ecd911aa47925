"""Describes the extension module to cffi. setup.py runs this from the project's root."""

import re
from pathlib import Path

from cffi import FFI

FOLDER = Path("csrc/native")
# cffi reads these without their preprocessor lines, so each follows those that it needs.
HEADERS = ["event.h", "counters.h", "regions.h", "contention.h", "core.h"]
SHARED_SOURCES = ["csrc/signal/channel.c", "csrc/common/program.c"]

ffi = FFI()
for header in HEADERS:
    ffi.cdef(re.sub(r"(?m)^#.*", "", (FOLDER / header).read_text(encoding="utf-8")))
ffi.set_source(
    "hwcount.kernel._native",
    "".join(f'#include "{header}"\n' for header in HEADERS),
    sources=[*sorted(map(str, FOLDER.glob("*.c"))), *SHARED_SOURCES],
    depends=sorted(map(str, FOLDER.parent.glob("*/*.h"))),
    include_dirs=[str(FOLDER)],
    extra_compile_args=["-std=gnu11", "-O2", "-fvisibility=hidden"],
    libraries=["dl", "pthread"],
    undef_macros=["_CFFI_NO_LIMITED_API"],  # for a free-threaded Python, cffi defines it twice
    py_limited_api=True,  # cffi ignores this for a free-threaded Python
)
