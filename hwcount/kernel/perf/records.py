"""perf records: splitting a stream of them into columns. Live rings and files both come here."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from enum import IntEnum
from typing import Any

import numpy as np
from numpy.typing import NDArray

from hwcount.kernel._native import ffi, lib
from hwcount.kernel.dtypes import struct_dtype
from hwcount.kernel.perf.attr import STACK_TOP_BYTES, Attr, Flag

# csrc/native/records.h and spe.h describe the fields.
SAMPLE = struct_dtype("struct hwc_sample")
SWITCH = struct_dtype("struct hwc_switch")
OTHER = struct_dtype("struct hwc_other")
AUXTRACE_RECORD = struct_dtype("struct hwc_auxtrace_record")
SPE_RECORD = struct_dtype("struct hwc_spe_record")
MAX_EVENTS = int(np.iinfo(SAMPLE["event"]).max) + 1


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
    THREAD_NAME = lib.HWC_RECORD_THREAD_NAME
    BLOCKED = lib.HWC_RECORD_BLOCKED


@dataclass(frozen=True)
class Records:
    """The whole records among the first `length` bytes of `buffer`."""

    buffer: memoryview
    length: int
    samples: NDArray[np.void]
    switches: NDArray[np.void]
    others: NDArray[np.void]
    malformed: int
    attrs: Sequence[Attr]  # by the samples' `event`

    def of_type(self, *types: int) -> list[tuple[int, memoryview]]:
        """Returns the offset and the bytes of each record that has one of these types."""
        rows = self.others[np.isin(self.others["type"], types)][["offset", "size"]].tolist()
        return [(offset, self.buffer[offset : offset + size]) for offset, size in rows]


def _event_format(attr: Attr) -> dict[str, int]:
    """Returns the fields of a struct hwc_event_format."""
    return {
        "sample_type": attr.sample_type,
        "read_format": attr.read_format,
        "branch_type": attr.branch_type,
        # It is given to samples that carry none. With a frequency it varies, so it is unknown.
        "period": 0 if attr.flags & Flag.FREQUENCY else attr.period,
        "register_mask": attr.registers,
    }


class Format:
    """How the events of a stream lay their records out. `ids` gives an id's index in `attrs`."""

    def __init__(self, attrs: Sequence[Attr], ids: Mapping[int, int] | None = None) -> None:
        self.attrs = list(attrs)
        self._events = ffi.new("struct hwc_event_format[]", [_event_format(attr) for attr in attrs])
        self._ids = ffi.new("struct hwc_event_id[]", sorted((ids or {}).items()))
        fields = {
            "events": self._events,
            "event_count": len(self._events),
            "ids": self._ids,
            "id_count": len(self._ids),
            "has_trailers": bool(attrs and attrs[0].flags & Flag.SAMPLE_ID_ALL),
        }
        self.handle: Any = ffi.new("struct hwc_format *", fields)

    def _parse_into(self, buffer: memoryview, rooms: Sequence[int]) -> tuple[Records, list[int]]:
        """Returns as many samples, switches and others as there is room for, and their counts."""
        samples, switches, others = map(np.empty, rooms, (SAMPLE, SWITCH, OTHER))
        found = ffi.new("struct hwc_records *")
        found.sample_room, found.switch_room, found.other_room = rooms
        found.samples = ffi.from_buffer("struct hwc_sample[]", samples)
        found.switches = ffi.from_buffer("struct hwc_switch[]", switches)
        found.others = ffi.from_buffer("struct hwc_other[]", others)
        length = lib.hwc_records_parse(self.handle, ffi.from_buffer(buffer), len(buffer), found)
        counts = [found.sample_count, found.switch_count, found.other_count]
        tables = samples[: counts[0]], switches[: counts[1]], others[: counts[2]]
        return Records(buffer, length, *tables, found.malformed_count, self.attrs), counts

    def parse(self, data: bytes | memoryview) -> Records:
        buffer = memoryview(data)
        guess = len(buffer) // STACK_TOP_BYTES  # which is enough if the samples have stacks
        records, counts = self._parse_into(buffer, [guess] * 3)
        return records if max(counts) <= guess else self._parse_into(buffer, counts)[0]


def decode_spe(packets: bytes | memoryview) -> NDArray[np.void]:
    start = ffi.from_buffer("uint8_t[]", packets)
    count = lib.hwc_spe_decode(start, len(packets), ffi.NULL, 0)
    records = np.zeros(count, SPE_RECORD)
    out = ffi.from_buffer("struct hwc_spe_record[]", records)
    lib.hwc_spe_decode(start, len(packets), out, len(records))
    return records
