"""Whether a recording that came from a file holds together. The analysis relies on this."""

from collections.abc import Iterable

import numpy as np

from hwcount.columns import Column
from hwcount.recording.model import Recording

LINE_SIZES = (16, 32, 64, 128, 256)


def _within(numbers: Column | Iterable[int], limit: int) -> bool:
    column = numbers if isinstance(numbers, np.ndarray) else np.array(list(numbers), object)
    return not len(column) or bool(column.min() >= 0 and column.max() < limit)


def _rising(column: Column) -> bool:
    return bool((column[1:] >= column[:-1]).all())


def _layouts_hold(recording: Recording) -> bool:
    for number, layout in enumerate(recording.catalogue.layouts):
        parts = [member.layout for member in layout.members]
        parts += [] if layout.element is None else [layout.element]
        if not _within(parts, number) or any(length <= 0 for _, length in layout.dimensions):
            return False
        if len(layout.strides) not in (0, len(layout.dimensions)):
            return False
    return True


def _routes_hold(recording: Recording) -> bool:
    names = recording.catalogue
    routes = [*names.routes, *(found.route for found in names.objects if found.route)]
    return (
        len(recording.access_routes) == len(recording.accesses)
        and _within(recording.access_routes + 1, len(names.routes) + 1)
        and _within((route.layout for route in routes), len(names.layouts))
        and all(r.kind == "object" or names.layouts[r.layout].size > 0 for r in routes)
    )


def _counts_hold(recording: Recording) -> bool:
    if not recording.exact:
        return True
    (tallies, sites, _), names, rows = recording.exact, recording.catalogue, len(recording.samples)
    return (
        all(len(column) == rows == len(recording.accesses) for column in tallies.columns().values())
        and all(len(column) == len(sites) for column in sites.columns().values())
        and _within(tallies.other, len(names.threads))
        and _within(sites.thread, len(names.threads))
        and _within(sites.code, len(names.code))
    )


def find_fault(recording: Recording) -> str | None:
    names, samples, accesses = recording.catalogue, recording.samples, recording.accesses
    blocks, stints, run = recording.blocks, recording.stints, names.run
    tables = (samples, accesses, blocks, stints, *filter(None, [recording.visits]))
    if any(len(c) != len(table) for table in tables for c in table.columns().values()):
        return "columns"
    threads, code, chains = len(names.threads), len(names.code), len(names.call_chains)
    checks = {
        "run details": run.period > 0 and run.lost >= 0 and run.line_size in LINE_SIZES,
        "slots": _within(run.slots, 1 << 62) and _rising(np.array(run.slots)),
        "samples": _rising(samples.time)
        and _within(samples.thread, threads)
        and _within(samples.code, code)
        and _within(samples.callers, chains),
        "accesses": _rising(accesses.sample)
        and _within(accesses.sample, len(samples))
        and _within(accesses.code, code)
        and _within(accesses.op, 4)
        and bool(accesses.op.all())
        and len(recording.access_blocks) == len(accesses)
        and _within(recording.access_blocks, len(blocks)),
        "details": recording.details is None
        or all(len(column) == len(samples) for column in recording.details.columns().values()),
        "counts": _counts_hold(recording),
        "blocks": _within(blocks.object, len(names.objects)) and _within(blocks.allocation, chains),
        "context switches": _rising(stints.thread) and _within(stints.thread, threads),
        "code names": all(instruction.frames for instruction in names.code)
        and _within((instruction.routine for instruction in names.code), code)
        and _within((number for chain in names.call_chains for number in chain), code),
        "types": _layouts_hold(recording) and _routes_hold(recording),
    }
    return next((part for part, holds in checks.items() if not holds), None)
