"""Source lines and instructions, each with its counts and the data that it touched."""

from bisect import bisect_right
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

import numpy as np

from hwcount._util.columns import Column, groups, number_rows
from hwcount.analysis.classify.line_accesses import function_ids
from hwcount.analysis.explore.function_names import FunctionNames
from hwcount.analysis.explore.instructions import private_misses
from hwcount.analysis.group_sums import evenly_thinned, largest_first
from hwcount.analysis.results import SHARING_COUNTS
from hwcount.analysis.verdict.accesses import source_location
from hwcount.analysis.views import View
from hwcount.data.code import Disassembled
from hwcount.data.recording import Catalogue, Recording
from hwcount.symbols.code.source_text import CONTEXT_LINES

_MAX_FIELDS = 3
_MORE_FIELDS = "..."
# To find an instruction's commonest fields, it is enough to look at so many of its accesses and to
# name so many of their addresses.
_MAX_EXAMINED_ACCESSES = 2000
_MAX_NAMED_ADDRESSES = 4 * _MAX_FIELDS


@dataclass
class AnnotatedRow:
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
    source: list[AnnotatedRow]
    instructions: list[AnnotatedRow]
    inlined: list[str]  # the functions that have some of its counts in the totals by function
    copies: int  # how many compiled functions that were seen have its name


@dataclass(frozen=True)
class Annotation:
    columns: list[str]  # the counts that the source knows, and that the run can have
    functions: list[AnnotatedFunction]  # the costliest first
    function_count: int  # with any that the limit left out
    counts_at_calls: bool  # a count is at the call that reports an access, and not at the access


def instruction_start(disassembly: Sequence[Disassembled], offset: int) -> int | None:
    """Returns where the instruction that holds this offset starts, if it was disassembled.

    The two differ for a source that reports by calls, whose addresses lie inside those calls.
    """
    index = bisect_right(disassembly, offset, key=lambda instruction: instruction.offset) - 1
    if index >= 0 and offset < disassembly[index].offset + disassembly[index].size:
        return disassembly[index].offset
    return None


def _first_few(names: Iterable[str]) -> list[str]:
    """Returns the first few distinct names, and then "..." if there are more."""
    distinct = sorted(dict.fromkeys(names), key=lambda name: name == _MORE_FIELDS)
    if len(distinct) > _MAX_FIELDS:
        return [*distinct[:_MAX_FIELDS], _MORE_FIELDS]
    return distinct


def _field_or_object(recording: Recording, access: int) -> str:
    title = recording.object_of(access).title
    name = recording.field(access)
    if name and name.startswith("+"):
        return f"{title} {name}"
    return name or title


def _commonest_addresses(recording: Recording, rows: Column) -> list[int]:
    """Returns one of these accesses for each of their commonest addresses."""
    rows = evenly_thinned(rows, _MAX_EXAMINED_ACCESSES)
    addresses, firsts = number_rows(recording.accesses.address[rows])
    commonest = largest_first(np.bincount(addresses))[:_MAX_NAMED_ADDRESSES]
    examples: list[int] = rows[firsts[commonest]].tolist()
    return examples


def _data_names(view: View, rows: Column) -> list[str]:
    """Returns the commonest fields of these accesses, or objects if their bytes are not known."""
    recording = view.recording
    with_bytes = rows[view.evidence.has_byte_address(rows)]
    if len(with_bytes):
        examples = _commonest_addresses(recording, with_bytes)
        return _first_few(_field_or_object(recording, access) for access in examples)
    examples = _commonest_addresses(recording, rows)
    return _first_few(recording.object_of(access).title for access in examples)


def _annotate_source(catalogue: Catalogue, instructions: list[AnnotatedRow]) -> list[AnnotatedRow]:
    """Returns the lines of these instructions with some context, the busiest file first."""
    rows: dict[tuple[str, int], AnnotatedRow] = {}
    for instruction in instructions:
        file, line = instruction.file, instruction.line
        if not file or not line:
            continue
        texts = catalogue.sources[file].lines if file in catalogue.sources else {}
        context = CONTEXT_LINES if instruction.counts else 0
        numbers = [
            number for number in range(line - context, line + context + 1) if number in texts
        ]
        if instruction.counts or instruction.fields:  # it is shown even without its text
            numbers.append(line)
        for number in numbers:
            rows.setdefault((file, number), AnnotatedRow(file, number, texts.get(number)))
        if row := rows.get((file, line)):
            row.counts.update(instruction.counts)
            row.fields = _first_few(row.fields + instruction.fields)

    file_totals: Counter[str] = Counter()
    for (file, number), row in rows.items():
        row.follows = (file, number - 1) in rows
        file_totals[file] += row.counts.total()
    places = sorted(rows, key=lambda place: (-file_totals[place[0]], place))
    return [rows[place] for place in places]


