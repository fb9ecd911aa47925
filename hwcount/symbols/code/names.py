"""The function, file and line of an instruction."""

import math
import re
from collections.abc import Sequence
from functools import lru_cache

from hwcount.data.code import LAST_LINE, Frame, InstructionInfo
from hwcount.elf import Image
from hwcount.elf.call_frames import AddressRange
from hwcount.elf.faults import containing_faults
from hwcount.process_map.modules import CodeAddress
from hwcount.symbols.code.jit import JitInstruction
from hwcount.symbols.code.source_locations import SourceLocation, SourceLocations
from hwcount.symbols.demangling import FORTRAN_FILE, OPENMP_BODY, demangle

# These tell the code of languages' runtimes and of the system from the programmer's own.
_RUNTIME_MODULE = re.compile(
    r"(ld-linux.*|ld-musl.*|libstd-\w+|lib(c|m|pthread|dl|rt|gcc_s|atomic|stdc\+\+|c\+\+(abi)?"
    r"|gomp|i?omp5?|gfortran|jemalloc|tcmalloc\w*|mimalloc|hwcount_(heap|signal|regions)\w*))[.-].*so.*|\[vdso\]"
)
_OPENMP_RUNTIME = re.compile(r"lib[gi]?omp")
RUNTIME_FILE = re.compile(
    r"^/usr/(local/)?include/|/include/c\+\+/|/lib(64)?/(gcc|clang|llvm)|^/rustc/|/rustlib/"
    r"|^/rust/deps/|/\.cargo/(registry|git)/|/pkg/mod/"
    r"|/deps/(uv|v8)/(src|include)/"
    r"|/go[^/]*/src/(runtime|sync|internal)/|^(runtime|sync)/.*\.(go|s)$"
)
# For code without lines, such as a static program's libc. Names with "__" are reserved to it.
_RUNTIME_FUNCTION = re.compile(
    r"(\S+ )?(__|_int_|_start$|<?(std|core|alloc)::|pthread_|GOMP_|gomp_|omp_"
    r"|operator (new|delete))"
)
# Where the bounds of functions are unknown, code within one such stretch counts as one function.
_GUESSED_FUNCTION_BYTES = 4096


def module_path(place: CodeAddress) -> str | None:
    mapping = place.mapping
    return mapping.path if mapping and (mapping.has_file or mapping.path == "[vdso]") else None


def _frame_without_line(
    place: CodeAddress, module: str, symbol: str | None, in_runtime: bool
) -> Frame:
    if symbol:
        function = demangle(symbol)
    elif module:
        function = f"{module}+{place.address:#x}"
    else:
        function = f"{place.ip:#x}"
    return Frame(function, None, None, in_runtime or bool(_RUNTIME_FUNCTION.match(function)))


def _frame_with_line(symbol: str, file: str, line: int) -> Frame:
    function = demangle(symbol, fortran=bool(FORTRAN_FILE.search(file)))
    return Frame(function, file, line, bool(RUNTIME_FILE.search(file)))


class CodeNames:
    """Names the instructions of one run. Without `lines`, it reads only symbol tables."""

    def __init__(self, jit: Sequence[JitInstruction], lines: bool = True) -> None:
        self._with_lines = lines
        self._jit = {instruction.place: instruction for instruction in jit}
        self.build_times: dict[str, float] = {}  # for each source file, when its binary was written
        # The instructions of a line come together, and so do those of an inlined call.
        self._frame_with_line = lru_cache(maxsize=4096)(_frame_with_line)
        self._locations: dict[Image, SourceLocations] = {}
        self._function_ids: dict[tuple[Image | None, int], int] = {}
        self._latest_ranges: dict[Image, AddressRange | None] = {}

    def _function_id(self, image: Image | None, start: int) -> int:
        return self._function_ids.setdefault((image, start), len(self._function_ids))

    def _function_range(self, image: Image, address: int) -> AddressRange | None:
        """An exact run has many instructions of each function, and they come in order."""
        bounds = self._latest_ranges.get(image)
        if not (bounds and bounds.start <= address < bounds.end):
            bounds = self._latest_ranges[image] = image.function_range(address)
        return bounds

    def _source_locations(self, image: Image, address: int) -> list[SourceLocation]:
        """Returns the address's line, and then that of each inlined call that led to it."""
        if not image.dwarf:
            return []
        if image not in self._locations:
            self._locations[image] = SourceLocations(image.dwarf)
        with image.damage.noting("DWARF"):
            return self._locations[image].at(address)
        return []

    def frames_with_lines(self, image: Image, address: int, symbol: str | None) -> list[Frame]:
        """Returns none if the instruction has no line. `symbol` is that of its function."""
        frames = []
        locations = self._source_locations(image, address)
        for location in locations:
            if not location.file or not 0 < location.line <= LAST_LINE:
                continue
            # For a function in several parts, DWARF may name the wrong part.
            name = symbol if symbol and location is locations[-1] else location.function
            frame = self._frame_with_line(name or f"{address:#x}", location.file, location.line)
            frames.append(frame)
            self.build_times[str(frame.file)] = image.modified
        return frames

    def _name_generated(self, place: CodeAddress) -> InstructionInfo | None:
        if place.image or not (found := self._jit.get(place)):
            return None
        self.build_times |= {frame.file: math.inf for frame in found.frames if frame.file}
        function_id = self._function_id(None, found.function_start)
        return InstructionInfo(place.ip, found.module, place.ip, function_id, found.frames, False)

    def _name_from_module(self, place: CodeAddress) -> InstructionInfo:
        image, address = place.image, place.address
        path = module_path(place)
        module = path.rpartition("/")[2] if path else ""
        in_runtime = bool(_RUNTIME_MODULE.fullmatch(module))
        found = image.functions.at(address) if image else None
        symbol = found.name if found else None

        frames = []
        if image and self._with_lines and not in_runtime:
            frames = self.frames_with_lines(image, address, symbol)
        bounds = self._function_range(image, address) if image else None
        start = bounds.start if bounds else address - address % _GUESSED_FUNCTION_BYTES
        return InstructionInfo(
            ip=place.ip,
            module=path,
            offset=address,
            function_id=self._function_id(image, start),
            frames=frames or [_frame_without_line(place, module, symbol, in_runtime)],
            openmp=bool(OPENMP_BODY.search(symbol or "") or _OPENMP_RUNTIME.match(module)),
        )

    def has_lines(self, place: CodeAddress) -> bool:
        """Returns whether any instruction in this one's module may be given a line."""
        module = (module_path(place) or "").rpartition("/")[2]
        if place.image and self._with_lines and not _RUNTIME_MODULE.fullmatch(module):
            return place.image.dwarf is not None
        return False

    def name(self, place: CodeAddress) -> InstructionInfo:
        """Returns what is known of an instruction. After a fault, that is only its address."""
        with containing_faults("naming code"):
            return self._name_generated(place) or self._name_from_module(place)
        function_id = self._function_id(None, place.ip)
        frame = Frame(f"{place.ip:#x}", None, None, False)
        return InstructionInfo(place.ip, None, place.address, function_id, [frame], False)
