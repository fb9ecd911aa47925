"""The layout of a region log's blocks of visits. It is apart from the log, which loads no NumPy."""

import numpy as np

from hwcount.kernel.dtypes import struct_dtype

_STRUCT = "struct hwc_region_visits"


def visits_dtype(block_size: int) -> np.dtype[np.void]:
    """Returns the dtype of a block of that size, whose `times` fill it."""
    head_size = struct_dtype(_STRUCT).itemsize
    visit_size = struct_dtype(_STRUCT, flexible_length=1).itemsize - head_size
    return struct_dtype(_STRUCT, flexible_length=(block_size - head_size) // visit_size)
