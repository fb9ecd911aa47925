"""When a command's threads were in the regions that they marked."""

from dataclasses import replace

import numpy as np

from hwcount._util.columns import Column
from hwcount.data.tables import RegionIntervals
from hwcount.kernel.shared.region_log import VISITS_BLOCK, RegionLog
from hwcount.kernel.shared.region_visits import visits_dtype
from hwcount.process_map.capture import Capture, with_notes

_STILL_OPEN = 1 << 62


def _interval_blocks(log: RegionLog) -> Column:
    """Returns the blocks that hold times."""
    blocks = np.frombuffer(log.blocks, visits_dtype(log.block_size))
    wanted: Column = blocks[blocks["kind"] == VISITS_BLOCK]
    return wanted


def with_regions(capture: Capture, log: RegionLog) -> Capture:
    """Returns the capture with the regions and the notes of a log that has been read."""
    capture = with_notes(capture, log.notes)
    blocks = _interval_blocks(log)
    if not len(blocks):
        return capture

    # An entry is one region in one thread. Each block belongs to one entry.
    names = list(dict.fromkeys(entry.region for entry in log.entries))
    numbers = {name: number for number, name in enumerate(names)}
    entries = [(entry.block, numbers[entry.region], entry.pid, entry.tid) for entry in log.entries]
    entry_blocks, regions, pids, tids = np.array(entries, np.int32).T
    block_entries = np.searchsorted(entry_blocks, blocks["entry"])

    room = blocks["times"].shape[1]
    rows, columns = np.nonzero(np.arange(room) < blocks["count"][:, None])
    starts, ends = blocks["times"][rows, columns].T
    owners = block_entries[rows]
    intervals = RegionIntervals(
        region=regions[owners],
        pid=pids[owners],
        tid=tids[owners],
        start=starts - capture.start,
        end=np.where(ends == 0, _STILL_OPEN, ends - capture.start),
    )
    return replace(capture, run=replace(capture.run, regions=names), region_intervals=intervals)
