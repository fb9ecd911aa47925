"""One ELF file. Addresses here are the file's own, before the loader's bias."""

import mmap
import os
import zlib
from collections.abc import Iterator
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

from elftools.elf.elffile import ELFFile

from hwcount.binaries.call_frames import CallFrames, UnwindRule
from hwcount.binaries.damage import ignore_damage
from hwcount.binaries.symtab import DATA, FUNCTIONS, SymbolTable

DEBUG_FOLDER = "usr/lib/debug"
_DWARF_FRAME_POINTER = {"EM_X86_64": 6, "EM_AARCH64": 29}
_EXECUTABLE = 1


class Segment(NamedTuple):
    address: int
    offset: int
    file_size: int
    memory_size: int
    flags: int


class Image:
    def __init__(self, path: Path, root: Path) -> None:
        self.path, self._root = path, root
        with path.open("rb") as file:
            self._bytes = mmap.mmap(file.fileno(), 0, prot=mmap.PROT_READ)
            self.modified = os.fstat(file.fileno()).st_mtime
        stream: Any = self._bytes
        self.elf: Any = ELFFile(stream, lambda name: self._beside(name).open("rb"))
        keys = ("p_vaddr", "p_offset", "p_filesz", "p_memsz", "p_flags")
        loads = self.elf.iter_segments("PT_LOAD")
        self._segments = [Segment(*(load[key] for key in keys)) for load in loads]

    def close(self) -> None:
        """A mapping holds a descriptor, and the parser's cycles would keep it for long."""
        if debug := vars(self).get("debug"):
            debug._bytes.close()
        self._bytes.close()

    def _beside(self, name: str) -> Path:
        return self._root / name[1:] if name.startswith("/") else self.path.parent / name

    @property
    def interpreter(self) -> str | None:
        with ignore_damage:
            return str(next(self.elf.iter_segments("PT_INTERP")).get_interp_name())
        return None

    @property
    def needed(self) -> list[str]:
        with ignore_damage:
            dynamic = next(self.elf.iter_segments("PT_DYNAMIC"))
            return [tag.needed for tag in dynamic.iter_tags("DT_NEEDED")]
        return []

    @cached_property
    def build_id(self) -> str | None:
        with ignore_damage:
            notes = self.elf.get_section_by_name(".note.gnu.build-id").iter_notes()
            return str(next(notes)["n_desc"])
        return None

    @property
    def has_code(self) -> bool:
        """A separate debug file has none."""
        return any(segment.flags & _EXECUTABLE and segment.file_size for segment in self._segments)

    @property
    def extent(self) -> tuple[int, int]:
        start = min((segment.address for segment in self._segments), default=0)
        return start, max((s.address + s.memory_size for s in self._segments), default=0)

    def bias(self, start: int, offset: int) -> int | None:
        """What the loader added, given where it mapped a part of the code."""
        for segment in self._segments:
            first_page = segment.offset - segment.offset % mmap.PAGESIZE
            if segment.flags & _EXECUTABLE and first_page <= offset < sum(segment[1:3]):
                return start - offset + segment.offset - segment.address
        return None

    def read(self, address: int, size: int) -> bytes:
        for segment in self._segments:
            if 0 <= (depth := address - segment.address) < segment.file_size:
                start = segment.offset + depth
                return self._bytes[start : start + min(size, segment.file_size - depth)]
        return b""

    def _stored(self, section: Any) -> bytes:
        start = section["sh_offset"]
        absent = section["sh_type"] == "SHT_NOBITS"
        return b"" if absent else self._bytes[start : start + section["sh_size"]]

    def _debug_files(self) -> Iterator["Image"]:
        """In the places where gdb looks. One left over from another build is passed by."""
        if build_id := self.build_id:
            name = self._root / DEBUG_FOLDER / f".build-id/{build_id[:2]}/{build_id[2:]}.debug"
            if (found := open_image(name, self._root)) and found.build_id == build_id:
                yield found
        if link := self.elf.get_dwarf_link():
            folder = self.path.parent
            mirror = self._root / DEBUG_FOLDER / folder.relative_to(self._root)
            for place in (folder, folder / ".debug", mirror):
                found = open_image(place / os.fsdecode(link.filename), self._root)
                if found and zlib.crc32(found._bytes) == link.checksum:
                    yield found

    @cached_property
    def debug(self) -> "Image | None":
        """The file that holds its DWARF."""
        with ignore_damage:
            return self if self.elf.has_dwarf_info(strict=True) else next(self._debug_files(), None)
        return None

    def _symbols(self, types: tuple[int, ...]) -> SymbolTable:
        for image, name in ((self, ".symtab"), (self.debug, ".symtab"), (self, ".dynsym")):
            with ignore_damage:
                if image and (table := image.elf.get_section_by_name(name)):
                    names = image._stored(table.stringtable)
                    return SymbolTable(image._stored(table), names, types)
        return SymbolTable(b"", b"", types)

    @cached_property
    def functions(self) -> SymbolTable:
        return self._symbols(FUNCTIONS)

    @cached_property
    def variables(self) -> SymbolTable:
        return self._symbols(DATA)

    @cached_property
    def _call_frames(self) -> CallFrames:
        with ignore_damage:
            section = self.elf.get_section_by_name(".eh_frame")
            frame_pointer = _DWARF_FRAME_POINTER[self.elf["e_machine"]]
            return CallFrames(self._stored(section), section["sh_addr"], frame_pointer)
        return CallFrames(b"", 0, 0)

    def function_range(self, address: int) -> tuple[int, int] | None:
        if span := self._call_frames.function_range(address):
            return span
        symbol = self.functions.at(address)
        return (symbol.address, symbol.address + symbol.size) if symbol else None

    def unwind_rule(self, address: int) -> UnwindRule | None:
        return self._call_frames.unwind_rule(address)


def open_image(path: str | Path, root: str | Path = "/") -> Image | None:
    """None unless it is a readable 64-bit ELF file. `path` includes `root`."""
    with ignore_damage:
        if Path(path).is_file():
            image = Image(Path(path).absolute(), Path(root))
            return image if image.elf.elfclass == 64 and image.elf.little_endian else None
    return None
