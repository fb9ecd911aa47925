"""The file in which a command's processes keep the regions that they mark."""

import os
from collections.abc import MutableMapping, Sequence
from typing import NamedTuple

from hwcount.errors import UsageError
from hwcount.kernel._native import ffi, lib
from hwcount.kernel.calls import checked
from hwcount.kernel.libraries import library_path
from hwcount.kernel.perf.attr import Attr
from hwcount.kernel.perf.counters import pack_groups
from hwcount.kernel.process.limits import allowed_bytes
from hwcount.kernel.process.procfs import path_for_others

LIBRARY = "libhwcount_regions"
ENTRY_BLOCK: int = lib.HWC_BLOCK_ENTRY
VISITS_BLOCK: int = lib.HWC_BLOCK_VISITS
_LARGEST = 256 << 20  # only the pages in use take memory
_MIN_BLOCK, _ALIGNMENT = 512, 128
_MAX_NAMED = 5


class Entry(NamedTuple):
    """One region in one thread."""

    block: int
    region: str
    pid: int
    tid: int
    thread: str
    calls: int
    words: list[int]
    unended: int
    stray_ends: int


def _aligned(size: int) -> int:
    return size + -size % _ALIGNMENT


class RegionLog:
    """With `groups`, threads count those in each region. Without, they keep their visits' times."""

    def __init__(
        self, environment: MutableMapping[str, str], groups: Sequence[Sequence[Attr]] | None = None
    ) -> None:
        attrs, sizes = pack_groups(groups or ())
        if len(sizes) > lib.HWC_MAX_REGION_COUNTERS:
            raise UsageError(f"at most {lib.HWC_MAX_REGION_COUNTERS} counters fit in one run")
        self._words = 1 + 3 * len(sizes)
        entry_size = ffi.sizeof("struct hwc_region_entry") + 8 * self._words
        self.block_size = max(_aligned(entry_size), _MIN_BLOCK)
        self._start = _aligned(ffi.sizeof("struct hwc_region_log") + len(attrs))
        self._bytes = allowed_bytes(_LARGEST, self._start + self.block_size, "running a command")
        self._room = (self._bytes - self._start) // self.block_size
        fields = {
            **{"blocks_at": self._start, "block_size": self.block_size, "room": self._room},
            **{"keeps_visits": groups is None, "counter_count": len(sizes), "group_sizes": sizes},
        }
        self._header = ffi.new("struct hwc_region_log *", {**fields, "attrs": attrs})
        self._file = checked(lib.hwc_memory_file(self._bytes, True))
        os.pwrite(self._file, ffi.buffer(self._header), 0)
        environment["HWCOUNT_REGIONS"] = path = path_for_others(self._file)
        self.variable = f"HWCOUNT_REGIONS={path}"
        environment["HWCOUNT_REGIONS_LIBRARY"] = str(library_path(LIBRARY))
        self.blocks = b""
        self.entries: list[Entry] = []

    def _entry(self, number: int) -> Entry:
        start = ffi.from_buffer(self.blocks) + number * self.block_size
        entry = ffi.cast("struct hwc_region_entry *", start)
        name, thread = (os.fsdecode(ffi.string(text)) for text in (entry.name, entry.thread))
        words = ffi.unpack(ffi.cast("int64_t *", entry.total), self._words)
        counts = (entry.region.calls, words, entry.depth, entry.stray_ends)
        return Entry(number, name, entry.pid, entry.tid, thread, *counts)

    def read(self) -> None:
        """Fills in `blocks` and `entries`, once the command has ended."""
        os.preadv(self._file, [ffi.buffer(self._header)], 0)
        size = min(self._header.taken, self._room) * self.block_size
        self.blocks = os.pread(self._file, size, self._start)
        kinds = self.blocks[:: self.block_size]
        self.entries = [self._entry(n) for n, kind in enumerate(kinds) if kind == ENTRY_BLOCK]

    @property
    def failure(self) -> OSError | None:
        code = self._header.failure
        return OSError(code, os.strerror(code)) if code else None

    @property
    def notes(self) -> list[str]:
        faults = {
            "begun but not ended": {entry.region for entry in self.entries if entry.unended},
            "ended but not begun": {entry.region for entry in self.entries if entry.stray_ends},
        }
        notes = [
            f"Regions that some thread has {fault}: {', '.join(sorted(names)[:_MAX_NAMED])}."
            for fault, names in faults.items()
            if names
        ]
        if self._header.out_of_reach:
            notes.append(
                "Some regions are left out, because a process could not map more memory for them, "
                "or had lost its right to hwcount's /proc."
            )
        if self._header.other_namespace:
            notes.append(
                "Some regions were marked in a PID namespace with a /proc of its own. Their ids "
                "are that namespace's, given as negative numbers."
            )
        if self._header.static_program:
            notes.append("The program is linked statically, so its regions may miss threads.")
        full = (
            f"The regions filled their {self._bytes / 2**20:.3g} MiB, so later ones are left out."
        )
        return notes + [full] * (self._header.taken > self._room)

    def close(self) -> None:
        os.close(self._file)
