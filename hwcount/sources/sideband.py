"""Everything in a stream of records that is not a sample."""

import mmap
import os
import struct
from collections.abc import Callable, Iterable
from functools import partial
from typing import NamedTuple

import numpy as np

from hwcount.columns import Column
from hwcount.kernel.records import SWITCH, Records, RecordType
from hwcount.sources.processes import Mapping, Processes
from hwcount.sources.sightings import Sightings

_HEADER = struct.Struct("=IHH")
_MMAP2 = struct.Struct("=8xI4xQQQIIQ8xII")
_TASK = struct.Struct("=8xIII")
_LOST = struct.Struct("=16xQ")
_LEAD = struct.Struct("=8xIIQ")  # of the inspector's records
_WORDS = struct.Struct("=QQQQ")
_COMM_EXEC = 1 << 13


class Fragment(NamedTuple):
    pid: int
    time: int
    address: int
    code: bytes


class Snapshot(NamedTuple):
    """The stack at a call to the allocator."""

    pid: int
    time: int
    origin: int
    pc: int
    sp: int
    fp: int
    stack: bytes


class Sideband:
    def __init__(self, processes: Processes, chunks: Iterable[Records]) -> None:
        self._processes = processes
        self.lost = self.throttled = 0
        self.fragments: list[Fragment] = []
        self.snapshots: list[Snapshot] = []
        self._changes: list[tuple[int, Callable[[], object]]] = []
        self._exits: list[tuple[int, int, int]] = []
        switches, blocks = [np.empty(0, SWITCH)], [np.empty((0, 4), np.uint64)]
        for records in chunks:
            self.lost += records.malformed
            switches.append(records.switches)
            blocks.append(self._read(records))
        # Each CPU has its own ring, so the stream is not in the order of time.
        for _, change in sorted(self._changes, key=lambda entry: entry[0]):
            change()
        self.switches = np.concatenate([*switches, np.array(self._exits, SWITCH)])
        owner, time, address, size = np.concatenate(blocks).T
        pids, time = (owner & np.uint64(0xFFFFFFFF)).astype(np.int64), time.astype(np.int64)
        origin = (owner >> np.uint64(32)).astype(np.int64)
        self.sightings = Sightings(processes.spaces_at(pids, time), time, address, size, origin)

    def _read(self, records: Records) -> Column:
        """Returns the records of heap blocks, which can be as many as the samples, as a matrix."""
        words = np.frombuffer(records.buffer, np.uint64, records.length // 8)
        starts = records.others["offset"] // 8
        is_block = words[starts].astype(np.uint32) == RecordType.BLOCK
        for time, offset in records.others[~is_block].tolist():
            kind, misc, size = _HEADER.unpack_from(records.buffer, offset)
            self._read_one(kind, misc, time, records.buffer[offset : offset + size])
        blocks: Column = words[starts[is_block, None] + np.arange(1, 5)]
        return blocks

    def _read_one(self, kind: int, misc: int, time: int, record: bytes) -> None:
        match kind:
            case RecordType.MMAP2:
                pid, start, size, offset, major, minor, inode, rights, flags = _MMAP2.unpack_from(
                    record
                )
                path = os.fsdecode(record[_MMAP2.size :].partition(b"\0")[0])
                file, shared = (major, minor, inode), bool(flags & mmap.MAP_SHARED)
                mapping = Mapping(time, start, start + size, offset, path, file, rights, shared)
                self._changes.append((time, lambda: self._processes.space(pid).add(mapping)))
            case RecordType.COMM if misc & _COMM_EXEC:
                pid = _TASK.unpack_from(record)[0]
                self._changes.append((time, partial(self._processes.begin, pid, time, [])))
            case RecordType.FORK:
                pid, parent, tid = _TASK.unpack_from(record)
                self._changes.append((time, partial(self._processes.fork, parent, pid, tid, time)))
            case RecordType.EXIT:
                self._exits.append((time, _TASK.unpack_from(record)[2], False))
            case RecordType.LOST:
                self.lost += _LOST.unpack_from(record)[0]
            case RecordType.THROTTLE:
                self.throttled += 1
            case RecordType.CODE:
                pid, _, time = _LEAD.unpack_from(record)
                address = int.from_bytes(record[_LEAD.size : _LEAD.size + 8], "little")
                self.fragments.append(Fragment(pid, time, address, record[_LEAD.size + 8 :]))
            case RecordType.ORIGIN:
                pid, origin, time = _LEAD.unpack_from(record)
                pc, sp, fp, _ = _WORDS.unpack_from(record, _LEAD.size)
                stack = record[_LEAD.size + _WORDS.size :]
                self.snapshots.append(Snapshot(pid, time, origin, pc, sp, fp, stack))
