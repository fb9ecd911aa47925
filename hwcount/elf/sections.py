"""The content of a file's DWARF sections, unpacked. The sizes that they claim are checked first."""

import zlib
from collections import defaultdict
from pathlib import Path
from typing import Any

from elftools.elf.elffile import ELFFile

from hwcount.elf.damage import Damaged

MAX_DWARF_BYTES = 4 << 30  # unpacked
_ZLIB, _ZSTD = "ELFCOMPRESS_ZLIB", 2  # pyelftools has no name for the second
_BEST_RATIOS = {_ZLIB: 1032, _ZSTD: 32768}
_GNU_HEADER_BYTES = 12  # of a .zdebug section: "ZLIB", and then the size
_UNREAD = ("aranges", "macro", "macinfo", "names", "pub", "gnu_pub", "gdb_scripts")
_LINKS = (".gnu_debugaltlink", ".note.gnu.build-id")

# Keyed by a short name, such as "info" for .debug_info or .debug_info.dwo. An absent one is empty.
Sections = defaultdict[str, memoryview]


def no_sections() -> Sections:
    return defaultdict(lambda: memoryview(b""))


def _short_name(name: str, split: bool) -> str | None:
    """Returns None for a section that is not read."""
    if name in _LINKS:
        return name
    if not name.startswith((".debug_", ".zdebug_")):
        return None
    short = name.partition("_")[2]
    if short.startswith(_UNREAD) or short.endswith((".dwo", "_index")) != split:
        return None
    return short.removesuffix(".dwo")


def _packing(section: Any) -> tuple[Any, int, int]:
    """Returns a section's kind of compression, the size of its header, and its size unpacked."""
    section.stream.seek(section["sh_offset"])
    if section.compressed:
        layout = section.structs.Elf_Chdr
        header = layout.parse_stream(section.stream)
        return header["ch_type"], layout.sizeof(), header["ch_size"]
    if section.name.startswith(".zdebug"):
        size = int.from_bytes(section.stream.read(_GNU_HEADER_BYTES)[len("ZLIB") :], "big")
        return _ZLIB, _GNU_HEADER_BYTES, size
    return None, 0, section["sh_size"]


def size_problem(elf: Any, split: bool = False) -> str | None:
    """Returns the reason why a file's DWARF must not be read, if there is one."""
    total = 0
    for section in elf.iter_sections():
        if not _short_name(section.name, split):
            continue
        stored = section["sh_size"]
        if section["sh_offset"] + stored > elf.stream_len:
            return f"its section {section.name} lies beyond the end of the file"
        kind, header_size, unpacked = _packing(section)
        if kind is not None and kind not in _BEST_RATIOS:
            return f"its section {section.name} is compressed in an unknown way"
        if unpacked > _BEST_RATIOS.get(kind, 1) * (stored - header_size):
            return f"its section {section.name} claims an impossible size"
        total += unpacked
    if total > MAX_DWARF_BYTES:
        return f"its DWARF is over the limit of {MAX_DWARF_BYTES >> 30} GiB unpacked"
    return None


def _from_zstd(packed: bytes, size: int) -> bytes:
    import zstandard

    try:
        reader = zstandard.ZstdDecompressor().stream_reader(packed, read_across_frames=True)
        return reader.read(size)
    except zstandard.ZstdError as error:
        raise Damaged(error) from error


def _from_zlib(packed: bytes, size: int) -> bytes:
    try:
        return zlib.decompressobj().decompress(packed, size) if size else b""
    except zlib.error as error:
        raise Damaged(error) from error


def _content(section: Any) -> bytes:
    kind, header_size, size = _packing(section)
    section.stream.seek(section["sh_offset"] + header_size)
    stored: bytes = section.stream.read(section["sh_size"] - header_size)
    if kind is None:
        return stored
    return _from_zstd(stored, size) if kind == _ZSTD else _from_zlib(stored, size)


def read_sections(elf: Any, split: bool = False) -> Sections:
    """Reads the .dwo sections if `split`, or else the others. `size_problem` must have passed."""
    parts = defaultdict(list)  # a .dwo file may have a section of one name for each type unit
    for section in elf.iter_sections():
        if name := _short_name(section.name, split):
            parts[name].append(_content(section))
    sections = no_sections()
    sections.update({name: memoryview(b"".join(contents)) for name, contents in parts.items()})
    return sections


def sections_of_file(path: Path, split: bool) -> Sections:
    """Reads a file that holds only DWARF, and keeps no descriptor: there may be thousands."""
    if not path.is_file():
        raise Damaged(f"{path} is not a file")
    with path.open("rb") as file:
        elf: Any = ELFFile(file)
        if problem := size_problem(elf, split):
            raise Damaged(f"{path}: {problem}")
        return read_sections(elf, split)
