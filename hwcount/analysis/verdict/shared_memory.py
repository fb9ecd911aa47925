"""Shared memory, in which the cache model cannot see sharing.

Each process has a model of its own, and that model goes by address.
"""

import numpy as np

from hwcount._util.columns import groups, number_rows
from hwcount.analysis.classify.line_accesses import (
    LineAccesses,
    cut_by_line,
    expand_line_masks,
    is_shared_and_written,
)
from hwcount.analysis.group_sums import varies_by_group
from hwcount.data.doubts import Cause, Doubt
from hwcount.data.recording import Recording
from hwcount.data.tables import MissRows

_ANONYMOUS = "shared memory"
_REGION_LOG = "/memfd:hwcount"  # where the program's marked regions are logged
_MAX_NAMES = 3
_REMEDY = "The exact source does not model such sharing, but `--source timer` can see it."


def _is_shared_through_two_mappings(
    recording: Recording, miss_rows: MissRows, accesses: LineAccesses
) -> bool:
    accesses, _ = expand_line_masks(accesses, miss_rows.lines[accesses.access])
    lines, firsts = number_rows(accesses.line)
    several_mappings = varies_by_group(lines, firsts, recording.access_blocks[accesses.access])
    return bool((several_mappings & is_shared_and_written(accesses, lines, firsts)).any())


def _join_names(names: list[str]) -> str:
    distinct = dict.fromkeys(names)
    names = ["anonymous shared memory" if name == _ANONYMOUS else name for name in distinct]
    text = ", ".join(names[:_MAX_NAMES])
    if len(names) > _MAX_NAMES:
        text += f" and {len(names) - _MAX_NAMES:,} more"
    return text


def shared_memory_doubts(
    recording: Recording, miss_rows: MissRows, min_writes: float
) -> list[Doubt]:
    """`min_writes` is how often a lone process must write to named memory to raise a doubt."""
    catalogue = recording.catalogue
    in_shared_memory = np.flatnonzero(recording.blocks.memory[recording.access_blocks] < 0)
    all_accesses = cut_by_line(recording, in_shared_memory, catalogue.run.line_size)
    pids = np.array([thread.pid for thread in catalogue.threads])

    seen_shared = []
    maybe_shared = []
    for _, rows in groups(all_accesses.memory):
        accesses = all_accesses.take(rows)
        name = catalogue.objects[accesses.object[0]].label
        if name == _REGION_LOG or not accesses.writes.any():
            continue
        if _is_shared_through_two_mappings(recording, miss_rows, accesses):
            seen_shared.append(name)
        elif (
            name != _ANONYMOUS
            and len(np.unique(pids[accesses.thread])) == 1
            and miss_rows.writes[accesses.access].sum() >= min_writes
        ):
            maybe_shared.append(name)

    doubts = []
    if seen_shared:
        message = (
            f"Cache lines of {_join_names(seen_shared)} were written to, and were used by several "
            f"processes or through several mappings. {_REMEDY}"
        )
        doubts.append(Doubt(Cause.SHARED_MEMORY, message))
    if maybe_shared:
        message = (
            f"The program wrote to {_join_names(maybe_shared)}. A process that was not seen may "
            f"map the same memory. {_REMEDY}"
        )
        doubts.append(Doubt(Cause.SHARED_MEMORY, message))
    return doubts
