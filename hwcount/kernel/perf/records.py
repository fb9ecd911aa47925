"""perf records: splitting a stream of them into columns. Live rings and files both come here."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from enum import IntEnum
from typing import Any

import numpy as np
from numpy.typing import NDArray

from hwcount.kernel._native import ffi, lib
from hwcount.kernel.perf.attr import Attr, Flag

SAMPLE = np.dtype(
    [(name, "u8") for name in ("time", "ip", "registers", "stack")]
    + [(name, "u8") for name in ("address", "data_source", "period")]
    + [(name, "u4") for name in ("stack_size", "pid", "tid", "cpu", "latency")]
    + [(name, "u2") for name in ("event", "misc")]
)
SWITCH = np.dtype([("time", "i8")] + [(name, "i4") for name in ("pid", "tid", "cpu", "running")])
OTHER = np.dtype([("time", "i8"), ("offset", "i8"), ("type", "u4"), ("misc", "u2"), ("size", "u2")])
SPE_RECORD = np.dtype(
    [(name, "u8") for name in ("ticks", "ip", "address", "events")]
    + [(name, "i4") for name in ("latency", "context", "source", "operation")]
)
MAX_EVENTS = 1 << 16


class RecordType(IntEnum):
    MMAP = 1
    LOST = 2
    COMM = 3
    EXIT = 4
    THROTTLE = 5
    FORK = 7
    MMAP2 = 10
    AUX = 11
    LOST_SAMPLES = 13
    # perf's own
    ATTR = 64
    BUILD_ID = 67
    AUXTRACE_INFO = 70
    AUXTRACE = lib.HWC_RECORD_AUXTRACE
    TIME_CONV = 79
    FEATURE = 80
    COMPRESSED = 81
    COMPRESSED2 = 83
    # hwcount's own
    CODE = lib.HWC_RECORD_CODE
    BLOCK = lib.HWC_RECORD_BLOCK
    ORIGIN = lib.HWC_RECORD_ORIGIN
    MAPS_LINE = lib.HWC_RECORD_MAPS_LINE


@dataclass(frozen=True)
class Records:
    """The whole records among the first `length` bytes of `buffer`."""

    buffer: memoryview
    length: int
    samples: NDArray[np.void]
    switches: NDArray[np.void]
    others: NDArray[np.void]
    malformed: int

    def of_type(self, *types: int) -> list[tuple[int, memoryview]]:
        """Each with its offset."""
        rows = self.others[np.isin(self.others["type"], types)][["offset", "size"]].tolist()
        return [(offset, self.buffer[offset : offset + size]) for offset, size in rows]


def _period(attr: Attr) -> int:
    """Returns the period of the samples that do not carry one, or 0 if it varies."""
    return 0 if attr.flags & Flag.FREQUENCY else attr.period


class Format:
    """How the events of a stream lay their records out. `ids` gives an id's index in `attrs`."""

    def __init__(self, attrs: Sequence[Attr], ids: Mapping[int, int] | None = None) -> None:
        self.attrs = list(attrs)
        layouts = [
            (a.sample_type, a.read_format, a.branch_type, _period(a), a.registers.bit_count())
            for a in attrs
        ]
        self._events = ffi.new("struct hwc_event_format[]", layouts)
        self._ids = ffi.new("struct hwc_event_id[]", sorted((ids or {}).items()))
        trailers = bool(attrs and attrs[0].flags & Flag.SAMPLE_ID_ALL)
        fields = (self._events, self._ids, len(self._events), len(self._ids), trailers)
        self.handle: Any = ffi.new("struct hwc_format *", fields)

    def parse(self, data: bytes | memoryview) -> Records:
        buffer, found = memoryview(data), ffi.new("struct hwc_records *")
        start = ffi.from_buffer(buffer)
        lib.hwc_records_parse(self.handle, start, len(buffer), found)
        rooms = (found.sample_count, found.switch_count, found.other_count)
        found.sample_room, found.switch_room, found.other_room = rooms
        samples, switches, others = map(np.zeros, rooms, (SAMPLE, SWITCH, OTHER))
        found.samples = ffi.from_buffer("struct hwc_sample[]", samples)
        found.switches = ffi.from_buffer("struct hwc_switch[]", switches)
        found.others = ffi.from_buffer("struct hwc_other[]", others)
        length = lib.hwc_records_parse(self.handle, start, len(buffer), found)
        return Records(buffer, length, samples, switches, others, found.malformed_count)


def decode_spe(packets: bytes | memoryview) -> NDArray[np.void]:
    start = ffi.from_buffer("uint8_t[]", packets)
    records = np.zeros(lib.hwc_spe_decode(start, len(packets), ffi.NULL, 0), SPE_RECORD)
    out = ffi.from_buffer("struct hwc_spe_record[]", records)
    lib.hwc_spe_decode(start, len(packets), out, len(records))
    return records
