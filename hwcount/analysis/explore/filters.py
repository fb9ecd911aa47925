"""Choosing a part of a run by code, thread, data or time.

Each `by_*` function takes what the user gave, and returns the view of that part.
"""

import re
from collections.abc import Iterable, Sequence
from difflib import get_close_matches
from fnmatch import fnmatchcase
from functools import partial
from typing import Any

import numpy as np

from hwcount._util.columns import Column
from hwcount.analysis.classify.line_accesses import objects_of
from hwcount.analysis.evidence.base import Selection
from hwcount.analysis.explore.function_names import FunctionNames
from hwcount.analysis.explore.regions import moments_during, samples_during, slot_coverage
from hwcount.analysis.views import View
from hwcount.data.code import Frame, users_frame
from hwcount.data.objects import DataObject
from hwcount.errors import UsageError

_MAX_SUGGESTIONS = 8
_PARAMETERS = re.compile(r"\(.*|<.*>")


def _as_list(value: Any) -> list[Any]:
    if isinstance(value, Iterable) and not isinstance(value, str):
        return list(value)
    return [value]


def _describe(kind: str, wanted: Any) -> str:
    return f"{kind} {', '.join(map(str, _as_list(wanted)))}"


def _names_matching(kind: str, pattern: str, known: set[str]) -> set[str]:
    if pattern in known:
        return {pattern}
    if matches := {name for name in known if fnmatchcase(name, pattern)}:
        return matches
    message = f"no {kind} {pattern} was seen"
    suggestions = get_close_matches(pattern, known) or sorted(known, key=len)[:_MAX_SUGGESTIONS]
    if suggestions:
        message += f"; try {', '.join(suggestions)}"
    raise UsageError(message)


def _is_wanted(kind: str, wanted: Any, names_of_each: Sequence[set[str]]) -> Column:
    """Returns, for each thing, whether one of its names is wanted."""
    known: set[str] = set().union(*names_of_each)
    found: set[str] = set()
    for pattern in _as_list(wanted):
        found |= _names_matching(kind, str(pattern), known)
    return np.array([not found.isdisjoint(names) for names in names_of_each], bool)


def _function_names(frames: Sequence[Frame]) -> set[str]:
    """Returns each function's name in full, without its types, and without its namespaces too."""
    full = {frame.function for frame in frames}
    bare = {_PARAMETERS.sub("", name).rpartition(" ")[2] for name in full}
    return full | bare | {name.rpartition("::")[2] for name in bare}


def _caller_names(chain: Sequence[Frame]) -> set[str]:
    """Returns the names of a call chain's functions, as far out as the first of the user's."""
    return _function_names(chain[: users_frame(chain) + 1]) if chain else set()


def _object_names(found: DataObject) -> set[str]:
    names = {found.label, found.title, found.name, found.label.rpartition("/")[2]}
    if found.access_path:
        names.add(found.access_path.name)
    return {name for name in names if name}


def by_function(view: View, wanted: Any) -> View:
    """A function includes the code inlined into it, and the library code that it calls."""
    catalogue = view.recording.catalogue
    samples = view.recording.samples
    functions = FunctionNames(catalogue)
    names = [
        _function_names(code.frames) | {functions.of_compiled(code)} for code in catalogue.code
    ]
    names += [_caller_names(catalogue.frames(chain)) for chain in range(len(catalogue.call_chains))]
    instructions, chains = np.split(_is_wanted("function", wanted, names), [len(catalogue.code)])

    is_library = [all(frame.library for frame in code.frames) for code in catalogue.code]
    in_called_library = np.array(is_library, bool)[samples.code] & chains[samples.callers]
    chosen = instructions[samples.code] | in_called_library
    return view.part(Selection(chosen, instructions=instructions), _describe("function", wanted))


