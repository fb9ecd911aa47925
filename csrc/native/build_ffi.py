"""Describes the extension module to cffi. setup.py runs this from the project's root.

Python sees the functions, structs and constants of HEADERS as `lib` and `ffi` in
hwcount.kernel._native. A function there that can fail returns a negative errno. A handle belongs
to one thread at a time.
"""

import re
from pathlib import Path

from cffi import FFI

CSRC = Path("csrc")
# cffi follows no #include, so each header comes after those that it needs. They hold only
# declarations: no inline functions, no #if, and no macros but those that `for_cffi` knows.
HEADERS = [
    "common/heap_records.h",
    "common/map_line.h",
    "common/program.h",
    "common/signal_ring.h",
    "common/stack_copy.h",
    "exact/permits.h",
    "exact/arena.h",
    "counts/kinds.h",
    "counts/ledger.h",
    "counts/calls.h",
    "translated/format.h",
    "translated/channel.h",
    "generator/forms.h",
    "native/translator.h",
    "native/model_calls.h",
    "native/event.h",
    "native/counters.h",
    "native/regions.h",
    "native/records.h",
    "native/spe.h",
    "native/unwinder.h",
    "native/dwarf.h",
    "native/held_files.h",
    "native/inspector.h",
    "native/drainer.h",
    "native/own_signals.h",
    "native/process.h",
    "native/final_slot.h",
    "native/contention.h",
    "native/core_type.h",
    "native/known_work.h",
    "native/libpfm.h",
]
COMMON_SOURCES = ["common/channel.c", "common/program.c", "common/remote_heap.c"]


def for_cffi(header: str) -> str:
    """Returns the header in the subset of C that cffi parses."""
    string_macro = r'^#define (\w+) ".*'
    text = re.sub(string_macro, r"static const char *const \1;", header, flags=re.M)
    # cffi itself understands a macro that is a plain number.
    other_directive = r"^#(?!define \w+ \d).*"
    text = re.sub(other_directive, "", text, flags=re.M)
    # Given "...;" in a struct, cffi takes the size and the offsets from the compiler.
    return re.sub(r" ALIGNED\(\w+\);", "; ...;", text)


sources = sorted([*CSRC.glob("native/*.c"), *CSRC.glob("generator/*.c")])
sources += [CSRC / source for source in COMMON_SOURCES]
ffi = FFI()
for header in HEADERS:
    ffi.cdef(for_cffi((CSRC / header).read_text(encoding="utf-8")))
ffi.set_source(
    "hwcount.kernel._native",
    "".join(f'#include "{header}"\n' for header in HEADERS),
    sources=[str(source) for source in sources],
    depends=sorted(str(header) for header in CSRC.glob("*/*.h")),
    include_dirs=[str(CSRC)],
    extra_compile_args=["-std=gnu11", "-O2", "-fvisibility=hidden"],
    libraries=["dl", "pthread"],
    undef_macros=["_CFFI_NO_LIMITED_API"],  # for a free-threaded Python, cffi defines it twice
    py_limited_api=True,  # cffi ignores this for a free-threaded Python
)
