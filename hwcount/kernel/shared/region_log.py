"""The file in which a command's processes keep the regions that they mark.

csrc/native/regions.h defines its layout.
"""

import os
from collections.abc import MutableMapping
from typing import Any, NamedTuple

from hwcount.errors import UsageError
from hwcount.kernel._native import ffi, lib
from hwcount.kernel.calls import checked
from hwcount.kernel.libraries import library_path
from hwcount.kernel.perf.counters import SpecGroups, flatten_specs, reading_words
from hwcount.kernel.process.limits import allowed_bytes
from hwcount.kernel.process.procfs import path_for_others

LIBRARY = "libhwcount_regions"
VISITS_BLOCK: int = lib.HWC_BLOCK_VISITS
_MAX_FILE_BYTES = 256 << 20  # only the pages in use take memory
_MIN_BLOCK_BYTES = 512
_ALIGNMENT_BYTES = 128
_MAX_REGIONS_IN_NOTE = 5


class RegionEntry(NamedTuple):
    """One region in one thread."""

    block: int
    region: str
    pid: int
    tid: int
    thread: str
    calls: int
    words: list[int]  # the sum of the calls' readings
    unended: int
    stray_ends: int


def _aligned_size(struct: Any) -> int:
    """Returns the bytes to set aside for a struct that cffi made, with its flexible array."""
    size: int = ffi.sizeof(struct[0])
    return size + -size % _ALIGNMENT_BYTES


def _unmatched_note(fault: str, regions: set[str]) -> str:
    named = sorted(regions)[:_MAX_REGIONS_IN_NOTE]
    return f"Regions that some thread has {fault}: {', '.join(named)}."


class RegionLog:
    """With `groups`, threads count those in each region. Without, they keep their visits' times.

    The variables by which the command finds the log are added to `environment`.
    """

    def __init__(
        self, environment: MutableMapping[str, str], groups: SpecGroups | None = None
    ) -> None:
        specs = flatten_specs(groups or ())
        if len(specs) > lib.HWC_MAX_REGION_COUNTERS:
            raise UsageError(f"at most {lib.HWC_MAX_REGION_COUNTERS} counters fit in one run")
        self._words = reading_words(len(specs))
        entry = ffi.new("struct hwc_region_entry *", {"total": self._words})
        self.block_size = max(_aligned_size(entry), _MIN_BLOCK_BYTES)

        self._header = ffi.new("struct hwc_region_log *", {"counters": specs})
        self._blocks_at = _aligned_size(self._header)
        min_bytes = self._blocks_at + self.block_size
        self._bytes = allowed_bytes(_MAX_FILE_BYTES, min_bytes, "running a command")
        self._room = (self._bytes - self._blocks_at) // self.block_size
        self._header.blocks_at = self._blocks_at
        self._header.block_size = self.block_size
        self._header.room = self._room
        self._header.keeps_visits = groups is None
        self._header.counter_count = len(specs)

        self._file = checked(lib.hwc_memory_file(self._bytes, True))
        os.pwrite(self._file, ffi.buffer(self._header), 0)
        path = path_for_others(self._file)
        environment["HWCOUNT_REGIONS"] = path
        environment["HWCOUNT_REGIONS_LIBRARY"] = str(library_path(LIBRARY))
        self.variable = f"HWCOUNT_REGIONS={path}"
        self.blocks = b""
        self.entries: list[RegionEntry] = []

    def read(self) -> None:
        """Fills in `blocks` and `entries`, once the command has ended."""
        os.preadv(self._file, [ffi.buffer(self._header)], 0)
        size = min(self._header.taken, self._room) * self.block_size
        self.blocks = os.pread(self._file, size, self._blocks_at)
        first_block = ffi.from_buffer(self.blocks)
        entry_type = ffi.typeof("struct hwc_region_entry *")
        self.entries = []
        for number in range(len(self.blocks) // self.block_size):
            block = ffi.cast(entry_type, first_block + number * self.block_size)
            if block.kind == lib.HWC_BLOCK_ENTRY:
                self.entries.append(self._unpack_entry(number, block))

    def _unpack_entry(self, number: int, entry: Any) -> RegionEntry:
        return RegionEntry(
            block=number,
            region=os.fsdecode(ffi.string(entry.name)),
            pid=entry.pid,
            tid=entry.tid,
            thread=os.fsdecode(ffi.string(entry.thread)),
            calls=entry.region.calls,
            words=ffi.unpack(ffi.cast("int64_t *", entry.total), self._words),
            unended=entry.depth,
            stray_ends=entry.stray_ends,
        )

    @property
    def failure(self) -> OSError | None:
        """The error of a thread whose counters did not work, if there was one."""
        code = self._header.failure
        return OSError(code, os.strerror(code)) if code else None

    @property
    def notes(self) -> list[str]:
        notes = []
        if unended := {entry.region for entry in self.entries if entry.unended}:
            notes.append(_unmatched_note("begun but not ended", unended))
        if unbegun := {entry.region for entry in self.entries if entry.stray_ends}:
            notes.append(_unmatched_note("ended but not begun", unbegun))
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
        if self._header.taken > self._room:
            mebibytes = self._bytes / 2**20
            notes.append(
                f"The log of regions filled its {mebibytes:.3g} MiB, so later ones are left out."
            )
        return notes

    def close(self) -> None:
        os.close(self._file)
