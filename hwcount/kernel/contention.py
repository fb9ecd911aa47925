"""The C loop that weighs each access against its neighbours. See csrc/native/contention.h."""

import numpy as np
from numpy.typing import NDArray

from hwcount.kernel._native import ffi, lib

TOUCH = np.dtype(
    [(name, "i8") for name in ("time", "spell_start", "spell_end")]
    + [(name, "i4") for name in ("line", "thread", "sample")]
    + [(name, "u1") for name in ("first", "last", "writes")],
    align=True,
)
EVIDENCE = np.dtype(
    [("span", "f4")]
    + [(name, "u1") for name in ("rivals", "overlapping", "repeats")]
    + [(name, "u1", 2) for name in ("near_rivals", "near_overlapping")],
    align=True,
)


def weigh_touches(
    touches: NDArray[np.void],
    reach: int,
    nearness: tuple[int, int],
    run_intervals: tuple[NDArray[np.int64], ...],
) -> NDArray[np.void]:
    """`stints` is the `first`, `start` and `end` of struct hwc_stints."""
    evidence = np.empty(len(touches), EVIDENCE)
    columns = [
        ffi.from_buffer("int64_t[]", np.ascontiguousarray(c, np.int64)) for c in run_intervals
    ]
    lib.hwc_weigh_touches(
        ffi.from_buffer("struct hwc_touch[]", touches),
        len(touches),
        reach,
        nearness,
        ffi.new("struct hwc_stints *", columns),
        ffi.from_buffer("struct hwc_evidence[]", evidence),
    )
    return evidence
