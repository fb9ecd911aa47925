"""Everything in a stream of records that is not a sample."""

import mmap
import struct
from collections.abc import Callable, Iterable
from collections.abc import Mapping as Lookup
from functools import partial
from typing import NamedTuple

import numpy as np

from hwcount._util.columns import Column
from hwcount.kernel.perf.inspector import BLOCK_RECORD, block_records, split_record
from hwcount.kernel.perf.records import SWITCH, Records, RecordType
from hwcount.process_map.address_spaces import (
    Mapping,
    Processes,
    decode_padded,
    parse_padded_mapping,
)
from hwcount.process_map.allocation_stacks import AllocationStack
from hwcount.process_map.heap_blocks import HeapObservations
from hwcount.process_map.modules import CodeCopy

# The kernel's records, as in linux/perf_event.h. Each begins with a header of 8 bytes.
_MMAP = struct.Struct("=8xi4xQQQ")  # pid, start, size, offset
_MMAP2_FILE = struct.Struct("=IIQ8xII")  # then: major, minor, inode, protection, flags
_COMM = struct.Struct("=8xii")  # pid, tid; the name follows
_TASK = struct.Struct("=8xiiii")  # pid, parent's pid, tid, parent's tid
_LOST = struct.Struct("=16xQ")  # count
_LOST_SAMPLES = struct.Struct("=8xQ")  # count
_AUX = struct.Struct("=24xQ")  # flags
_MISC_COMM_EXEC = 1 << 13
_MISC_MMAP_DATA = 1 << 13
_MISC_MMAP_BUILD_ID = 1 << 14
_AUX_TRUNCATED = 1
_KERNEL_TYPES = [kind for kind in RecordType if kind < RecordType.ATTR]
_INSPECTOR_TYPES = [
    RecordType.CODE,
    RecordType.ORIGIN,
    RecordType.MAPS_LINE,
    RecordType.THREAD_NAME,
    RecordType.BLOCKED,
]


class BlockedThread(NamedTuple):
    pid: int
    tid: int
    time: int
    pc: int
    sp: int
    futex: int
    stack: bytes


class _Change(NamedTuple):
    """A fork, an exec, a mapping or a new name, which must be applied in the order of time."""

    time: int
    apply: Callable[[], object]


def _parse_mmap(kind: int, misc: int, time: int, record: bytes) -> tuple[int, Mapping]:
    """Returns the pid and the mapping of an MMAP or MMAP2 record."""
    pid, start, size, offset = _MMAP.unpack_from(record)
    rest = record[_MMAP.size :]
    build_id = None
    if kind == RecordType.MMAP2:
        major, minor, inode, protection, flags = _MMAP2_FILE.unpack_from(rest)
        # An id takes the place of the device and inode, whose bytes then still tell files apart.
        if misc & _MISC_MMAP_BUILD_ID:
            id_size = rest[0]
            build_id = rest[4:24][:id_size].hex()
        rest = rest[_MMAP2_FILE.size :]
    else:
        major = minor = inode = flags = 0
        is_data = misc & _MISC_MMAP_DATA
        protection = mmap.PROT_READ | (mmap.PROT_WRITE if is_data else mmap.PROT_EXEC)
    return pid, Mapping(
        birth=time,
        start=start,
        end=min(start + size, (1 << 64) - 1),
        offset=offset,
        path=decode_padded(rest),
        file=(major, minor, inode),
        protection=protection,
        shared=bool(flags & mmap.MAP_SHARED),
        build_id=build_id,
    )


def _heap_observations(blocks: Column, processes: Processes) -> HeapObservations:
    times = blocks["time"].astype(np.int64)
    spaces = processes.spaces_at(blocks["pid"].astype(np.int64), times)
    origins = blocks["origin"].astype(np.int64)
    return HeapObservations(spaces, times, blocks["address"], blocks["size"], origins)


