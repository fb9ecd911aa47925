"""The sizes that sections claim. The DWARF parsers allocate them unseen."""

from typing import Any

MAX_DWARF_BYTES = 4 << 30  # unpacked
_MAX_COMPRESSION_RATIO = 1032  # the best that deflate can reach


def _unpacked_size(section: Any) -> int:
    if section.name.startswith(".zdebug"):
        start = section["sh_offset"] + len("ZLIB")
        return int.from_bytes(section.stream[start : start + 8], "big")
    return int(section.data_size)


def _is_read_with_dwarf(section: Any) -> bool:
    return bool(
        section.compressed or "debug_" in section.name or section.name == ".gnu_debugaltlink"
    )


def size_problem(elf: Any) -> str | None:
    """Returns the reason why a file's DWARF must not be handed to a parser, if there is one."""
    total = 0
    for section in filter(_is_read_with_dwarf, elf.iter_sections()):
        stored = section["sh_size"]
        if section["sh_offset"] + stored > elf.stream_len:
            return f"its section {section.name} lies beyond the end of the file"
        unpacked = _unpacked_size(section)
        if unpacked > _MAX_COMPRESSION_RATIO * stored:
            return f"its section {section.name} claims an impossible size"
        total += unpacked
    # The parser reads .eh_frame along with DWARF. A debug file stores none of it, so it is read
    # as zeros, and may be as large as a segment.
    frames = elf.get_section_by_name(".eh_frame")
    sizes = [elf.stream_len, *(segment["p_memsz"] for segment in elf.iter_segments())]
    if frames and frames["sh_size"] > max(sizes):
        return "its section .eh_frame claims an impossible size"
    if total > MAX_DWARF_BYTES:
        return f"its DWARF is over the limit of {MAX_DWARF_BYTES >> 30} GiB unpacked"
    return None
