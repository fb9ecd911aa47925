"""The C loop that compares each access with its neighbours. See csrc/native/contention.h."""

import numpy as np
from numpy.typing import NDArray

from hwcount.data.tables import RunIntervals
from hwcount.kernel._native import ffi, lib
from hwcount.kernel.dtypes import struct_dtype

LINE_ACCESS = struct_dtype("struct hwc_line_access")
NEIGHBOUR_COUNTS = struct_dtype("struct hwc_neighbour_counts")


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
