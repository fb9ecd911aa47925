"""Shared memory, where the exact source is blind: it has a model for each process, by address."""

import numpy as np

from hwcount._util.columns import Column, groups, number_rows
from hwcount.analysis.classify.line_accesses import LineAccesses, each_line, touches_of
from hwcount.data.doubts import Cause, Doubt
from hwcount.data.recording import Recording

_ANONYMOUS = "shared memory"
_OWN = "/memfd:hwcount"  # where the program's marked regions are logged
_MAX_NAMED = 3
_REMEDY = "The exact source does not model such sharing; `--source timer` sees it."


def _differ(lines: Column, firsts: Column, values: Column) -> Column:
    differ: Column = np.bincount(lines, values != values[firsts][lines]) > 0
    return differ


def _meets_through_two_mappings(recording: Recording, touches: LineAccesses) -> bool:
    assert recording.model
    touches, _ = each_line(touches, recording.model.miss_rows.lines[touches.access])
    lines, firsts = number_rows(touches.line)
    met = _differ(lines, firsts, recording.access_blocks[touches.access])
    met &= _differ(lines, firsts, touches.thread)
    return bool((met & (np.bincount(lines, touches.writes) > 0)).any())


def _listed(names: list[str]) -> str:
    names = ["anonymous shared memory" if n == _ANONYMOUS else n for n in dict.fromkeys(names)]
    text = ", ".join(names[:_MAX_NAMED])
    if len(names) > _MAX_NAMED:
        text += f" and {len(names) - _MAX_NAMED:,} more"
    return text


def shared_memory_doubts(recording: Recording, fewest_writes: float) -> list[Doubt]:
    assert recording.model
    catalogue = recording.catalogue
    rows = np.flatnonzero(recording.blocks.memory[recording.access_blocks] < 0)
    touches = touches_of(recording, rows, catalogue.run.line_size)
    pids = np.array([thread.pid for thread in catalogue.threads])
    met, exposed = [], []
    for _, part in groups(touches.memory):
        own = touches.take(part)
        name = catalogue.objects[own.object[0]].label
        if name == _OWN or not own.writes.any():
            continue
        if _meets_through_two_mappings(recording, own):
            met.append(name)
        elif (
            name != _ANONYMOUS
            and len(np.unique(pids[own.thread])) == 1
            and recording.model.miss_rows.writes[own.access].sum() >= fewest_writes
        ):
            exposed.append(name)
    doubts = []
    if met:
        message = (
            f"Lines of {_listed(met)} were written, and were used by several processes or through "
            f"several mappings. {_REMEDY}"
        )
        doubts.append(Doubt(Cause.SHARED_MEMORY, message))
    if exposed:
        message = (
            f"The program wrote to {_listed(exposed)}, which a process that was not seen may map "
            f"too. {_REMEDY}"
        )
        doubts.append(Doubt(Cause.SHARED_MEMORY, message))
    return doubts
