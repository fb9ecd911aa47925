"""Totals by code, thread or data, after the memory objects of Oracle's Performance Analyzer."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np

from hwcount._util.columns import Column, number_rows
from hwcount.analysis.classify.exact import known_counts, sharing_counts
from hwcount.analysis.classify.hardware import from_other_cores
from hwcount.analysis.classify.rules import FALSE, TRUE
from hwcount.analysis.verdict.accesses import own_frame
from hwcount.analysis.views import View
from hwcount.data.recording import Recording
from hwcount.defaults import CODE_KEYS, KEYS
from hwcount.errors import UsageError

PAGE_SIZE = 4096
Row: TypeAlias = dict[str, Any]
_OTHER_SPELLINGS = {"source_line": "line", "numa_node": "node", "ip": "instruction"}


@dataclass(frozen=True)
class Grouping:
    key: str
    columns: list[str]  # labels, then counts
    label_count: int
    rows: list[Row]  # the most contended first
    row_count: int  # with any that a limit left out


@dataclass(frozen=True)
class _Items:
    """Samples, or the exact source's totals for instructions."""

    thread: Column
    code: Column
    counts: dict[str, Column]
    cpu: Column
    access: Column  # -1 for none


@dataclass(frozen=True)
class _Key:
    names: tuple[str, ...]
    columns: tuple[Column, ...]  # equal for the items of one group
    values: Callable[[int], tuple[Any, ...]]  # given one of its items


def _items(view: View, key: str) -> _Items:
    recording, model = view.recording, view.recording.model
    samples, accesses = recording.samples, recording.accesses
    if model and key in CODE_KEYS:
        counts = {name: getattr(model.instruction_totals, name) for name in known_counts(recording)}
        none = np.full(len(model.instruction_totals), -1)
        return _Items(
            model.instruction_totals.thread, model.instruction_totals.code, counts, none, none
        )
    access = np.full(len(samples), -1)
    access[accesses.sample[accesses.charged]] = np.flatnonzero(accesses.charged)
    if model:
        counts, kept = sharing_counts(model.miss_rows), model.miss_rows.lines == 0
    else:
        classes = np.append(view.classes.of_access, 0)[access]
        counts = {"samples": np.ones(len(samples), bool)}
        counts |= {"false": classes == FALSE, "true": classes == TRUE}
        capabilities = recording.catalogue.run.capabilities
        for name in (name for name in ("hitm", "peer") if getattr(capabilities, name)):
            counts[name] = from_other_cores(recording, np.arange(len(samples)))
        kept = (access >= 0) | (key in (*CODE_KEYS, "node"))
    counts = {name: column[kept] for name, column in counts.items()}
    return _Items(samples.thread[kept], samples.code[kept], counts, samples.cpu[kept], access[kept])


def _labelled(names: tuple[str, ...], labels: list[tuple[Any, ...]], index: Column) -> _Key:
    """Things with equal labels are one group."""
    numbers: dict[tuple[Any, ...], int] = {}
    column = np.array([numbers.setdefault(label, len(numbers)) for label in labels], np.int32)
    return _Key(names, (column[index],), lambda item: labels[index[item]])


def _code_key(recording: Recording, key: str, items: _Items) -> _Key:
    catalogue = recording.catalogue
    frames = [own_frame(catalogue, number) for number in range(len(catalogue.code))]
    if key == "function":
        return _labelled(("function", "file"), [frame[:2] for frame in frames], items.code)
    if key == "line":
        labels = [(frame.file, frame.line, frame.function) for frame in frames]
        return _labelled(("file", "line", "function"), labels, items.code)
    places = [(hex(code.ip), *f[:3]) for code, f in zip(catalogue.code, frames, strict=True)]
    return _labelled(("ip", "function", "file", "line"), places, items.code)


def _data_key(view: View, key: str, items: _Items) -> _Key:
    recording, access = view.recording, items.access
    blocks, addresses = recording.access_blocks[access], recording.accesses.address[access]
    objects, known = recording.blocks.object[blocks], recording.catalogue.objects
    if key == "object":
        return _labelled(("object", "storage"), [(o.title, o.storage) for o in known], objects)
    if key == "field":
        paths, sizes = recording.access_paths[access], recording.accesses.size[access]
        index, firsts = number_rows(blocks, addresses, paths, sizes)
        labels = [(recording.field(r), recording.object_of(r).title) for r in access[firsts]]
        return _labelled(("field", "object"), labels, index)
    size = np.uint64({"address": 1, "cache_line": view.line_size, "page": PAGE_SIZE}[key])
    starts = addresses // size * size
    places, _ = number_rows(recording.blocks.memory[blocks], starts)
    residents = number_rows(places, objects)[1]
    bounds = np.searchsorted(places[residents], np.arange(len(residents) + 1))

    def values(item: int) -> tuple[Any, ...]:
        there = residents[bounds[places[item]] : bounds[places[item] + 1]]
        titles = ", ".join(dict.fromkeys(known[number].title for number in objects[there]))
        field = [recording.field(access[item])] if key == "address" else []
        return (hex(starts[item]), *field, titles)

    return _Key((key, *["field"] * (key == "address"), "object"), (places,), values)


def _key(view: View, key: str, items: _Items) -> _Key:
    catalogue = view.recording.catalogue
    if key == "thread":
        return _labelled(("tid", "pid"), [(t.tid, t.pid) for t in catalogue.threads], items.thread)
    if key == "node":
        nodes = [*catalogue.run.nodes, None]
        cpus = np.where((items.cpu >= 0) & (items.cpu < len(nodes)), items.cpu, -1)
        return _labelled(("node",), [(node,) for node in nodes], cpus)
    return (
        _code_key(view.recording, key, items) if key in CODE_KEYS else _data_key(view, key, items)
    )


def key_named(spelling: str) -> str:
    key = str(spelling).lower().replace("-", "_").replace(" ", "_")
    if (key := _OTHER_SPELLINGS.get(key, key)) not in KEYS:
        raise UsageError(f"cannot group by {spelling!r}; the keys are {', '.join(KEYS)}")
    return key


def group(view: View, spelling: str, limit: int | None = None) -> Grouping:
    name = key_named(spelling)
    items = _items(view, name)
    key = _key(view, name, items)
    groups, firsts = number_rows(*key.columns)
    totals = {
        count: np.bincount(groups, column, len(firsts)).astype(np.int64)
        for count, column in items.counts.items()
    }
    busy = np.sum(list(totals.values()), 0)
    order = np.lexsort((-busy, -totals["false"] - totals["true"]))[: np.count_nonzero(busy)]
    if name != "thread":
        totals["threads"] = np.bincount(groups[number_rows(groups, items.thread)[1]])
    columns, shown = [*key.names, *totals], order[:limit]
    counts = zip(*(column[shown].tolist() for column in totals.values()), strict=True)
    rows = [
        dict(zip(columns, (*key.values(first), *own), strict=True))
        for first, own in zip(firsts[shown].tolist(), counts, strict=True)
    ]
    return Grouping(name, columns, len(key.names), rows, len(order))
