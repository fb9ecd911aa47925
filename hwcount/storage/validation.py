"""Whether a recording that came from a file holds together. The analysis relies on this."""

from collections.abc import Iterable

import numpy as np

from hwcount._util.columns import Column
from hwcount.data.access_ops import READ, UPDATE
from hwcount.data.capabilities import Evidence
from hwcount.data.code import LAST_LINE
from hwcount.data.recording import ConfirmRun, Recording
from hwcount.data.run import LINE_SIZES, Run
from hwcount.data.scheduling import PauseCause
from hwcount.data.types import is_plausible

_MAX_MAGNITUDE = 1 << 62  # of a time or a total, so that sums of two fit a column


def _within(numbers: Column | Iterable[int], limit: int, least: int = 0) -> bool:
    column = numbers if isinstance(numbers, np.ndarray) else np.array(list(numbers), object)
    return not len(column) or bool(column.min() >= least and column.max() < limit)


def _rising(column: Column) -> bool:
    return bool((column[1:] >= column[:-1]).all())


def _layouts_hold(recording: Recording) -> bool:
    for number, layout in enumerate(recording.catalogue.layouts):
        parts = [member.layout for member in layout.members]
        if layout.element is not None:
            parts.append(layout.element)
        if not _within(parts, number) or not is_plausible(layout):
            return False
    return True


def _paths_hold(recording: Recording) -> bool:
    catalogue = recording.catalogue
    paths = [found.access_path for found in catalogue.objects if found.access_path]
    paths += catalogue.paths
    pointers = [path for path in paths if path.kind != "object"]
    return (
        _within(recording.access_paths, len(catalogue.paths), -1)
        and _within((path.layout for path in paths), len(catalogue.layouts))
        and all(catalogue.layouts[pointer.layout].size > 0 for pointer in pointers)
    )


def _counts_hold(recording: Recording) -> bool:
    if not recording.model:
        return True
    miss_rows = recording.model.miss_rows
    instruction_totals = recording.model.instruction_totals
    catalogue = recording.catalogue
    rows = len(recording.samples)
    counts = [miss_rows.misses, miss_rows.invalidations, miss_rows.reads, miss_rows.writes]
    counts += instruction_totals.columns().values()
    return (
        len(miss_rows) == rows
        and np.array_equal(recording.accesses.sample, np.arange(rows))
        and all(_within(column, _MAX_MAGNITUDE) for column in counts)
        and sum(column.sum(dtype=float) for column in counts) < _MAX_MAGNITUDE
        and _within(miss_rows.other, len(catalogue.threads))
        and _within(instruction_totals.thread, len(catalogue.threads))
        and _within(instruction_totals.code, len(catalogue.code))
    )


def _run_holds(run: Run) -> bool:
    return (
        0 < (run.typical_gap_ns or 1) <= _MAX_MAGNITUDE
        and min(run.lost, run.throttled, run.seconds, run.user_seconds or 0) >= 0
        and 0 <= run.watched_part <= 1
        and run.line_size in LINE_SIZES
        and (run.cache is None or len(run.cache) == 2)
        and _within(filter(None, run.nodes), 1 << 31)
    )


def _evidence_holds(recording: Recording) -> bool:
    run = recording.catalogue.run
    is_modelled = run.capabilities.evidence is Evidence.MODEL_COUNTS
    has_hardware = run.capabilities.evidence is Evidence.MEMORY_SAMPLES
    return (
        is_modelled == (recording.model is not None)
        and has_hardware == (recording.hardware is not None)
        and (is_modelled or bool(run.typical_gap_ns))
    )


def _confirm_run_holds(run: ConfirmRun) -> bool:
    counts = [count for threads in run.samples_by_function.values() for count in threads]
    least = min(run.seconds, run.cpu_seconds or 0, run.period_ns or 0)
    return least >= 0 and _within([*counts, *run.escaped.values()], run.samples + 1)


