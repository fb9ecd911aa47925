"""Whether a recording that came from a file holds together. The analysis relies on this."""

from collections.abc import Iterable

import numpy as np

from hwcount._util.columns import Column
from hwcount.data.capabilities import Evidence
from hwcount.data.code import LAST_LINE
from hwcount.data.recording import ConfirmRun, Recording
from hwcount.data.run import LINE_SIZES, Run
from hwcount.data.types import is_plausible

_LARGEST = 1 << 62  # of a time or a total, so that sums of two fit a column


def _within(numbers: Column | Iterable[int], limit: int, least: int = 0) -> bool:
    column = numbers if isinstance(numbers, np.ndarray) else np.array(list(numbers), object)
    return not len(column) or bool(column.min() >= least and column.max() < limit)


def _rising(column: Column) -> bool:
    return bool((column[1:] >= column[:-1]).all())


def _layouts_hold(recording: Recording) -> bool:
    for number, layout in enumerate(recording.catalogue.layouts):
        parts = [member.layout for member in layout.members]
        parts += [] if layout.element is None else [layout.element]
        if not _within(parts, number) or not is_plausible(layout):
            return False
    return True


def _routes_hold(recording: Recording) -> bool:
    names = recording.catalogue
    paths = [*names.paths, *(found.access_path for found in names.objects if found.access_path)]
    return (
        _within(recording.access_paths, len(names.paths), -1)
        and _within((access_path.layout for access_path in paths), len(names.layouts))
        and all(r.kind == "object" or names.layouts[r.layout].size > 0 for r in paths)
    )


def _counts_hold(recording: Recording) -> bool:
    if not recording.model:
        return True
    (miss_rows, instruction_totals, _), names, rows = (
        recording.model,
        recording.catalogue,
        len(recording.samples),
    )
    counts = [miss_rows.misses, miss_rows.invalidations, miss_rows.reads, miss_rows.writes]
    counts += instruction_totals.columns().values()
    return (
        len(miss_rows) == rows
        and np.array_equal(recording.accesses.sample, np.arange(rows))
        and all(_within(column, _LARGEST) for column in counts)
        and sum(column.sum(dtype=float) for column in counts) < _LARGEST
        and _within(miss_rows.other, len(names.threads))
        and _within(instruction_totals.thread, len(names.threads))
        and _within(instruction_totals.code, len(names.code))
    )


def _run_holds(run: Run) -> bool:
    return (
        0 < (run.typical_gap_ns or 1) <= _LARGEST
        and min(run.lost, run.throttled, run.seconds, run.user_seconds or 0) >= 0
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


def _trial_holds(trial: ConfirmRun) -> bool:
    counts = [count for threads in trial.samples_by_function.values() for count in threads]
    return trial.seconds >= 0 and _within([*counts, *trial.escaped.values()], trial.samples + 1)


def _code_holds(recording: Recording) -> bool:
    names, code = recording.catalogue, recording.catalogue.code
    places = [frame for instruction in code for frame in instruction.frames]
    places += [found.site for found in names.objects if found.site]
    return (
        all(instruction.frames for instruction in code)
        and _within((instruction.function_id for instruction in code), len(code))
        and _within((instruction.ip for instruction in code), 1 << 64)
        and _within((number for chain in names.call_chains for number in chain), len(code))
        and _within((frame.line or 0 for frame in places), LAST_LINE + 1)
    )


def find_fault(recording: Recording) -> str | None:
    """The columns of each table are known to have one length."""
    names, samples, accesses = recording.catalogue, recording.samples, recording.accesses
    blocks, run_intervals, run = recording.blocks, recording.run_intervals, names.run
    threads, code, chains = len(names.threads), len(names.code), len(names.call_chains)
    checks = {
        "run details": _run_holds(run) and _evidence_holds(recording),
        "trials": all(map(_trial_holds, names.confirm_runs)),
        "threads": _within((n for thread in names.threads for n in thread), 1 << 31, -1 << 31),
        "slots": _within(run.slots, _LARGEST) and _rising(np.array(run.slots)),
        "samples": _rising(samples.time)
        and _within(samples.time, _LARGEST + 1, -_LARGEST)
        and _within(samples.thread, threads)
        and _within(samples.cpu, 1 << 31, -1)
        and _within(samples.code, code)
        and _within(samples.callers, chains),
        "accesses": _rising(accesses.sample)
        and _within(accesses.sample, len(samples))
        and _within(accesses.code, code)
        and _within(accesses.op, 4)
        and bool(accesses.op.all())
        and _within(recording.access_blocks, len(blocks)),
        "details": recording.hardware is None or len(recording.hardware) == len(samples),
        "counts": _counts_hold(recording),
        "blocks": _within(blocks.object, len(names.objects)) and _within(blocks.allocation, chains),
        "context switches": _rising(run_intervals.thread)
        and _within(run_intervals.thread, threads),
        "regions": not recording.region_intervals
        or _within(recording.region_intervals.region, len(run.regions)),
        "code names": _code_holds(recording),
        "types": _layouts_hold(recording) and _routes_hold(recording),
    }
    return next((part for part, holds in checks.items() if not holds), None)