def _annotate_instructions(
    view: View, numbers: list[int], counts: dict[str, Column], accesses_of: dict[int, Column]
) -> list[AnnotatedRow]:
    """Returns one function's disassembly, given those of its instructions that were seen."""
    catalogue = view.recording.catalogue
    disassembly = catalogue.disassembly.get(catalogue.code[numbers[0]].function_id, [])
    ends = {one.offset + one.size for one in disassembly}
    rows = {
        one.offset: AnnotatedRow(one.file, one.line, one.text, one.offset, one.offset in ends)
        for one in disassembly
    }
    accesses_at: dict[int, list[Column]] = defaultdict(list)
    for number in numbers:
        offset = catalogue.code[number].offset
        if (start := instruction_start(disassembly, offset)) is not None:
            offset = start
        if offset not in rows:
            place = source_location(catalogue, number)
            rows[offset] = AnnotatedRow(place.file, place.line, None, offset, follows=False)
        for name, column in counts.items():
            if column[number]:
                rows[offset].counts[name] += int(column[number])
        if number in accesses_of:
            accesses_at[offset].append(accesses_of[number])
    for offset, parts in accesses_at.items():
        rows[offset].fields = _data_names(view, np.concatenate(parts))
    return [rows[offset] for offset in sorted(rows)]


def _seen_functions(
    recording: Recording, counts: dict[str, Column], with_accesses: Iterable[int]
) -> list[Column]:
    """Returns the seen instructions of each function with a count, the costliest first."""
    sharing = counts["false"] + counts["true"]
    misses = private_misses(counts)
    activity = np.sum(list(counts.values()), axis=0)
    seen = np.union1d(np.flatnonzero(activity), np.array(list(with_accesses), int))
    functions = [seen[rows] for _, rows in groups(function_ids(recording)[seen])]
    active = [numbers for numbers in functions if activity[numbers].any()]
    ranking = (sharing, misses, activity)
    return sorted(active, key=lambda numbers: [-column[numbers].sum() for column in ranking])


def _inlined_functions(
    catalogue: Catalogue, numbers: Column, counts: dict[str, Column]
) -> list[str]:
    names = [
        source_location(catalogue, number).function
        for number in numbers.tolist()
        if any(column[number] for column in counts.values())
    ]
    hosts = {catalogue.code[number].frames[-1].function for number in numbers.tolist()}
    return [name for name in dict.fromkeys(names) if name not in hosts]


def annotate(view: View, limit: int) -> Annotation:
    """Returns the `limit` costliest functions, annotated."""
    catalogue = view.recording.catalogue
    counts = view.evidence.counts_by_instruction(view.classes)
    accesses_of = dict(groups(view.recording.accesses.code))
    seen = _seen_functions(view.recording, counts, accesses_of)
    function_names = FunctionNames(catalogue)
    names = [function_names.of_compiled(catalogue.code[numbers[0]]) for numbers in seen]
    copies = Counter(names)
    functions = []
    for name, numbers in zip(names, seen[:limit], strict=False):
        instructions = _annotate_instructions(view, numbers.tolist(), counts, accesses_of)
        functions.append(
            AnnotatedFunction(
                name=name,
                module=catalogue.code[numbers[0]].module,
                counts=sum((row.counts for row in instructions), Counter[str]()),
                source=_annotate_source(catalogue, instructions),
                instructions=instructions,
                inlined=_inlined_functions(catalogue, numbers, counts),
                copies=copies[name],
            )
        )
    counts_at_calls = catalogue.run.capabilities.reports_by_calls
    if view.whole.evidence.single_threaded:
        columns = [name for name in counts if name not in SHARING_COUNTS]
        return Annotation(columns, functions, len(seen), counts_at_calls)
    return Annotation(list(counts), functions, len(seen), counts_at_calls)
