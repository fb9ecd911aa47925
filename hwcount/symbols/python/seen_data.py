"""The arrays and objects that the watcher saw, with the times for which their names hold."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from hwcount.data.types import Layout, Member
from hwcount.process_map.capture import Capture
from hwcount.symbols.data.buffers import ArrayBuffer, ArrayShape, Buffer
from hwcount.symbols.python.report import Report, SeenArray, SeenObject, Sighting

# Instructions within one such stretch are taken to do the same work.
_CODE_STRETCH_BYTES = 4096
# The start of every object of a free-threaded Python: a name, an offset and a size. Each change of
# the count first reads the owning thread, and then changes that thread's count or the others'.
_HEADER = (("refcount", 0, 8), ("lock", 10, 1), ("refcount", 12, 4), ("refcount", 16, 8))


class ObjectBuffer(Buffer):
    def __init__(self, seen: SeenObject) -> None:
        super().__init__(seen.path, seen.address, seen.size)
        self._type = seen.type
        self.identity = seen.path, seen.type

    def add_layout(self, layouts: list[Layout]) -> int:
        members = []
        for name, offset, size in _HEADER:
            members.append(Member(name, offset, len(layouts)))
            layouts.append(Layout(f"uint{8 * size}_t", size, language="python"))
        layouts.append(Layout(self._type, self.size, members, language="python"))
        return len(layouts) - 1


def _dtype(plain_format: Any) -> np.dtype[Any]:
    kind, detail, size = plain_format
    if kind == "array":
        return np.dtype((_dtype(detail), size))
    if kind == "record":
        names, formats, offsets = zip(*detail, strict=True)
        fields = {"names": names, "formats": list(map(_dtype, formats)), "offsets": offsets}
        record: np.dtype[Any] = np.dtype({**fields, "itemsize": size})  # type: ignore[call-overload]
        return record
    try:
        scalar: np.dtype[Any] = np.dtype(detail)
    except TypeError:  # a type of another library, or of a later NumPy
        scalar = np.dtype(f"V{size}")
    return scalar


def _array_buffer(seen: SeenArray) -> ArrayBuffer:
    shape = ArrayShape(_dtype(seen.format), seen.shape, seen.strides)
    buffer = ArrayBuffer(seen.name, seen.first_element, shape, seen.owns_memory)
    buffer.identity = seen.name, shape
    return buffer


class _Uses:
    """When each address was accessed, and by which code."""

    def __init__(self, capture: Capture) -> None:
        accesses = capture.accesses
        order = np.argsort(accesses.address)
        stretches = [place.ip // _CODE_STRETCH_BYTES for place in capture.modules.places]
        self._addresses = accesses.address[order]
        self._times = capture.samples.time[accesses.sample[order]]
        self._code = np.array(stretches, np.uint64)[accesses.code[order]]

    def settle_times(self, buffer: Buffer, sighting: Sighting[Any]) -> bool:
        """Returns whether the buffer's memory was accessed at all.

        Between two looks, the memory may have been something else's. So the name reaches into
        that time only while the code is that which used the memory under its name. But if one call
        kept the watcher waiting, what it then finds is what that call used or made.
        """
        bounds = np.array([buffer.address, buffer.address + buffer.size], np.uint64)
        rows = slice(*np.searchsorted(self._addresses, bounds))
        times, code = self._times[rows], self._code[rows]
        if not len(times):
            return False
        first = sighting.before if sighting.was_late else sighting.first
        is_sure = (times >= first) & (times <= sighting.last)
        by_others = times[~np.isin(code, code[is_sure])]
        buffer.since = int(by_others[by_others < first].max(initial=sighting.before - 1)) + 1
        buffer.until = int(by_others[by_others > sighting.last].min(initial=sighting.after))
        return True


def _rank(sighting: Sighting[SeenArray]) -> tuple[bool, bool, int]:
    array = sighting.thing
    return not array.owns_memory, 0 in array.strides, sighting.first - sighting.last


def _candidates(report: Report) -> Iterator[tuple[Buffer, Sighting[Any]]]:
    """The order of the arrays is that of `arrays_among`, and then the longest seen."""
    arrays = [(_array_buffer(one.thing), one) for one in sorted(report.arrays, key=_rank)]
    yield from sorted(arrays, key=lambda pair: (pair[0].name.startswith("_"), -pair[0].size))
    for one in sorted(report.objects, key=lambda one: one.first - one.last):
        yield ObjectBuffer(one.thing), one


def seen_buffers(report: Report, capture: Capture, space: int) -> list[Buffer]:
    """Returns the buffers in the order in which they claim memory."""
    if not report.arrays and not report.objects:
        return []
    uses = _Uses(capture)
    buffers = [one for one, sighting in _candidates(report) if uses.settle_times(one, sighting)]
    for buffer in buffers:
        buffer.space = space
    return buffers
