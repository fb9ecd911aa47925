"""The layout of the file in which a command keeps its regions."""

from contextlib import closing

import numpy as np

from hwcount.kernel._native import ffi
from hwcount.kernel.shared.region_log import VISITS_BLOCK, RegionLog
from hwcount.kernel.shared.region_visits import visits_dtype


def test_numpy_reads_a_block_of_visits_as_c_writes_it():
    with closing(RegionLog({})) as log:
        dtype = visits_dtype(log.block_size)
    room = dtype["times"].shape[0]
    times = [[number, number + 1] for number in range(room)]
    fields = {"kind": VISITS_BLOCK, "count": room, "entry": 7, "times": times}
    written = ffi.new("struct hwc_region_visits *", fields)
    (block,) = np.frombuffer(ffi.buffer(written), dtype)
    assert {name: block[name].tolist() for name in dtype.names} == fields
