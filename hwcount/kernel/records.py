"""perf records: splitting a stream of them into columns, and adding the inspector's own."""

from dataclasses import dataclass
from enum import IntEnum
from typing import Any

import numpy as np
from numpy.typing import NDArray

from hwcount.kernel._native import ffi, lib
from hwcount.kernel.event import Attr

SAMPLE = np.dtype(
    [(name, "u8") for name in ("time", "ip", "registers", "stack")]
    + [(name, "u4") for name in ("stack_size", "pid", "tid", "cpu")]
)
SWITCH = np.dtype([("time", "i8"), ("tid", "u4"), ("running", "u4")])
OTHER = np.dtype([("time", "i8"), ("offset", "i8")])
_INSPECTION_BYTES = 4 << 20


class RecordType(IntEnum):
    LOST = 2
    COMM = 3
    EXIT = 4
    THROTTLE = 5
    FORK = 7
    MMAP2 = 10
    CODE = lib.HWC_RECORD_CODE
    BLOCK = lib.HWC_RECORD_BLOCK
    ORIGIN = lib.HWC_RECORD_ORIGIN


@dataclass(frozen=True)
class Records:
    """The whole records among the first `length` bytes of `buffer`."""

    buffer: bytes
    length: int
    samples: NDArray[np.void]
    switches: NDArray[np.void]
    others: NDArray[np.void]
    malformed: int


def _format(attr: Attr) -> Any:
    return ffi.new("struct hwc_format *", (attr.sample_type, attr.registers.bit_count()))


def parse_records(attr: Attr, buffer: bytes) -> Records:
    found = ffi.new("struct hwc_records *")
    lib.hwc_records_parse(_format(attr), buffer, len(buffer), found)
    samples = np.empty(found.sample_count, SAMPLE)
    switches = np.empty(found.switch_count, SWITCH)
    others = np.empty(found.other_count, OTHER)
    found.samples = ffi.from_buffer("struct hwc_sample[]", samples)
    found.switches = ffi.from_buffer("struct hwc_switch[]", switches)
    found.others = ffi.from_buffer("struct hwc_other[]", others)
    length = lib.hwc_records_parse(_format(attr), buffer, len(buffer), found)
    return Records(buffer, length, samples, switches, others, found.malformed_count)


class Inspector:
    """Copies, from the live processes, the code and heap blocks that fresh samples refer to."""

    def __init__(self, attr: Attr) -> None:
        handle = lib.hwc_inspector_create(_format(attr))
        if not handle:
            raise MemoryError
        self._handle = ffi.gc(handle, lib.hwc_inspector_destroy)
        self._out = ffi.new("char[]", _INSPECTION_BYTES)

    def inspect(self, records: memoryview) -> bytes:
        size = lib.hwc_inspect(
            self._handle, ffi.from_buffer(records), len(records), self._out, _INSPECTION_BYTES
        )
        return bytes(ffi.buffer(self._out, size))

    @property
    def denied(self) -> bool:
        return bool(lib.hwc_inspector_denied(self._handle))
