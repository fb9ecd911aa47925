"""Choosing a part of a run by code, thread, data or time."""

import re
from collections.abc import Callable, Iterable, Sequence
from difflib import get_close_matches
from fnmatch import fnmatchcase
from typing import Any

import numpy as np

from hwcount._util.columns import Column
from hwcount.analysis.classify.exact import sharing_sites
from hwcount.analysis.explore.regions import samples_during
from hwcount.analysis.views import View
from hwcount.data.code import Frame, users_frame
from hwcount.data.objects import DataObject
from hwcount.data.recording import Recording
from hwcount.data.tables import InstructionTotals, ModelCounts
from hwcount.errors import UsageError

_MAX_LISTED = 8
_DECORATION = re.compile(r"\(.*|<.*>")


def _several(value: Any) -> list[Any]:
    return list(value) if isinstance(value, Iterable) and not isinstance(value, str) else [value]


def _matching(kind: str, wanted: Any, spellings: Sequence[set[str]]) -> Column:
    """For each thing, whether one of its spellings is wanted."""
    known, found = set().union(*spellings), set()
    for pattern in map(str, _several(wanted)):
        if not (names := known & {pattern} or {n for n in known if fnmatchcase(n, pattern)}):
            near = get_close_matches(pattern, known) or sorted(known, key=len)[:_MAX_LISTED]
            raise UsageError(
                f"no {kind} {pattern} was seen" + f"; try {', '.join(near)}" * bool(near)
            )
        found |= names
    return np.array([not found.isdisjoint(names) for names in spellings], bool)


def _function_names(frames: Sequence[Frame]) -> set[str]:
    own = {frame.function for frame in frames}
    bare = {_DECORATION.sub("", name).rpartition(" ")[2] for name in own}
    return own | bare | {name.rpartition("::")[2] for name in bare}


def _object_names(found: DataObject) -> set[str]:
    names = {
        found.label,
        found.title,
        found.name,
        found.access_path.name if found.access_path else None,
    }
    names.add(found.label.rpartition("/")[2])
    return {name for name in names if name}


def _narrowed(view: View, samples: Column, words: str, accesses: Column | None = None) -> View:
    """By something that the exact source's totals for instructions do not tell."""
    recording, model = view.recording, view.recording.model
    if model:
        model = ModelCounts(model.miss_rows.take(samples), sharing_sites(recording, samples), True)
    everything = np.ones(len(recording.accesses), bool)
    return view.part(samples, everything if accesses is None else accesses, model, words)


def _by_site(
    view: View,
    samples: Column,
    instruction_totals: Callable[[InstructionTotals], InstructionTotals],
    words: str,
) -> View:
    if model := view.recording.model:
        model = model._replace(
            miss_rows=model.miss_rows.take(samples),
            instruction_totals=instruction_totals(model.instruction_totals),
        )
    return view.part(samples, np.ones(len(view.recording.accesses), bool), model, words)


def _by_data(view: View, accesses: Column, words: str) -> View:
    recording = view.recording
    samples = np.zeros(len(recording.samples), bool)
    samples[recording.accesses.sample[accesses & recording.accesses.charged]] = True
    return _narrowed(view, samples, words, accesses)


def by_function(view: View, wanted: Any) -> View:
    """With the code inlined into it, and the library code that it calls."""
    recording, catalogue = view.recording, view.recording.catalogue
    chains = [catalogue.frames(chain) for chain in range(len(catalogue.call_chains))]
    spellings = [_function_names(code.frames) for code in catalogue.code]
    spellings += [_function_names(c and c[: users_frame(c) + 1]) for c in chains]
    own, calls = np.split(_matching("function", wanted, spellings), [len(catalogue.code)])
    library = np.array([all(f.library for f in code.frames) for code in catalogue.code], bool)
    code = recording.samples.code
    called = ~own[code] & library[code] & calls[recording.samples.callers]

    def instruction_totals(old: InstructionTotals) -> InstructionTotals:
        return InstructionTotals.join([old.take(own[old.code]), sharing_sites(recording, called)])

    return _by_site(
        view, own[code] | called, instruction_totals, f"function {', '.join(_several(wanted))}"
    )


def by_thread(view: View, wanted: Any) -> View:
    tids = [{str(thread.tid)} for thread in view.recording.catalogue.threads]
    own, words = _matching("thread", wanted, tids), ", ".join(map(str, _several(wanted)))
    samples = own[view.recording.samples.thread]
    return _by_site(view, samples, lambda old: old.take(own[old.thread]), f"thread {words}")


def by_object(view: View, wanted: Any) -> View:
    recording = view.recording
    own = _matching("object", wanted, list(map(_object_names, recording.catalogue.objects)))
    accesses = own[recording.blocks.object[recording.access_blocks]]
    return _by_data(view, accesses, f"object {', '.join(_several(wanted))}")


def _address(value: Any) -> int:
    try:
        address = int(value, 16) if isinstance(value, str) else int(value)
    except (TypeError, ValueError):
        address = -1
    if not 0 <= address < 1 << 64:
        raise UsageError(f"{value!r} is not an address, such as 0x7f00c0de1040")
    return address


def _overlapping(recording: Recording, start: int, end: int) -> Column:
    accesses = recording.accesses
    lasts = accesses.address + (np.maximum(accesses.size, 1) - 1).astype(np.uint64)
    found: Column = (accesses.address <= np.uint64(end - 1)) & (lasts >= np.uint64(start))
    return found


def by_address(view: View, wanted: Any) -> View:
    bounds = list(map(_address, _several(wanted)))
    if len(bounds) not in (1, 2) or (len(bounds) == 2 and bounds[0] >= bounds[1]):
        raise UsageError("give one address, or a start and a higher end")
    accesses = _overlapping(view.recording, bounds[0], max(bounds[-1], bounds[0] + 1))
    return _by_data(view, accesses, f"address {' to '.join(map(hex, bounds))}")


def by_cache_line(view: View, wanted: Any) -> View:
    start = _address(wanted) // view.line_size * view.line_size
    accesses = _overlapping(view.recording, start, start + view.line_size)
    return _by_data(view, accesses, f"cache line {start:#x}")


def by_time(view: View, wanted: Any) -> View:
    try:
        first, last = wanted
        start, end = float(first or 0), np.inf if last in (None, "") else float(last)
    except (TypeError, ValueError):
        start = end = 0
    if not 0 <= start < end or isinstance(wanted, str):
        raise UsageError(f"a time is a start and a later end, in seconds, not {wanted!r}")
    times = view.recording.samples.time / 1e9
    until = f"{end:g} s" if end < np.inf else "the end"
    return _narrowed(view, (times >= start) & (times < end), f"{start:g} s to {until}")


def by_region(view: View, wanted: Any) -> View:
    recording = view.recording
    if not recording.region_intervals:
        raise UsageError("this run has no regions; mark them with hwcount_begin and hwcount_end")
    names = _matching("region", wanted, [{name} for name in recording.catalogue.run.regions])
    visits = recording.region_intervals.take(
        np.isin(recording.region_intervals.region, np.flatnonzero(names))
    )
    words = f"region {', '.join(_several(wanted))}"
    return _narrowed(view, samples_during(recording, visits), words)
