"""Source lines and instructions, each with its counts and the data that it touched."""

from bisect import bisect_right
from collections import Counter, defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field

import numpy as np

from hwcount._util.columns import Column, groups, number_rows
from hwcount.analysis.classify.line_accesses import routines_of
from hwcount.analysis.explore.instructions import instruction_counts
from hwcount.analysis.verdict.accesses import own_frame
from hwcount.analysis.views import View
from hwcount.data.recording import Catalogue, Recording
from hwcount.symbols.code.source_text import CONTEXT_LINES

MAX_FIELDS = 3
_ENOUGH_ACCESSES = 2000  # of one instruction, to find its commonest fields


@dataclass
class Annotated:
    """A line of source, or an instruction."""

    file: str | None
    line: int | None
    text: str | None  # None if it was not recorded
    offset: int | None = None  # of an instruction, in its module
    follows: bool = True  # nothing is left out between it and the one before
    counts: Counter[str] = field(default_factory=Counter)  # empty if it was never seen
    fields: list[str] = field(default_factory=list)  # the commonest, and "..." if there are more


@dataclass(frozen=True)
class AnnotatedFunction:
    name: str
    module: str | None
    counts: Counter[str]
    source: list[Annotated]
    instructions: list[Annotated]


@dataclass(frozen=True)
class Annotation:
    columns: list[str]  # the counts that the source knows
    functions: list[AnnotatedFunction]  # the most contended first
    function_count: int


def _data_name(recording: Recording, access: int) -> str:
    title, name = recording.object_of(access).title, recording.field(access)
    if recording.model and recording.model.miss_rows.lines[access]:
        return title  # of a line that was not shared, the model keeps no bytes by instruction
    return f"{title} {name}" if name and name[0] == "+" else name or title


def _fields(recording: Recording, rows: Column) -> list[str]:
    if recording.model and (shared := recording.model.miss_rows.lines[rows] == 0).any():
        rows = rows[shared]
    rows = rows[:: len(rows) // _ENOUGH_ACCESSES + 1]
    places, firsts = number_rows(recording.accesses.address[rows])
    commonest = firsts[np.argsort(-np.bincount(places), kind="stable")[: 4 * MAX_FIELDS]]
    return _shortened(_data_name(recording, row) for row in rows[commonest].tolist())


def _shortened(names: Iterable[str]) -> list[str]:
    distinct = sorted(dict.fromkeys(names), key="...".__eq__)
    return distinct[:MAX_FIELDS] + ["..."] * (len(distinct) > MAX_FIELDS)


def _source(catalogue: Catalogue, instructions: list[Annotated]) -> list[Annotated]:
    lines: dict[tuple[str, int], Annotated] = {}
    for one in instructions:
        if not one.file or not one.line:
            continue
        texts = catalogue.sources[one.file].lines if one.file in catalogue.sources else {}
        reach = CONTEXT_LINES * bool(one.counts)
        for number in range(one.line - reach, one.line + reach + 1):
            if number in texts or (number == one.line and (one.counts or one.fields)):
                lines.setdefault((one.file, number), Annotated(one.file, number, texts.get(number)))
        if own := lines.get((one.file, one.line)):
            own.counts.update(one.counts)
            own.fields = _shortened(own.fields + one.fields)
    for (file, number), own in lines.items():
        own.follows = (file, number - 1) in lines
    weights = Counter[str]()
    for (file, _), own in lines.items():
        weights[file] += own.counts.total()
    return [lines[place] for place in sorted(lines, key=lambda p: (-weights[p[0]], p))]


def _function(
    recording: Recording, numbers: list[int], counts: dict[str, Column], accesses: dict[int, Column]
) -> AnnotatedFunction:
    catalogue = recording.catalogue
    first = catalogue.code[numbers[0]]
    listed = catalogue.disassembly.get(first.function_id, [])
    ends, starts = {one.offset + one.size for one in listed}, [one.offset for one in listed]
    rows = {
        one.offset: Annotated(one.file, one.line, one.text, one.offset, one.offset in ends)
        for one in listed
    }
    used: dict[int, list[Column]] = defaultdict(list)
    for number in numbers:
        offset, (_, file, line, _) = catalogue.code[number].offset, own_frame(catalogue, number)
        # The compiled source's addresses lie inside the calls that report the accesses.
        if (index := bisect_right(starts, offset) - 1) >= 0 and offset < sum(listed[index][:2]):
            offset = starts[index]
        row = rows.setdefault(offset, Annotated(file, line, None, offset, follows=False))
        row.counts.update({name: int(c[number]) for name, c in counts.items() if c[number]})
        used[offset] += [accesses[number]] if number in accesses else []
    for offset, parts in used.items():
        rows[offset].fields = _fields(recording, np.concatenate(parts)) if parts else []
    instructions = [rows[offset] for offset in sorted(rows)]
    total = sum((one.counts for one in instructions), Counter[str]())
    source = _source(catalogue, instructions)
    return AnnotatedFunction(first.frames[-1].function, first.module, total, source, instructions)


def annotate(view: View, limit: int) -> Annotation:
    recording, counts = view.recording, instruction_counts(view.recording, view.classes)
    accesses = dict(groups(recording.accesses.code))
    sharing, busy = counts["false"] + counts["true"], np.sum(list(counts.values()), 0)
    seen = np.union1d(np.flatnonzero(busy), np.array(list(accesses), int))
    routines = routines_of(recording)
    members = [seen[rows] for _, rows in groups(routines[seen]) if busy[seen[rows]].any()]
    members.sort(key=lambda own: (-sharing[own].sum(), -busy[own].sum()))
    functions = [_function(recording, own.tolist(), counts, accesses) for own in members[:limit]]
    return Annotation(list(counts), functions, len(members))
