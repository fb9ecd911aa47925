"""The wording that the terminal report and the page have in common."""

import shlex
import textwrap
from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import PurePath
from typing import NamedTuple

from hwcount.analysis.results import (
    Access,
    Finding,
    LineMap,
    Location,
    SharedObject,
    Speedup,
    Summary,
)
from hwcount.data.code import SourceFile

TITLES = {"false": "False sharing", "true": "True sharing", "mixed": "False and true sharing"}
CALLS_COUNT = "A count stands at the call that reports the access after it."
_MAX_NAME = 90
_MANY_FIELDS = 32
_MAX_QUOTES = 4


class Sentence(NamedTuple):
    tone: str  # "false", "true", "clean" or "inconclusive"
    lead: str
    rest: str


class AccessRow(NamedTuple):
    first: Access
    counts: tuple[int, ...]
    op: str
    data: str
    threads: str


class AccessTable(NamedTuple):
    count_titles: list[str]
    rows: list[AccessRow]
    remark: str | None


class Quote(NamedTuple):
    file: str
    lines: dict[int, str]
    marked: set[int]


def plural(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"


def percent(share: float) -> str:
    return f"{share:.0%}" if share >= 0.095 else f"{share:.1%}"


def whole_of(summary: Summary) -> str:
    """What a share is a part of."""
    the = "the chosen" if summary.filters else "the"
    if misses := summary.misses:
        return f"{the} {'sharing ' * (misses.cold is None)}misses and invalidations"
    if summary.share_of == "cpu_time":
        return f"{the} CPU time"
    return f"{the} samples" if summary.memory.loads is None else f"{the} sampled cost"


def short(name: str) -> str:
    return name if len(name) <= _MAX_NAME else f"{name[:_MAX_NAME]}..."


def where(place: Access | Location) -> str:
    function = short(place.function)
    if place.file:
        return f"{function} at {PurePath(place.file).name}" + f":{place.line}" * bool(place.line)
    if isinstance(place, Access) and place.callers:
        return f"{function} from {short(place.callers[-1].function)}"
    return function


def count_title(count: str) -> str:
    return count.replace("_invalidations", " inv.")


def verdict_sentences(summary: Summary) -> list[Sentence]:
    if summary.verdict == "inconclusive":
        return [Sentence("inconclusive", "Inconclusive.", summary.notes[0])]
    if summary.verdict == "clean":
        return [Sentence("clean", "Clean:", "no contended cache line was found.")]
    sentences = []
    for kind in ("false", "true"):
        if findings := [f for f in summary.findings if (f.kind == "true") == (kind == "true")]:
            share = percent(min(sum(finding.share for finding in findings), 1))
            rest = f"{share} of {whole_of(summary)}, on {plural(len(findings), 'object')}."
            sentences.append(Sentence(kind, f"{TITLES[kind]}:", rest))
    return sentences


def further_notes(summary: Summary) -> list[str]:
    """Those that the verdict does not already give."""
    return summary.notes[summary.verdict == "inconclusive" :]


def run_facts(summary: Summary) -> list[str]:
    facts = [
        f"{summary.source} source",
        f"{summary.total:,} {summary.unit} of {plural(summary.threads, 'thread')}"
        f" in {summary.seconds:.2f} s",
    ]
    facts += [f"coverage {summary.coverage:.0%}"] if summary.coverage is not None else []
    if misses := summary.misses:
        kinds = {
            name: getattr(misses, name)
            for name in ("cold", "false", "true", "capacity", "conflict")
        }
        facts += [f"{count:,} {name}" for name, count in kinds.items() if count is not None]
        facts.append(f"{misses.false_invalidations + misses.true_invalidations:,} invalidations")
        if misses.accesses:
            rate = f"contention rate {misses.contention_rate:.2g}"
            facts.append(f"{misses.accesses:,} accesses, {rate}")
    memory = summary.memory
    if memory.loads is not None:
        facts.append(f"{memory.loads:,} loads, {memory.stores:,} stores")
    if memory.hitm_local is not None:
        facts.append(f"HITM {memory.hitm_local:,} local and {memory.hitm_remote:,} remote")
    if memory.peer_local is not None:
        facts.append(f"from peers {memory.peer_local:,} local and {memory.peer_remote:,} remote")
    facts += [f"exit status {summary.status}"] if summary.status else []
    return facts


def subject(summary: Summary) -> str:
    only = f", only {' and '.join(summary.filters)}" * bool(summary.filters)
    return f"{short(shlex.join(summary.command))}{only}"


def object_description(found: SharedObject) -> str:
    if found.allocation:
        known = f"{found.name} ({short(found.type)}), " if found.type else ""
        return f"{known}heap memory allocated by {where(found.allocation[0])}"
    if found.storage == "global" or found.type:
        return f"{found.name} ({found.storage}{f', {short(found.type)}' if found.type else ''})"
    unnamed = {"heap": "the heap", "mapping": "anonymous memory"}
    return found.name or unnamed.get(found.storage, "memory of unknown kind")


def line_title(line_map: LineMap, line_count: int) -> str:
    title = f"Cache line {line_map.address:#x}" if line_map.address else "The repeating pattern"
    of = f", {'the busiest of' if line_map.address else 'seen on'} {line_count:,} lines"
    return title + of * (line_count > 1)


def worth(speedup: Speedup) -> str:
    return (
        f"without this false sharing the whole run would be {speedup.estimate:.2f}x as fast in CPU "
        f"time ({speedup.low:.2f}x to {speedup.high:.2f}x)."
    )


@dataclass
class _Tally:
    first: Access
    count: int = 0
    transfers: int = 0
    tids: set[int] = field(default_factory=set)
    fields: dict[str, None] = field(default_factory=dict)
    ops: set[str] = field(default_factory=set)


def _tallies(accesses: list[Access]) -> list[_Tally]:
    """One for each field and line; with very many fields, one for each thread and line."""
    many = len({access.address for access in accesses}) > _MANY_FIELDS
    rows: dict[tuple[object, ...], _Tally] = {}
    names = Counter(name for name, _ in {(access.field, access.address) for access in accesses})
    for access in accesses:
        name = access.field or f"{access.address:#x}"
        if name.startswith("+"):
            block = access.address - int(name, 16)
            name = f"{block:#x}{name}"
        elif access.field and names[name] > 1 and not many:
            name = f"{name} at {access.address:#x}"
        row = rows.setdefault(
            (access.kind, where(access), access.tids[0] if many else name), _Tally(access)
        )
        row.count += access.count
        row.transfers += sum(
            filter(None, (access.hitm_local, access.hitm_remote, access.peer, access.invalidations))
        )
        row.tids.update(access.tids)
        row.fields[name] = None
        row.ops.add(access.op)
    return sorted(rows.values(), key=lambda row: -row.count - row.transfers)


def _access_row(tally: _Tally, count_columns: int) -> AccessRow:
    tids, others = sorted(tally.tids), len(tally.fields) - 1
    return AccessRow(
        first=tally.first,
        counts=(tally.count, tally.transfers)[:count_columns],
        op=min(tally.ops) if len(tally.ops) == 1 else "update",
        data=next(iter(tally.fields)) + f" and {others:,} more" * (others > 0),
        threads=", ".join(map(str, tids)) if len(tids) < 3 else f"{len(tids)} threads",
    )


def access_table(finding: Finding, unit: str, most_rows: int) -> AccessTable:
    tallies, first = _tallies(finding.accesses + finding.neighbours), finding.accesses[0]
    transfers = {"HITM": first.hitm_local, "peer": first.peer, "invalidations": first.invalidations}
    known = [title for title, count in transfers.items() if count is not None]
    titles = [unit, " or ".join(known)] if known else [unit]
    partial = len(tallies) > most_rows or finding.access_count > len(finding.accesses)
    return AccessTable(
        titles,
        [_access_row(tally, len(titles)) for tally in tallies[:most_rows]],
        f"These are the busiest of {finding.access_count:,} distinct accesses."
        if partial
        else None,
    )


def file_title(file: str, sources: Mapping[str, SourceFile]) -> str:
    changed = file in sources and sources[file].newer_than_binary
    return file + " (changed since the program was built)" * changed


def quotes(finding: Finding, sources: Mapping[str, SourceFile]) -> Iterator[Quote]:
    places: list[Access | Location] = [*finding.object.allocation[:1], *finding.accesses]
    spots = dict.fromkeys((p.file, p.line) for p in (*places, *finding.neighbours))
    marked = [(file, line) for file, line in spots if file and file in sources and line][
        :_MAX_QUOTES
    ]
    for file in dict.fromkeys(file for file, _ in marked):
        source, lines = sources[file], {line for other, line in marked if other == file}
        shown = sorted({n for line in lines for n in (line - 1, line)} & source.lines.keys())
        texts = textwrap.dedent("\n".join(source.lines[n].expandtabs(4) for n in shown)).split("\n")
        yield Quote(file, dict(zip(shown, texts, strict=False)), lines)
