"""When a command's threads were in the regions that they marked."""

from dataclasses import replace

import numpy as np

from hwcount.data.tables import RegionIntervals
from hwcount.kernel.shared.region_log import VISITS_BLOCK, RegionLog
from hwcount.process_map.capture import Capture, with_notes

_STILL_OPEN = 1 << 62


def with_regions(capture: Capture, log: RegionLog) -> Capture:
    """`log` has been read."""
    room = log.block_size // 16 - 1
    layout = [("kind", "u4"), ("count", "u4"), ("entry", "u8"), ("times", "i8", (room, 2))]
    blocks = np.frombuffer(log.blocks, layout)
    blocks = blocks[blocks["kind"] == VISITS_BLOCK]
    if not len(blocks):
        return with_notes(capture, log.notes)
    names = {name: n for n, name in enumerate(dict.fromkeys(e.region for e in log.entries))}
    entries = np.array([(e.block, names[e.region], e.pid, e.tid) for e in log.entries], np.int32)
    owners, places = np.nonzero(np.arange(room) < blocks["count"][:, None])
    who = entries[np.searchsorted(entries[:, 0], blocks["entry"]), 1:].T
    start, end = blocks["times"][owners, places].T
    end = np.where(end == 0, _STILL_OPEN, end - capture.start)
    return replace(
        capture,
        run=replace(capture.run, notes=capture.run.notes + log.notes, regions=list(names)),
        region_intervals=RegionIntervals(
            who[0][owners], who[1][owners], who[2][owners], start - capture.start, end
        ),
    )