def _code_holds(recording: Recording) -> bool:
    catalogue, code = recording.catalogue, recording.catalogue.code
    places = [frame for instruction in code for frame in instruction.frames]
    places += [found.site for found in catalogue.objects if found.site]
    return (
        all(instruction.frames for instruction in code)
        and _within((instruction.function_id for instruction in code), len(code))
        and _within((instruction.ip for instruction in code), 1 << 64)
        and _within((number for chain in catalogue.call_chains for number in chain), len(code))
        and _within((frame.line or 0 for frame in places), LAST_LINE + 1)
    )


def _samples_hold(recording: Recording) -> bool:
    samples, catalogue = recording.samples, recording.catalogue
    return (
        _rising(samples.time)
        and _within(samples.time, _MAX_MAGNITUDE + 1, -_MAX_MAGNITUDE)
        and _within(samples.thread, len(catalogue.threads))
        and _within(samples.cpu, 1 << 31, -1)
        and _within(samples.code, len(catalogue.code))
        and _within(samples.callers, len(catalogue.call_chains))
    )


def _accesses_hold(recording: Recording) -> bool:
    accesses = recording.accesses
    return (
        _rising(accesses.sample)
        and _within(accesses.sample, len(recording.samples))
        and _within(accesses.code, len(recording.catalogue.code))
        and _within(accesses.op, UPDATE + 1, READ)
        and _within(recording.access_blocks, len(recording.blocks))
    )


def _placed_loads_hold(recording: Recording) -> bool:
    loads = recording.placed_loads
    return not loads or (
        _within(loads.sample, len(recording.samples))
        and _within(loads.block, len(recording.blocks))
    )


def _blocks_hold(recording: Recording) -> bool:
    blocks, catalogue = recording.blocks, recording.catalogue
    has_objects = _within(blocks.object, len(catalogue.objects))
    return has_objects and _within(blocks.allocation, len(catalogue.call_chains))


def _scheduling_holds(recording: Recording) -> bool:
    if not recording.scheduling:
        return True
    lives, pauses, stacks = recording.scheduling
    times = (lives.start, lives.end, pauses.start, pauses.end, stacks.time)
    return (
        all(_within(column, _MAX_MAGNITUDE, -_MAX_MAGNITUDE) for column in times)
        and bool((lives.start <= lives.end).all())
        and _within(pauses.cause, len(PauseCause))
        and _within(stacks.code, len(recording.catalogue.code))
        and _within(stacks.callers, len(recording.catalogue.call_chains))
    )


def find_fault(recording: Recording) -> str | None:
    """Returns the name of the first part that does not hold together, or None if all do.

    The columns of each table are already known to have one length.
    """
    catalogue = recording.catalogue
    run = catalogue.run
    ids = [number for thread in catalogue.threads for number in thread]
    running = recording.run_intervals.thread
    regions = recording.region_intervals
    checks = {
        "run details": _run_holds(run) and _evidence_holds(recording),
        "trials": all(map(_confirm_run_holds, catalogue.confirm_runs)),
        "threads": _within(ids, 1 << 31, -1 << 31),
        "slots": _within(run.slots, _MAX_MAGNITUDE) and _rising(np.array(run.slots)),
        "samples": _samples_hold(recording),
        "accesses": _accesses_hold(recording),
        "placed loads": _placed_loads_hold(recording),
        "details": recording.hardware is None or len(recording.hardware) == len(recording.samples),
        "counts": _counts_hold(recording),
        "blocks": _blocks_hold(recording),
        "context switches": _rising(running) and _within(running, len(catalogue.threads)),
        "times off the CPU": _scheduling_holds(recording),
        "regions": not regions or _within(regions.region, len(run.regions)),
        "code names": _code_holds(recording),
        "types": _layouts_hold(recording) and _paths_hold(recording),
    }
    return next((part for part, holds in checks.items() if not holds), None)
