"""The function, file and line of an instruction."""

import os
import re
from bisect import bisect_right
from collections.abc import Sequence
from typing import Any

from hwcount.data.code import LAST_LINE, Frame, InstructionInfo
from hwcount.elf import Image
from hwcount.elf.faults import containing_faults
from hwcount.process_map.modules import CodeAddress
from hwcount.symbols.code.jit import JitFunction
from hwcount.symbols.code.line_tables import read_line_table
from hwcount.symbols.demangling import FORTRAN_FILE, OPENMP_BODY, demangle

_RUNTIME_MODULE = re.compile(
    r"(ld-linux.*|ld-musl.*|libstd-\w+|lib(c|m|pthread|dl|rt|gcc_s|atomic|stdc\+\+|c\+\+(abi)?"
    r"|gomp|i?omp5?|gfortran|jemalloc|tcmalloc\w*|mimalloc|hwcount_(heap|signal|regions)\w*))[.-].*so.*|\[vdso\]"
)
_OPENMP_RUNTIME = re.compile(r"lib[gi]?omp")
_RUNTIME_FILE = re.compile(
    r"^/usr/(local/)?include/|/include/c\+\+/|/lib(64)?/(gcc|clang|llvm)|^/rustc/|/rustlib/"
    r"|^/rust/deps/|/go[^/]*/src/(runtime|sync|internal)/"
)
# For code without lines, such as a static program's libc. Names with "__" are reserved to it.
_RUNTIME_FUNCTION = re.compile(
    r"(\S+ )?(__|_int_|<?(std|core|alloc)::|pthread_|GOMP_|gomp_|omp_|operator (new|delete))"
)
# Where the bounds of functions are unknown, code within one such stretch counts as one.
_ROUTINE_GUESS = 4096


class CodeNames:
    def __init__(self, jit: Sequence[JitFunction], lines: bool = True) -> None:
        self._lines = lines
        self._jit = sorted(jit, key=lambda function: function.start)
        self.built: dict[str, float] = {}  # for each source file, when its binary was written
        self._line_tables: dict[Image, Any] = {}
        self._routines: dict[tuple[Image | None, int], int] = {}

    def _inlined(self, image: Image, address: int) -> list[Any]:
        if image not in self._line_tables:
            self._line_tables[image] = None
            with image.damage.noting("DWARF"):
                if image.dwarf:
                    self._line_tables[image] = read_line_table(image.dwarf.path, image.damage)
        with image.damage.noting("DWARF"):
            if self._line_tables[image]:
                return list(self._line_tables[image].lookup(address - image.extent[0]))
        return []

    def _frames(self, image: Image, address: int, symbol: str | None) -> list[Frame]:
        frames, locations = [], self._inlined(image, address)
        for location in locations:
            if location.full_path and 0 < location.line <= LAST_LINE:
                file = os.path.normpath(location.full_path)
                # For a function in several parts, the line table may name the wrong part.
                name = symbol if symbol and location is locations[-1] else location.symbol
                function = demangle(name, bool(FORTRAN_FILE.search(file)))
                frames.append(
                    Frame(function, file, location.line, bool(_RUNTIME_FILE.search(file)))
                )
                self.built[file] = image.modified
        return frames

    def _generated(self, place: CodeAddress) -> InstructionInfo | None:
        index = bisect_right(self._jit, place.ip, key=lambda function: function.start) - 1
        if place.image or index < 0 or place.ip >= (function := self._jit[index]).end:
            return None
        function_id = self._routines.setdefault((None, function.start), len(self._routines))
        frame = Frame(function.name, function.file, None, False)
        return InstructionInfo(place.ip, None, place.ip, function_id, [frame], False)

    def name(self, place: CodeAddress) -> InstructionInfo:
        with containing_faults("naming code"):
            return self._name(place)
        function_id = self._routines.setdefault((None, place.ip), len(self._routines))
        frame = Frame(f"{place.ip:#x}", None, None, False)
        return InstructionInfo(place.ip, None, place.address, function_id, [frame], False)

    def _name(self, place: CodeAddress) -> InstructionInfo:
        if generated := self._generated(place):
            return generated
        image, address = place.image, place.address
        path = place.mapping.path if place.mapping else None
        named = place.mapping is not None and (place.mapping.has_file or path == "[vdso]")
        module = path.rpartition("/")[2] if path and named else None
        runtime = bool(_RUNTIME_MODULE.fullmatch(module or ""))
        found = image.functions.at(address) if image else None
        symbol = found.name if found else None
        with_lines = self._lines and not runtime
        frames = self._frames(image, address, symbol) if image and with_lines else []
        if not frames:
            offset = f"{module}+{address:#x}" if module else f"{place.ip:#x}"
            function = demangle(symbol) if symbol else offset
            frames = [
                Frame(function, None, None, runtime or bool(_RUNTIME_FUNCTION.match(function)))
            ]
        span = image.function_range(address) if image else None
        function_id = (image, span[0] if span else address - address % _ROUTINE_GUESS)
        return InstructionInfo(
            place.ip,
            path if named else None,
            address,
            self._routines.setdefault(function_id, len(self._routines)),
            frames,
            bool(OPENMP_BODY.search(symbol or "") or _OPENMP_RUNTIME.match(module or "")),
        )
