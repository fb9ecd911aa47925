"""The memory in which the counting model leaves its results. See csrc/counts/ledger.h."""

import mmap
import os
from enum import IntEnum
from typing import Any, NamedTuple

from hwcount.kernel._native import ffi, lib
from hwcount.kernel.calls import checked
from hwcount.kernel.process.limits import allowed_bytes
from hwcount.kernel.process.procfs import path_for_others
from hwcount.kernel.shared.count_kinds import ModelSettings

NO_RECORD: int = lib.NO_RECORD
# Only the pages in use take memory.
_MIN_BYTES = 4 << 20
_THREADS_BYTES = 256 << 20
_WITH_PLACES_BYTES = 4 << 30


class Table(IntEnum):
    THREADS = lib.TABLE_THREADS
    MAPPINGS = lib.TABLE_MAPPINGS
    INSTRUCTIONS = lib.TABLE_INSTRUCTIONS
    EVENTS = lib.TABLE_EVENTS


STRUCTS = {
    Table.THREADS: "struct counted_thread",
    Table.MAPPINGS: "struct counted_mapping",
    Table.INSTRUCTIONS: "struct counted_instruction",
    Table.EVENTS: "struct counted_events",
}
_SIXTEENTHS_WITH_PLACES = {
    Table.THREADS: 1,
    Table.MAPPINGS: 1,
    Table.INSTRUCTIONS: 9,
    Table.EVENTS: 5,
}


class CountedThread(NamedTuple):
    pid: int
    tid: int
    parent: int  # the index of the thread that started it, or NO_RECORD
    has_ended: bool
    counts: list[int]  # in the order of KINDS


class Gaps(NamedTuple):
    """What the model knows that it missed."""

    escapes: int  # programs that the feed could not follow through exec
    unfinished: int  # processes that were killed, or are still running
    memory_refused: bool
    full: list[Table]


def unpack_thread(record: Any) -> CountedThread:
    counts = ffi.unpack(record.counts, lib.COUNT_KINDS)
    return CountedThread(record.pid, record.tid, record.parent, bool(record.has_ended), counts)


class Ledger:
    """A sparse file in memory, which a command's processes open by `path`."""

    def __init__(self, settings: ModelSettings, keeps_places: bool) -> None:
        wanted = _WITH_PLACES_BYTES if keeps_places else _THREADS_BYTES
        size = allowed_bytes(wanted, _MIN_BYTES, "the counting model")
        sixteenth = (size // mmap.PAGESIZE - 1) // 16 * mmap.PAGESIZE
        sixteenths = _SIXTEENTHS_WITH_PLACES if keeps_places else {Table.THREADS: 16}

        # The program could write over the header, so this keeps the places of the arrays too.
        self._arrays: list[tuple[int, int]] = []
        offset = mmap.PAGESIZE
        for table in Table:
            table_bytes = sixteenths.get(table, 0) * sixteenth
            self._arrays.append((offset, table_bytes // ffi.sizeof(STRUCTS[table])))
            offset += table_bytes
        members = {"settings": settings.members(), "arrays": self._arrays}
        header = ffi.new("struct ledger *", members | {"keeps_places": keeps_places})
        self._file = checked(lib.hwc_memory_file(size, True))
        os.pwrite(self._file, ffi.buffer(header), 0)
        self.path = path_for_others(self._file)

    def close(self) -> None:
        os.close(self._file)

    def _header(self) -> Any:
        header = ffi.new("struct ledger *")
        os.preadv(self._file, [ffi.buffer(header)], 0)
        return header

    def records(self, table: Table, first: int = 0, count: int | None = None) -> bytes:
        """Returns the bytes of a table's records from `first` on, or of `count` of them."""
        offset, room = self._arrays[table]
        if count is None:
            header = self._header()  # a member does not keep its struct alive
            count = max(min(header.arrays[table].taken, room) - first, 0)
        size = ffi.sizeof(STRUCTS[table])
        with mmap.mmap(self._file, offset + (first + count) * size) as mapping:
            return mapping[offset + first * size :]

    def threads(self, first: int = 0, count: int | None = None) -> list[CountedThread]:
        records = self.records(Table.THREADS, first, count)
        return list(map(unpack_thread, ffi.from_buffer("struct counted_thread[]", records)))

    def gaps(self) -> Gaps:
        header = self._header()
        full = [table for table in Table if header.arrays[table].taken > self._arrays[table][1]]
        return Gaps(header.escapes, header.unfinished, bool(header.memory_refused), full)
