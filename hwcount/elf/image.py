"""One ELF file. Addresses here are the file's own, before the loader's bias."""

import mmap
import os
import zlib
from collections.abc import Iterator
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

from elftools.elf.elffile import ELFFile
from elftools.elf.sections import SymbolTableSection

from hwcount._util.log import logger
from hwcount.elf.call_frames import AddressRange, CallFrames, DebugCallFrames, UnwindRule
from hwcount.elf.damage import Damaged, DamageLog, is_damage
from hwcount.elf.dwarf.file import DwarfFile
from hwcount.elf.dwarf.info import DebugInfo
from hwcount.elf.dwarf.other_files import OtherFiles
from hwcount.elf.faults import containing_faults
from hwcount.elf.sections import read_sections, size_problem
from hwcount.elf.symtab import DATA, FUNCTIONS, SymbolTable

DEBUG_FOLDER = "usr/lib/debug"
_DWARF_FRAME_POINTER = {"EM_X86_64": 6, "EM_AARCH64": 29}
_MAGIC = b"\x7fELF\x02\x01"  # with 64 bits, little-endian
_EXECUTABLE = 1  # in a segment's flags
_HOLDS_CODE = 4  # in a section's flags
_NO_SYMBOLS = SymbolTable(b"", b"", (), 0)
_BUILD_ID = ("GNU", "NT_GNU_BUILD_ID")


class Segment(NamedTuple):
    address: int
    offset: int
    file_size: int
    memory_size: int
    flags: int


class _DebugCandidate(NamedTuple):
    path: Path
    checksum: int | None  # that the file must have; None if its build id must match instead


class _MappedFile(NamedTuple):
    content: mmap.mmap
    modified: float  # the time at which it was written


