"""Totals by code, thread or data, after the memory objects of Oracle's Performance Analyzer."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np

from hwcount._util.columns import Column, number_rows
from hwcount.analysis.classify.line_accesses import objects_of
from hwcount.analysis.evidence.base import CountedRows
from hwcount.analysis.explore.function_names import FunctionNames
from hwcount.analysis.explore.instructions import costliest_first, private_misses
from hwcount.analysis.explore.stacks import caller_of
from hwcount.analysis.group_sums import distinct_by_group, first_rows, group_numbers
from hwcount.analysis.verdict.accesses import source_location
from hwcount.analysis.views import View
from hwcount.data.code import Frame
from hwcount.data.recording import Catalogue, Recording
from hwcount.defaults import CODE_KEYS, KEYS
from hwcount.errors import UsageError

_PAGE_BYTES = 4096
_OTHER_SPELLINGS = {"source_line": "line", "numa_node": "node", "ip": "instruction"}
_CODE_LABELS = {
    "function": ("function", "file"),
    "line": ("file", "line", "function"),
    "instruction": ("ip", "function", "file", "line"),
}
_Labels: TypeAlias = tuple[Any, ...]


@dataclass(frozen=True)
class Grouping:
    key: str
    columns: list[str]  # the labels, and then the counts
    label_count: int
    rows: list[dict[str, Any]]  # the costliest first
    row_count: int  # with any that a limit left out
    single_threaded: bool  # so its counts of sharing can only be 0


@dataclass(frozen=True)
class _Partition:
    """How one key divides some rows into groups."""

    label_names: tuple[str, ...]
    values: Column  # equal for the rows of one group
    labels_of_row: Callable[[int], _Labels]


def _by_labels(names: tuple[str, ...], labels: list[_Labels], index: Column) -> _Partition:
    """Groups the rows that have equal labels. `index` is each row's place in `labels`."""
    numbers: dict[_Labels, int] = {}
    label_numbers = [numbers.setdefault(label, len(numbers)) for label in labels]
    return _Partition(
        names, np.array(label_numbers, np.int32)[index], lambda row: labels[index[row]]
    )


def _by_code(
    catalogue: Catalogue, key: str, rows: CountedRows, functions: FunctionNames
) -> _Partition:
    names = _CODE_LABELS[key]
    if key == "instruction":  # its own name has its offset, which says more than its function's
        locations = [source_location(catalogue, number) for number in range(len(catalogue.code))]
    else:
        locations = functions.locations(catalogue)
    labels = []
    for code, location in zip(catalogue.code, locations, strict=True):
        facts = {"ip": hex(code.ip), **vars(location)}
        labels.append(tuple(facts[name] for name in names))
    return _by_labels(names, labels, rows.code)


def _own_functions(frames: list[Frame]) -> list[str]:
    return [frame.function for frame in frames if not frame.library] or [frames[0].function]


def _by_caller(catalogue: Catalogue, rows: CountedRows, functions: FunctionNames) -> _Partition:
    index, firsts = number_rows(rows.code, rows.callers)
    labels = []
    for code, chain in zip(rows.code[firsts].tolist(), rows.callers[firsts].tolist(), strict=True):
        caller = caller_of(catalogue, code, chain)
        call = (caller.function, caller.file, caller.line) if caller else (None, None, None)
        info = catalogue.code[code]
        function, *hosts = _own_functions(info.frames)
        function = functions.of(function, info.module, info.offset)
        labels.append((function, hosts[-1] if hosts else None, *call))
    return _by_labels(("function", "inlined_into", "caller", "file", "line"), labels, index)


def _by_thread(catalogue: Catalogue, rows: CountedRows) -> _Partition:
    labels = [(tid, pid, catalogue.thread_names.get(tid)) for pid, tid in catalogue.threads]
    return _by_labels(("tid", "pid", "name"), labels, rows.thread)


def _by_node(catalogue: Catalogue, rows: CountedRows) -> _Partition:
    nodes = [*catalogue.run.nodes, None]  # the last is for a CPU that is not known
    cpus = np.where((rows.cpu >= 0) & (rows.cpu < len(nodes)), rows.cpu, -1)
    return _by_labels(("node",), [(node,) for node in nodes], cpus)


def _by_object(recording: Recording, accesses: Column) -> _Partition:
    labels = [(found.title, found.storage) for found in recording.catalogue.objects]
    return _by_labels(("object", "storage"), labels, objects_of(recording, accesses))