def by_thread(view: View, wanted: Any) -> View:
    tids = [thread.tid for thread in view.recording.catalogue.threads]
    threads = _is_wanted("thread", wanted, [{str(tid)} for tid in tids])
    samples, chosen = threads[view.recording.samples.thread], np.array(tids)[threads]
    selection = Selection(samples, threads=threads, moments=lambda _, own, __: np.isin(own, chosen))
    return view.part(selection, _describe("thread", wanted))


def _by_accesses(view: View, chosen: Column, description: str) -> View:
    """Keeps the samples that are charged to the chosen accesses."""
    accesses = view.recording.accesses
    samples = np.zeros(len(view.recording.samples), bool)
    samples[accesses.sample[chosen & accesses.charged]] = True
    return view.part(Selection(samples, accesses=chosen), description)


def by_object(view: View, wanted: Any) -> View:
    names = [_object_names(found) for found in view.recording.catalogue.objects]
    objects = _is_wanted("object", wanted, names)
    return _by_accesses(view, objects[objects_of(view.recording)], _describe("object", wanted))


def _parse_address(value: Any) -> int:
    try:
        address = int(value, 16) if isinstance(value, str) else int(value)
    except (TypeError, ValueError):
        address = -1
    if not 0 <= address < 1 << 64:
        raise UsageError(f"{value!r} is not an address, such as 0x7f00c0de1040")
    return address


def _by_range(view: View, start: int, end: int, description: str) -> View:
    accesses = view.recording.accesses
    last_bytes = accesses.address + (np.maximum(accesses.size, 1) - 1).astype(np.uint64)
    overlaps = (accesses.address <= np.uint64(end - 1)) & (last_bytes >= np.uint64(start))
    return _by_accesses(view, overlaps, description)


def by_address(view: View, wanted: Any) -> View:
    match [_parse_address(value) for value in _as_list(wanted)]:
        case [address]:
            return _by_range(view, address, address + 1, f"address {address:#x}")
        case [start, end] if start < end:
            return _by_range(view, start, end, f"address {start:#x} to {end:#x}")
    raise UsageError("give one address, or a start and a higher end")


def by_cache_line(view: View, wanted: Any) -> View:
    start = _parse_address(wanted) // view.line_size * view.line_size
    return _by_range(view, start, start + view.line_size, f"cache line {start:#x}")


def _parse_time_span(wanted: Any) -> tuple[float, float]:
    try:
        first, last = wanted
        start = float(first or 0)
        end = np.inf if last in (None, "") else float(last)
    except (TypeError, ValueError):
        start = end = 0
    if not 0 <= start < end or isinstance(wanted, str):
        raise UsageError(f"a time is a start and a later end, in seconds, not {wanted!r}")
    return start, end


def by_time(view: View, wanted: Any) -> View:
    start, end = _parse_time_span(wanted)

    def is_inside(times: Column) -> Column:
        return (times / 1e9 >= start) & (times / 1e9 < end)

    selection = Selection(
        is_inside(view.recording.samples.time), moments=lambda _, __, times: is_inside(times)
    )
    until = f"{end:g} s" if end < np.inf else "the end"
    return view.part(selection, f"{start:g} s to {until}")


def by_region(view: View, wanted: Any) -> View:
    recording = view.recording
    intervals = recording.region_intervals
    if not intervals:
        raise UsageError("this run has no regions; mark them with hwcount_begin and hwcount_end")
    run = recording.catalogue.run
    regions = np.flatnonzero(_is_wanted("region", wanted, [{name} for name in run.regions]))
    intervals = intervals.take(np.isin(intervals.region, regions))
    coverage = []
    if len(run.slots) > 1:
        for region in regions.tolist():
            visits = intervals.take(intervals.region == region)
            coverage.append(slot_coverage(recording, run.regions[region], visits))
    selection = Selection(
        samples_during(recording, intervals),
        regions=tuple(coverage),
        moments=partial(moments_during, intervals),
    )
    return view.part(selection, _describe("region", wanted))
