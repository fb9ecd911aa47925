"""Everything in a stream of records that is not a sample."""

import mmap
import os
import struct
from collections.abc import Callable, Iterable
from functools import partial

import numpy as np

from hwcount._util.columns import Column
from hwcount.kernel.perf.records import SWITCH, Records, RecordType
from hwcount.process_map.address_spaces import Mapping, Processes, parse_mapping
from hwcount.process_map.allocation_stacks import AllocationStack
from hwcount.process_map.heap_blocks import HeapObservations
from hwcount.process_map.modules import CodeCopy

_MMAP = struct.Struct("=8xi4xQQQ")
_FILE = struct.Struct("=IIQ8xII")  # follows it in MMAP2
_TASK = struct.Struct("=8xiii")
_WORD = struct.Struct("=Q")
_LEAD = struct.Struct("=8xIIQ")  # of the inspector's records
_WORDS = struct.Struct("=QQQQ")
_COMM_EXEC = _MMAP_DATA = 1 << 13
_MMAP_BUILD_ID = 1 << 14
_AUX_TRUNCATED = 1
_KERNELS = [kind for kind in RecordType if kind < RecordType.ATTR]
_OURS = [RecordType.CODE, RecordType.ORIGIN, RecordType.MAPS_LINE]


def _mapping(kind: int, misc: int, time: int, record: bytes) -> Mapping:
    _, start, size, offset = _MMAP.unpack_from(record)
    rest, build_id = record[_MMAP.size :], None
    major = minor = inode = flags = 0
    rights = mmap.PROT_READ | (mmap.PROT_WRITE if misc & _MMAP_DATA else mmap.PROT_EXEC)
    if kind == RecordType.MMAP2:
        major, minor, inode, rights, flags = _FILE.unpack_from(rest)
        if misc & _MMAP_BUILD_ID:  # in the place of those three, which still tell files apart
            build_id = rest[4:24][: rest[0]].hex()
        rest = rest[_FILE.size :]
    path, end = os.fsdecode(rest.partition(b"\0")[0]), min(start + size, (1 << 64) - 1)
    file, shared = (major, minor, inode), bool(flags & mmap.MAP_SHARED)
    return Mapping(time, start, end, offset, path, file, rights, shared, build_id)


class Sideband:
    def __init__(self, processes: Processes, chunks: Iterable[Records], live: bool) -> None:
        self._processes, self._live = processes, live
        self.lost = self.throttled = self.truncations = 0
        self.code_copies: list[CodeCopy] = []
        self.snapshots: list[AllocationStack] = []
        self.pids: dict[int, int] = {}  # by tid
        self._changes: list[tuple[int, Callable[[], object]]] = []
        self._exits: list[tuple[int, int, int, int, bool]] = []
        switches, blocks = [np.empty(0, SWITCH)], [np.empty((0, 4), np.uint64)]
        for records in chunks:
            self.lost += records.malformed
            switches.append(records.switches)
            self._note_threads(records.switches)
            self._note_threads(records.samples)
            blocks.append(self._read(records))
        # Each CPU has its own ring, so the stream is not in the order of time.
        for _, change in sorted(self._changes, key=lambda entry: entry[0]):
            change()
        self.switches = np.concatenate(switches)
        self.has_switches = bool(len(self.switches))
        self.switches = np.concatenate([self.switches, np.array(self._exits, SWITCH)])
        owner, time, address, size = np.concatenate(blocks).T
        pids, time = (owner & np.uint64(0xFFFFFFFF)).astype(np.int64), time.astype(np.int64)
        origin = (owner >> np.uint64(32)).astype(np.int64)
        self.heap_observations = HeapObservations(
            processes.spaces_at(pids, time), time, address, size, origin
        )

    def _note_threads(self, rows: Column) -> None:
        tids, firsts = np.unique(rows["tid"], return_index=True)
        self.pids |= zip(tids.tolist(), rows["pid"][firsts].tolist(), strict=True)

    def _read(self, records: Records) -> Column:
        """Returns the records of heap blocks, which can be as many as the samples, as a matrix."""
        others = records.others
        wanted = np.isin(others["type"], _KERNELS + _OURS * self._live)
        for time, offset, kind, misc, size in others[wanted].tolist():
            try:
                self._read_one(
                    kind, misc, max(time, 0), bytes(records.buffer[offset : offset + size])
                )
            except (struct.error, ValueError):
                self.lost += 1
        words = np.frombuffer(records.buffer, np.uint64, records.length // 8)
        starts = others["offset"][(others["type"] == RecordType.BLOCK) & self._live] // 8
        blocks: Column = words[starts[:, None] + np.arange(1, 5)]
        return blocks

    def _read_one(self, kind: int, misc: int, time: int, record: bytes) -> None:
        match kind:
            case RecordType.MMAP | RecordType.MMAP2:
                pid, mapping = _TASK.unpack_from(record)[0], _mapping(kind, misc, time, record)
                self._changes.append((time, lambda: self._processes.space(pid).add(mapping)))
            case RecordType.COMM:
                pid, tid, _ = _TASK.unpack_from(record)
                self.pids[tid] = pid
                if misc & _COMM_EXEC:
                    self._changes.append((time, partial(self._processes.begin, pid, time, [])))
            case RecordType.FORK:
                pid, parent, tid = _TASK.unpack_from(record)
                self.pids[tid] = pid
                self._changes.append((time, partial(self._processes.fork, parent, pid, tid, time)))
            case RecordType.EXIT:
                pid, _, tid = _TASK.unpack_from(record)
                self._exits.append((time, pid, tid, -1, False))
            case RecordType.LOST:
                self.lost += _WORD.unpack_from(record, 16)[0]
            # perf ends a file with those that LOST records have told of, at no time.
            case RecordType.LOST_SAMPLES if time:
                self.lost += _WORD.unpack_from(record, 8)[0]
            case RecordType.AUX:
                self.truncations += _WORD.unpack_from(record, 24)[0] & _AUX_TRUNCATED
            case RecordType.THROTTLE:
                self.throttled += 1
            case RecordType.CODE:
                pid, _, time = _LEAD.unpack_from(record)
                (address,) = _WORD.unpack_from(record, _LEAD.size)
                self.code_copies.append(CodeCopy(pid, time, address, record[_LEAD.size + 8 :]))
            case RecordType.MAPS_LINE:
                pid, _, time = _LEAD.unpack_from(record)
                mapping = parse_mapping(os.fsdecode(record[_LEAD.size + 8 :].partition(b"\0")[0]))
                (mapping.birth,) = _WORD.unpack_from(record, _LEAD.size)
                self._changes.append((time, lambda: self._processes.space(pid).add(mapping)))
            case RecordType.ORIGIN:
                pid, origin, time = _LEAD.unpack_from(record)
                pc, sp, fp, _ = _WORDS.unpack_from(record, _LEAD.size)
                stack = record[_LEAD.size + _WORDS.size :]
                self.snapshots.append(AllocationStack(pid, time, origin, pc, sp, fp, stack))
