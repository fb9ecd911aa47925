"""The sizes that sections claim. The DWARF parsers allocate them unseen."""

from typing import Any

MAX_DWARF = 4 << 30  # unpacked
_BEST_COMPRESSION = 1032  # that deflate can reach


def _unpacked_size(section: Any) -> int:
    if section.name.startswith(".zdebug"):
        start = section["sh_offset"] + len("ZLIB")
        return int.from_bytes(section.stream[start : start + 8], "big")
    return int(section.data_size)


def size_fault(elf: Any) -> str | None:
    """Why its DWARF must be left alone, if it must."""
    total = 0
    for section in elf.iter_sections():
        if section.compressed or "debug_" in section.name or section.name == ".gnu_debugaltlink":
            stored = section["sh_size"]
            if section["sh_offset"] + stored > elf.stream_len:
                return f"its section {section.name} lies beyond the end of the file"
            if (unpacked := _unpacked_size(section)) > _BEST_COMPRESSION * stored:
                return f"its section {section.name} claims an impossible size"
            total += unpacked
    # It is read with them, and as zeros in a debug file.
    frames = elf.get_section_by_name(".eh_frame")
    sizes = [elf.stream_len, *(segment["p_memsz"] for segment in elf.iter_segments())]
    if frames and frames["sh_size"] > max(sizes):
        return "its section .eh_frame claims an impossible size"
    if total > MAX_DWARF:
        return f"its DWARF is over the limit of {MAX_DWARF >> 30} GiB unpacked"
    return None