def _by_field(recording: Recording, accesses: Column) -> _Partition:
    # Naming a field is slow, so it is done once for all the accesses that must have the same one.
    index, firsts = number_rows(
        recording.access_blocks[accesses],
        recording.accesses.address[accesses],
        recording.access_paths[accesses],
        recording.accesses.size[accesses],
    )
    labels = [(recording.field(row), recording.object_of(row).title) for row in accesses[firsts]]
    return _by_labels(("field", "object"), labels, index)


def _by_address(recording: Recording, key: str, accesses: Column, size: int) -> _Partition:
    """Groups accesses by their address, rounded down to a multiple of `size`."""
    starts = recording.accesses.address[accesses] // np.uint64(size) * np.uint64(size)
    places = group_numbers(recording.blocks.memory[recording.access_blocks[accesses]], starts)
    objects = objects_of(recording, accesses)
    one_per_object = first_rows(places, objects)
    bounds = np.searchsorted(places[one_per_object], np.arange(len(one_per_object) + 1))

    def object_titles(row: int) -> str:
        place = places[row]
        numbers = objects[one_per_object[bounds[place] : bounds[place + 1]]]
        titles = (recording.catalogue.objects[number].title for number in numbers)
        return ", ".join(dict.fromkeys(titles))

    def labels(row: int) -> _Labels:
        if key == "address":
            return hex(starts[row]), recording.field(accesses[row]), object_titles(row)
        return hex(starts[row]), object_titles(row)

    names = (key, "field", "object") if key == "address" else (key, "object")
    return _Partition(names, places, labels)


def _rows_to_total(view: View, key: str) -> CountedRows:
    if key in CODE_KEYS:
        return view.evidence.counted_code(view.classes)
    rows = view.evidence.counted_samples(view.classes)
    return rows if key in ("node", "caller") else rows.take(rows.access >= 0)


def _partition(view: View, key: str, rows: CountedRows, functions: FunctionNames) -> _Partition:
    recording = view.recording
    match key:
        case "function" | "line" | "instruction":
            return _by_code(recording.catalogue, key, rows, functions)
        case "caller":
            return _by_caller(recording.catalogue, rows, functions)
        case "thread":
            return _by_thread(recording.catalogue, rows)
        case "node":
            return _by_node(recording.catalogue, rows)
        case "object":
            return _by_object(recording, rows.access)
        case "field":
            return _by_field(recording, rows.access)
    sizes = {"address": 1, "cache_line": view.line_size, "page": _PAGE_BYTES}
    return _by_address(recording, key, rows.access, sizes[key])


def key_named(spelling: str) -> str:
    """Returns the one of KEYS that the user means."""
    key = str(spelling).lower().replace("-", "_").replace(" ", "_")
    key = _OTHER_SPELLINGS.get(key, key)
    if key not in KEYS:
        raise UsageError(f"cannot group by {spelling!r}; the keys are {', '.join(KEYS)}")
    return key


def group(
    view: View, spelling: str, limit: int | None = None, functions: FunctionNames | None = None
) -> Grouping:
    """Returns the totals by a key, for the `limit` costliest groups.

    Groupings that are to be added up must be given the same `functions`.
    """
    key = key_named(spelling)
    rows = _rows_to_total(view, key)
    partition = _partition(view, key, rows, functions or FunctionNames(view.recording.catalogue))
    groups, firsts = number_rows(partition.values)
    totals = {
        name: np.bincount(groups, column, len(firsts)).astype(np.int64)
        for name, column in rows.counts.items()
    }
    order = costliest_first(totals)
    if "cold" in totals:
        totals = {"misses": private_misses(totals) + totals["false"] + totals["true"], **totals}
    if key != "thread":
        totals["threads"] = distinct_by_group(groups, rows.thread)

    shown = order[:limit]
    columns = [*partition.label_names, *totals]
    labels = [partition.labels_of_row(row) for row in firsts[shown].tolist()]
    counts = np.column_stack([column[shown] for column in totals.values()]).tolist()
    table = [
        dict(zip(columns, (*own_labels, *own_counts), strict=True))
        for own_labels, own_counts in zip(labels, counts, strict=True)
    ]
    single_threaded = view.whole.evidence.single_threaded
    return Grouping(key, columns, len(partition.label_names), table, len(order), single_threaded)
