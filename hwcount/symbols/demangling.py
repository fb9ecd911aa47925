"""From a linker's name to the one in the source."""

import re
from functools import lru_cache

from hwcount._util.interpreter import FREE_THREADED

if FREE_THREADED:
    from demangle import demangle as _readable
else:
    from pydemumble import demangle as _readable

MAX_SYMBOL_CHARACTERS = 16 << 10  # the demangler recurses, and a longer one can overflow its stack
FORTRAN_FILE = re.compile(r"\.f(or|tn|77|90|95|03|08|18)?$", re.IGNORECASE)
_FORTRAN_MODULE_MEMBER = re.compile(r"__(\w+?)_MOD_(\w+)")
_MANGLED_PREFIXES = ("_Z", "_R")  # C++ and older Rust; newer Rust
OPENMP_BODY = re.compile(r"\._omp_fn\.\d+|\.omp_outlined")
# What compilers add to copies and parts of a function, and to static locals.
_SUFFIXES = re.compile(
    r"(\.(_omp_fn|omp_outlined\w*|constprop|isra|part|cold|lto_priv|localalias|llvm|\d+))+$"
)


@lru_cache(maxsize=4096)
def demangle(symbol: str, fortran: bool = False) -> str:
    if len(symbol) > MAX_SYMBOL_CHARACTERS:
        return symbol[:MAX_SYMBOL_CHARACTERS]
    name = _SUFFIXES.sub("", symbol) or symbol
    if in_module := _FORTRAN_MODULE_MEMBER.fullmatch(name):
        return "::".join(in_module.groups())
    if name == "MAIN__" or fortran:
        return name.rstrip("_")
    readable: str = _readable(name) if name.startswith(_MANGLED_PREFIXES) else ""
    return readable.replace("(anonymous namespace)::", "") or name