class Image:
    """This is an open ELF file. `root` is the root folder of the process that mapped it."""

    def __init__(self, path: Path, root: Path, content: mmap.mmap, modified: float) -> None:
        self.path = path
        self.modified = modified
        self.damage = DamageLog(path)
        self._root = root
        self._bytes = content
        stream: Any = self._bytes
        self.elf: Any = ELFFile(stream)
        self._check_section_table()
        keys = ("p_vaddr", "p_offset", "p_filesz", "p_memsz", "p_flags")
        loads = self.elf.iter_segments("PT_LOAD")
        self._segments = [Segment(*(load[key] for key in keys)) for load in loads]
        if self.extent.end >= 1 << 64:
            raise Damaged("a segment lies beyond the last address")

    def _check_section_table(self) -> None:
        """The loader needs only segments, but the parser trips over sections on its way to them."""
        with self.damage.noting("section table"):
            self.elf.has_section(".text")
            return
        table_end = self.elf["e_shoff"] + self.elf["e_shnum"] * self.elf["e_shentsize"]
        if table_end > len(self._bytes):
            self.damage.add("it is truncated")
        self.elf.header["e_shoff"] = 0  # so that the parser sees no sections

    def close(self) -> None:
        """A mapping holds a descriptor, and the parser's cycles would keep it for long."""
        if debug := vars(self).get("debug"):  # only if it has been opened
            debug._bytes.close()
        self._bytes.close()

    @property
    def needed(self) -> list[str]:
        with self.damage.ignoring("list of libraries"):
            for dynamic in self.elf.iter_segments("PT_DYNAMIC"):
                return [tag.needed for tag in dynamic.iter_tags("DT_NEEDED")]
        return []

    @cached_property
    def build_id(self) -> str | None:
        """A truncated file has no sections, and a debug file's segments may be stale."""
        for containers in (self.elf.iter_sections("SHT_NOTE"), self.elf.iter_segments("PT_NOTE")):
            with self.damage.ignoring("build id"):
                for container in containers:
                    for note in container.iter_notes():
                        if (note["n_name"], note["n_type"]) == _BUILD_ID:
                            return str(note["n_desc"])
        return None

    @property
    def has_code(self) -> bool:
        """A separate debug file has none."""
        return any(segment.flags & _EXECUTABLE and segment.file_size for segment in self._segments)

    @cached_property
    def extent(self) -> AddressRange:
        """This spans all the segments that are loaded."""
        starts = [segment.address for segment in self._segments]
        ends = [segment.address + segment.memory_size for segment in self._segments]
        return AddressRange(min(starts, default=0), max(ends, default=0))

    def bias(self, start: int, offset: int) -> int | None:
        """Returns what the loader added to addresses, if it mapped code at `offset` to `start`."""
        for segment in self._segments:
            first_page = segment.offset - segment.offset % mmap.PAGESIZE
            end = segment.offset + segment.file_size
            if segment.flags & _EXECUTABLE and first_page <= offset < end:
                return start - offset + segment.offset - segment.address
        return None

    def read(self, address: int, size: int) -> bytes:
        """Returns the bytes at an address, or as many of them as its segment has."""
        for segment in self._segments:
            into_segment = address - segment.address
            if 0 <= into_segment < segment.file_size:
                start = segment.offset + into_segment
                return self._bytes[start : start + min(size, segment.file_size - into_segment)]
        return b""

    def _stored(self, section: Any) -> bytes:
        start = section["sh_offset"]
        end = start if section["sh_type"] == "SHT_NOBITS" else start + section["sh_size"]
        if end > len(self._bytes):
            raise Damaged(f"{section.name} lies beyond the end of the file")
        return self._bytes[start:end]

    def _debug_candidates(self) -> Iterator[_DebugCandidate]:
        """Yields the places where gdb looks for a separate debug file."""
        debug_folder = self._root / DEBUG_FOLDER
        if build_id := self.build_id:
            name = f".build-id/{build_id[:2]}/{build_id[2:]}.debug"
            yield _DebugCandidate(debug_folder / name, None)
        if link := self.elf.get_dwarf_link():
            own_folder = self.path.parent
            mirror = debug_folder / own_folder.relative_to(self._root)
            for folder in (own_folder, own_folder / ".debug", mirror):
                yield _DebugCandidate(folder / os.fsdecode(link.filename), link.checksum)

    def _is_own_debug_file(self, other: "Image", checksum: int | None) -> bool:
        if checksum is None:
            return other.build_id == self.build_id and not other.damage.causes
        return zlib.crc32(other._bytes) == checksum

    def _debug_file(self) -> "Image | None":
        rejected = set()
        for path, checksum in self._debug_candidates():
            found = _open(path, self._root)
            if found and self._is_own_debug_file(found, checksum):
                return found
            if path != self.path and os.access(path, os.F_OK):
                rejected.add(path)
        for path in rejected:
            self.damage.add(f"its debug file {path} is damaged or from another build")
        return None

    @cached_property
    def debug(self) -> "Image | None":
        """This is the file that holds its debug information: itself, or a separate one."""
        with self.damage.noting("debug link"):
            return self if self.elf.has_dwarf_info(strict=True) else self._debug_file()
        return None

    def _code_start(self) -> int:
        """Not by segment: that of the code may start at 0, where discarded code seems to lie."""
        code = (one for one in self.elf.iter_sections() if one["sh_flags"] & _HOLDS_CODE)
        return min((section["sh_addr"] for section in code), default=1)

    @cached_property
    def dwarf(self) -> DebugInfo | None:
        with self.damage.noting("DWARF"):
            if not self.debug or not self.debug.elf.has_dwarf_info(strict=True):
                return None
            if problem := size_problem(self.debug.elf):
                self.damage.add(problem)
                return None
            file = DwarfFile(read_sections(self.debug.elf), self.damage, self._code_start())
            other_files = OtherFiles((self.path, self.debug.path), self._root, self.damage)
            return DebugInfo(file, other_files, self.damage)
        return None

    def _symbols(self, types: tuple[int, ...]) -> SymbolTable:
        """Returns the symbols of these types from the fullest table that can be read."""
        for image, name in ((self, ".symtab"), (self.debug, ".symtab"), (self, ".dynsym")):
            if not image:
                continue
            with self.damage.noting("symbol table"):
                table = image.elf.get_section_by_name(name)
                if table and table["sh_type"] != "SHT_NOBITS":
                    if not isinstance(table, SymbolTableSection):
                        raise Damaged(f"{name} is another kind of section")
                    names = image._stored(table.stringtable)
                    return SymbolTable(image._stored(table), names, types, self.extent.end)
        return _NO_SYMBOLS

    @cached_property
    def functions(self) -> SymbolTable:
        return self._symbols(FUNCTIONS)

    @cached_property
    def variables(self) -> SymbolTable:
        return self._symbols(DATA)

    @cached_property
    def _call_frames(self) -> CallFrames | None:
        frame_pointer = _DWARF_FRAME_POINTER.get(self.elf["e_machine"])
        with self.damage.noting(".eh_frame"):
            if frame_pointer and (section := self.elf.get_section_by_name(".eh_frame")):
                content = self._stored(section)
                return CallFrames(content, section["sh_addr"], frame_pointer, self.damage)
        return None

    @cached_property
    def _debug_call_frames(self) -> CallFrames | None:
        frame_pointer = _DWARF_FRAME_POINTER.get(self.elf["e_machine"])
        with self.damage.ignoring(".debug_frame"):
            section = self.dwarf.sections["frame"] if self.dwarf else None
            if frame_pointer and section:
                return DebugCallFrames(bytes(section), 0, frame_pointer, self.damage)
        return None

    def function_range(self, address: int) -> AddressRange | None:
        """Returns the bounds of the function at an address, by `.eh_frame` or by its symbol."""
        with containing_faults("finding the bounds of a function"):
            if self._call_frames and (bounds := self._call_frames.function_range(address)):
                return bounds
            if symbol := self.functions.at(address):
                return AddressRange(symbol.address, symbol.address + symbol.size)
        return None

    def unwind_rule(self, address: int) -> UnwindRule | None:
        with containing_faults("finding a function's caller"):
            if self._call_frames and (rule := self._call_frames.unwind_rule(address)):
                return rule
            if self._debug_call_frames:
                return self._debug_call_frames.unwind_rule(address)
        return None


def _map_elf(path: Path) -> _MappedFile | None:
    try:
        if path.is_file():
            with path.open("rb") as file:
                if file.read(len(_MAGIC)) == _MAGIC:
                    content = mmap.mmap(file.fileno(), 0, prot=mmap.PROT_READ)
                    return _MappedFile(content, os.fstat(file.fileno()).st_mtime)
        logger.debug("There is no 64-bit little-endian ELF file at %s.", path)
    except OSError as error:
        logger.info("%s cannot be opened: %s.", path, error.strerror)
    return None


def _open(path: Path, root: Path, content: Path | None = None) -> Image | None:
    try:
        mapped = _map_elf(content or path)
        return Image(path.absolute(), root, *mapped) if mapped else None
    except Exception as error:
        if not is_damage(error):
            raise
        logger.info("The headers of %s cannot be read.", path, exc_info=True)
        return None


def open_image(
    path: str | Path, root: str | Path = "/", content: Path | None = None
) -> Image | None:
    """Opens a readable 64-bit ELF file, or returns None. `path` includes `root`.

    `content` leads to the file, if `path` may no longer do so.
    """
    with containing_faults(f"opening {path}"):
        return _open(Path(path), Path(root), content)
    return None
