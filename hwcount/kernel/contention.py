"""The C loop that compares each access with its neighbours. See csrc/native/contention.h."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from hwcount.data.tables import RunIntervals
from hwcount.kernel._native import ffi, lib


def _dtype_of(c_type: Any) -> np.dtype[Any]:
    if c_type.kind == "array":
        return np.dtype((_dtype_of(c_type.item), c_type.length))
    if c_type.kind == "struct":
        members = [(name, _dtype_of(member.type)) for name, member in c_type.fields]
        return np.dtype(members, align=True)
    return np.dtype("float32" if c_type.cname == "float" else c_type.cname.removesuffix("_t"))


LINE_ACCESS = _dtype_of(ffi.typeof("struct hwc_line_access"))
NEIGHBOUR_COUNTS = _dtype_of(ffi.typeof("struct hwc_neighbour_counts"))


def count_packed_neighbours(
    accesses: NDArray[np.void],
    reach: int,
    near_ns: tuple[int, int],
    intervals: RunIntervals,
    thread_count: int,
) -> NDArray[np.void]:
    """Returns the NEIGHBOUR_COUNTS of each LINE_ACCESS. They must be in order of line and time."""
    first_of_thread = np.searchsorted(intervals.thread, np.arange(thread_count + 1))
    interval_columns = [
        ffi.from_buffer("int64_t[]", np.ascontiguousarray(column, np.int64))
        for column in (first_of_thread, intervals.start, intervals.end)
    ]
    counts = np.empty(len(accesses), NEIGHBOUR_COUNTS)
    lib.hwc_count_neighbours(
        ffi.from_buffer("struct hwc_line_access[]", accesses),
        len(accesses),
        reach,
        near_ns,
        ffi.new("struct hwc_run_intervals *", interval_columns),
        ffi.from_buffer("struct hwc_neighbour_counts[]", counts),
    )
    return counts
