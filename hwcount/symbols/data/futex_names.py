"""The names of the locks and conditions on which threads were seen blocked."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from hwcount._util.columns import number_rows
from hwcount.data.access_ops import READ
from hwcount.data.code import InstructionInfo
from hwcount.data.recording import Catalogue, Recording
from hwcount.data.run import Thread
from hwcount.data.scheduling import BlockedStacks
from hwcount.data.tables import Accesses, Samples
from hwcount.process_map.capture import Capture
from hwcount.symbols.data.names import name_data

_FUTEX_BYTES = 4


def _as_samples(capture: Capture, stacks: BlockedStacks) -> Capture:
    """Returns a capture in which each stack is a sample that reads its futex."""
    count, places = len(stacks), capture.modules.places
    threads, firsts = number_rows(stacks.tid)
    always = np.ones(count, bool)
    return replace(
        capture,
        threads=[Thread(0, tid) for tid in stacks.tid[firsts].tolist()],
        samples=Samples(
            stacks.time, threads, np.full(count, -1), stacks.code, stacks.callers, always
        ),
        accesses=Accesses(
            sample=np.arange(count, dtype=np.int32),
            code=stacks.code,
            address=stacks.futex,
            size=np.full(count, _FUTEX_BYTES, np.uint16),
            op=np.full(count, READ, np.uint8),
            charged=always,
        ),
        sample_spaces=np.array([places[number].space for number in stacks.code.tolist()], np.int32),
        stack_pointers=np.zeros(count, np.uint64),
        hardware=None,
        load_bases=None,
    )


def futex_names(capture: Capture, code: Sequence[InstructionInfo]) -> dict[int, str]:
    """Returns a name for each row of the blocked stacks whose futex has one."""
    if not capture.scheduling or not capture.scheduling.stacks.futex.any():
        return {}
    rows = np.flatnonzero(capture.scheduling.stacks.futex)
    waits = _as_samples(capture, capture.scheduling.stacks.take(rows))
    data = name_data(waits, code, ())
    catalogue = Catalogue(waits.run, [], [], [], data.objects, data.layouts, {}, data.paths)
    recording = Recording(
        catalogue,
        waits.samples,
        waits.accesses,
        data.access_blocks,
        data.access_paths,
        data.blocks,
        waits.run_intervals,
    )
    numbers, firsts = number_rows(data.access_blocks, waits.accesses.address)
    names = [recording.lock_name(access) for access in firsts.tolist()]
    pairs = zip(rows.tolist(), numbers.tolist(), strict=True)
    return {row: name for row, number in pairs if (name := names[number])}
