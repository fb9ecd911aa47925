"""Counters on any threads, which the threads that they start may inherit."""

import fcntl
import os
import struct
from collections.abc import Iterable, Sequence
from contextlib import ExitStack, suppress
from dataclasses import replace

from hwcount.counting.plan import Plan, is_accounted
from hwcount.events.names import Native
from hwcount.kernel.perf.attr import ENABLE, READ_TIMES, Flag, open_group
from hwcount.kernel.perf.counters import Reading

_READING = struct.Struct("=QQQ")


def _read(event: int) -> Reading | None:
    text = os.read(event, _READING.size)
    return Reading(*_READING.unpack(text)) if text else None


class TaskCounters:
    """They are never reset or stopped, only read twice. A reset would keep what ended threads
    added, and a forked child, which shares the descriptors, could stop them for its parent.

    Each is read by itself, because the read of an inherited group fails while a thread exits.
    """

    def __init__(self, plan: Plan, tids: Iterable[int], flags: Flag) -> None:
        # By thread, then as in the plan. None stands for what the kernel's accounts give.
        self.events: dict[int, list[int | None]] = {}
        with ExitStack() as self._cleanup:
            for tid in sorted(tids):
                with suppress(ProcessLookupError):
                    groups = [self._open(group, tid, flags) for group in plan.groups]
                    self.events[tid] = [event for group in groups for event in group]
            self._cleanup = self._cleanup.pop_all()

    def _open(self, group: list[Native], tid: int, flags: Flag) -> Sequence[int | None]:
        if is_accounted(group[0]):
            return [None] * len(group)
        attrs = (replace(n.attr, flags=n.attr.flags | flags, read_format=READ_TIMES) for n in group)
        events = open_group(attrs, tid, -1, self._cleanup)
        if not flags & Flag.ENABLE_ON_EXEC:
            fcntl.ioctl(events[0], ENABLE)
        return events

    def read(self, tid: int) -> list[Reading | None]:
        return [None if event is None else _read(event) for event in self.events[tid]]

    def close(self) -> None:
        self._cleanup.close()
