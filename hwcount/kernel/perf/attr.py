"""perf_event_open, with the names and numbers of <linux/perf_event.h>."""

import errno
import os
import struct
from collections.abc import Iterable
from contextlib import ExitStack
from dataclasses import dataclass, replace
from enum import IntFlag
from functools import cache
from typing import TypeAlias

from hwcount.kernel._native import lib
from hwcount.kernel.calls import checked
from hwcount.kernel.process.descriptors import moved_above_limit

TYPE_HARDWARE, TYPE_SOFTWARE, TYPE_CACHE, TYPE_RAW = 0, 1, 3, 4
SOFTWARE_CPU_CLOCK, SOFTWARE_DUMMY = 0, 9
READ_TIMES = 3  # the time enabled and the time running
ENABLE, DISABLE, SET_OUTPUT, GET_ID = 0x2400, 0x2401, 0x2405, 0x80082407  # ioctls
STACK_TOP_BYTES: int = lib.HWC_STACK_TOP_BYTES
STACK_BYTES: int = lib.HWC_STACK_BYTES
EventKey: TypeAlias = tuple[int, int]  # an event's type and config


class Flag(IntFlag):
    NONE = 0
    DISABLED = 1 << 0
    INHERIT = 1 << 1
    EXCLUDE_USER = 1 << 4
    EXCLUDE_KERNEL = 1 << 5
    EXCLUDE_HV = 1 << 6
    MMAP = 1 << 8
    COMM = 1 << 9
    FREQUENCY = 1 << 10
    ENABLE_ON_EXEC = 1 << 12
    TASK = 1 << 13
    WATERMARK = 1 << 14
    PRECISE = 1 << 15  # times a level of up to 3
    MMAP_DATA = 1 << 17
    SAMPLE_ID_ALL = 1 << 18
    MMAP2 = 1 << 23
    COMM_EXEC = 1 << 24
    USE_CLOCKID = 1 << 25
    CONTEXT_SWITCH = 1 << 26
    INHERIT_THREAD = 1 << 35


class Sample(IntFlag):
    IP = 1 << 0
    TID = 1 << 1
    TIME = 1 << 2
    ADDR = 1 << 3
    CPU = 1 << 7
    PERIOD = 1 << 8
    REGS_USER = 1 << 12
    STACK_USER = 1 << 13
    WEIGHT = 1 << 14
    DATA_SRC = 1 << 15
    IDENTIFIER = 1 << 16
    WEIGHT_STRUCT = 1 << 24


# The 96-byte form, which every kernel since 3.7 takes. "x" skips what we leave at zero.
_ATTR = struct.Struct("=IIQQQQQI4xQQQQIi")
# The fields after the type and the size.
_ORDER = (
    "config",
    "period",
    "sample_type",
    "read_format",
    "flags",
    "wakeup",
    "config1",
    "config2",
    "branch_type",
    "registers",
    "stack_bytes",
    "clock",
)
MIN_ATTR = 64  # bytes


@dataclass(frozen=True)
class Attr:
    type: int
    config: int
    flags: int = 0
    period: int = 0
    sample_type: int = 0
    wakeup: int = 0
    registers: int = 0
    stack_bytes: int = 0
    clock: int = 0
    read_format: int = 0
    config1: int = 0
    config2: int = 0
    branch_type: int = 0

    @property
    def code(self) -> EventKey:
        return self.type, self.config

    def pack(self) -> bytes:
        return _ATTR.pack(self.type, _ATTR.size, *(getattr(self, name) for name in _ORDER))

    @classmethod
    def unpack(cls, packed: bytes) -> "Attr":
        """Reads an attr of any size, since later kernels only add to its end."""
        kind, _, *values = _ATTR.unpack_from(packed.ljust(_ATTR.size, b"\0"))
        return cls(kind, **dict(zip(_ORDER, values, strict=True)))


DUMMY = Attr(TYPE_SOFTWARE, SOFTWARE_DUMMY, Flag.EXCLUDE_KERNEL | Flag.EXCLUDE_HV)


def open_group(group: Iterable[Attr], tid: int, cpu: int, cleanup: ExitStack) -> list[int]:
    """Returns descriptors, which `cleanup` closes. The first leads, and starts disabled."""
    events: list[int] = []
    for attr in group:
        if events:
            leader = events[0]
        else:
            leader = -1
            attr = replace(attr, flags=attr.flags | Flag.DISABLED)
        opened = checked(lib.hwc_event_open(attr.pack(), tid, cpu, leader))
        events.append(moved_above_limit(opened))
        cleanup.callback(os.close, events[-1])
    return events


def open_error(group: Iterable[Attr], cpu: int = -1, tid: int = 0) -> OSError | None:
    """Opens a group and closes it again. Returns the error, if the kernel refuses it."""
    try:
        with ExitStack() as cleanup:
            open_group(group, tid, cpu, cleanup)
    except OSError as error:
        return error
    return None


@cache
def can_leave_children_out() -> bool:
    """Returns whether new threads can inherit an event while child processes do not."""
    error = open_error([replace(DUMMY, flags=DUMMY.flags | Flag.INHERIT | Flag.INHERIT_THREAD)])
    return not error or error.errno != errno.EINVAL