class Sideband:
    """It reads the whole stream, and tells `processes` of every fork, exec and mapping.

    Only a `live` stream, which hwcount wrote, is trusted to have the inspector's records.
    """

    def __init__(
        self,
        processes: Processes,
        chunks: Iterable[Records],
        live: bool,
        thread_names: Lookup[int, str] | None = None,
    ) -> None:
        self.lost = 0
        self.throttled = 0
        self.truncations = 0
        self.code_copies: list[CodeCopy] = []
        self.allocation_stacks: list[AllocationStack] = []
        self.blocked_threads: list[BlockedThread] = []
        self.births: list[tuple[int, int, int]] = []  # time, pid, tid
        self.pids: dict[int, int] = {}  # by tid
        self.thread_names = dict(thread_names or {})  # the last of each tid
        self._processes = processes
        self._types = _KERNEL_TYPES + _INSPECTOR_TYPES if live else _KERNEL_TYPES
        self._changes: list[_Change] = []
        self._exits: list[tuple[int, int, int, int, bool, bool]] = []  # as rows of SWITCH

        switches = [np.empty(0, SWITCH)]
        blocks = [np.empty(0, BLOCK_RECORD)]
        for records in chunks:
            self._read_chunk(records)
            switches.append(records.switches)
            if live:
                blocks.append(block_records(records))
        # Each CPU has its own ring, so the stream is not in the order of time.
        for change in sorted(self._changes, key=lambda change: change.time):
            change.apply()
        self.has_switches = any(len(part) for part in switches)
        self.switches = np.concatenate([*switches, np.array(self._exits, SWITCH)])
        self.heap_observations = _heap_observations(np.concatenate(blocks), processes)

    def _note_threads(self, rows: Column) -> None:
        tids, firsts = np.unique(rows["tid"], return_index=True)
        self.pids |= zip(tids.tolist(), rows["pid"][firsts].tolist(), strict=True)

    def _read_chunk(self, records: Records) -> None:
        self.lost += records.malformed
        self._note_threads(records.switches)
        self._note_threads(records.samples)
        wanted = records.others[np.isin(records.others["type"], self._types)]
        columns = wanted[["time", "offset", "type", "misc", "size"]]
        for time, offset, kind, misc, size in columns.tolist():
            record = bytes(records.buffer[offset : offset + size])
            try:
                if kind in _INSPECTOR_TYPES:
                    self._read_inspector_record(kind, record)
                else:
                    self._read_kernel_record(kind, misc, max(time, 0), record)
            except (struct.error, ValueError):
                self.lost += 1

    def _add_mapping(self, time: int, pid: int, mapping: Mapping) -> None:
        self._changes.append(_Change(time, lambda: self._processes.space(pid).add(mapping)))

    def _name_thread(self, time: int, tid: int, padded_name: bytes) -> None:
        if name := decode_padded(padded_name):
            self._changes.append(_Change(time, lambda: self.thread_names.update({tid: name})))

    def _inherit_name(self, parent: int, tid: int) -> None:
        if parent in self.thread_names:
            self.thread_names[tid] = self.thread_names[parent]

    def _read_kernel_record(self, kind: int, misc: int, time: int, record: bytes) -> None:
        match kind:
            case RecordType.MMAP | RecordType.MMAP2:
                pid, mapping = _parse_mmap(kind, misc, time, record)
                self._add_mapping(time, pid, mapping)
            case RecordType.COMM:
                pid, tid = _COMM.unpack_from(record)
                self.pids[tid] = pid
                self._name_thread(time, tid, record[_COMM.size :])
                if misc & _MISC_COMM_EXEC:
                    begin = partial(self._processes.begin, pid, time, [])
                    self._changes.append(_Change(time, begin))
            case RecordType.FORK:
                pid, parent, tid, parent_tid = _TASK.unpack_from(record)
                self.pids[tid] = pid
                self.births.append((time, pid, tid))
                fork = partial(self._processes.fork, parent, pid, tid, time)
                self._changes.append(_Change(time, fork))
                self._changes.append(_Change(time, partial(self._inherit_name, parent_tid, tid)))
            case RecordType.EXIT:
                pid, _, tid, _ = _TASK.unpack_from(record)
                self._exits.append((time, pid, tid, -1, False, False))
            case RecordType.LOST:
                self.lost += _LOST.unpack_from(record)[0]
            # perf ends a file with totals of what LOST records have told. Those have no time.
            case RecordType.LOST_SAMPLES if time:
                self.lost += _LOST_SAMPLES.unpack_from(record)[0]
            case RecordType.AUX:
                (flags,) = _AUX.unpack_from(record)
                if flags & _AUX_TRUNCATED:
                    self.truncations += 1
            case RecordType.THROTTLE:
                self.throttled += 1

    def _read_inspector_record(self, kind: int, record: bytes) -> None:
        fields, copied = split_record(kind, record)
        pid, time = fields["pid"], fields["time"]
        match kind:
            case RecordType.CODE:
                self.code_copies.append(CodeCopy(pid, time, fields["address"], copied))
            case RecordType.MAPS_LINE:
                mapping = parse_padded_mapping(copied)
                mapping.birth = fields["absent_at"]
                self._add_mapping(time, pid, mapping)
            case RecordType.BLOCKED:
                numbers = (fields[name] for name in ("tid", "seen_at", "pc", "sp", "futex"))
                tid, seen_at, pc, sp, futex = numbers
                self.blocked_threads.append(BlockedThread(pid, tid, seen_at, pc, sp, futex, copied))
            case RecordType.THREAD_NAME:
                self._name_thread(time, fields["tid"], copied)
            case RecordType.ORIGIN:
                registers = fields["pc"], fields["sp"], fields["fp"]
                origin, alignment = fields["origin"], fields["alignment"]
                stack = AllocationStack(pid, time, origin, *registers, copied, alignment)
                self.allocation_stacks.append(stack)
