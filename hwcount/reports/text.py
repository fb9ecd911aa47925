"""The terminal report."""

import shlex
import textwrap
from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import PurePath

from rich.console import Group, RenderableType
from rich.padding import Padding
from rich.table import Table
from rich.text import Text

from hwcount.analysis.results import (
    Access,
    Finding,
    LineMap,
    Location,
    SharedObject,
    Speedup,
    Summary,
)
from hwcount.plain_text import harmless
from hwcount.symbols.names import SourceFile

MOST_FINDINGS = 10
_MOST_ROWS = 8
_MOST_QUOTES = 4
_BYTES_ACROSS = 64
_LONGEST_NAME = 90
_COLOURS = {"false": "red", "mixed": "red", "true": "yellow"}
_TITLES = {"false": "False sharing", "true": "True sharing", "mixed": "False and true sharing"}
_THREAD_COLOURS = ("cyan", "magenta", "green", "blue")


def plain(text: str, style: str = "") -> Text:
    """With no markup."""
    return Text(harmless(text), style)


def _plural(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"


def _percent(share: float) -> str:
    return f"{share:.0%}" if share >= 0.095 else f"{share:.1%}"


def whole_of(summary: Summary) -> str:
    """What a share is a part of."""
    the = "the chosen" if summary.filters else "the"
    if misses := summary.misses:
        return f"{the} {'sharing ' * (misses.cold is None)}misses and invalidations"
    return f"{the} samples" if summary.memory.loads is None else f"{the} sampled cost"


def _short(name: str) -> str:
    return name if len(name) <= _LONGEST_NAME else f"{name[:_LONGEST_NAME]}..."


def _where(place: Access | Location) -> str:
    function = _short(place.function)
    if place.file:
        return f"{function} at {PurePath(place.file).name}" + f":{place.line}" * bool(place.line)
    if isinstance(place, Access) and place.callers:
        return f"{function} from {_short(place.callers[-1].function)}"
    return function


def _verdict(summary: Summary) -> Text:
    if summary.verdict == "inconclusive":
        return Text.assemble(("Inconclusive. ", "bold yellow"), plain(summary.notes[0]))
    if summary.verdict == "clean":
        return Text.assemble(("Clean: ", "bold green"), "no contended cache line was found.")
    sentences = []
    for kind in ("false", "true"):
        if findings := [f for f in summary.findings if (f.kind == "true") == (kind == "true")]:
            share = _percent(min(sum(finding.share for finding in findings), 1))
            rest = f"{share} of {whole_of(summary)}, on {_plural(len(findings), 'object')}."
            sentences.append(Text.assemble((f"{_TITLES[kind]}: ", f"bold {_COLOURS[kind]}"), rest))
    return Text(" ").join(sentences)


def _run(summary: Summary) -> Text:
    facts = [
        f"{summary.source} source",
        f"{summary.total:,} {summary.unit} of {_plural(summary.threads, 'thread')}"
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
    only = f", only {' and '.join(summary.filters)}" * bool(summary.filters)
    return plain(f"{_short(shlex.join(summary.command))}{only}: {', '.join(facts)}", "dim")


def _object(found: SharedObject) -> str:
    if found.allocation:
        known = f"{found.name} ({_short(found.type)}), " if found.type else ""
        return f"{known}heap memory allocated by {_where(found.allocation[0])}"
    if found.storage == "global" or found.type:
        return f"{found.name} ({found.storage}{f', {_short(found.type)}' if found.type else ''})"
    unnamed = {"heap": "the heap", "mapping": "anonymous memory"}
    return found.name or unnamed.get(found.storage, "memory of unknown kind")


def _drawing(line_map: LineMap, line_count: int) -> Iterator[Text]:
    title = f"Cache line {line_map.address:#x}" if line_map.address else "The repeating pattern"
    of = f", {'the busiest of' if line_map.address else 'seen on'} {line_count:,} lines"
    yield Text(f"{title}{of * (line_count > 1)} (W written, r only read)")
    uses = line_map.threads[:_MOST_ROWS]
    width = max(len(str(use.tid)) for use in uses) + len("tid  ")
    for start in range(0, len(uses[0].bytes), _BYTES_ACROSS):
        end = min(start + _BYTES_ACROSS, len(uses[0].bytes))
        yield Text(
            f"{'byte':{width}}{''.join(f'{n:<8}' for n in range(start, end, 8))}".rstrip(), "dim"
        )
        for number, use in enumerate(uses):
            row = Text(f"{f'tid {use.tid}':{width}}{use.bytes[start:end]}")
            row.highlight_regex(r"[Wr]+", _THREAD_COLOURS[number % len(_THREAD_COLOURS)])
            yield row
    if hidden := len(line_map.threads) - len(uses):
        yield Text(f"and {_plural(hidden, 'more thread')}", "dim")


@dataclass
class _Row:
    count: int = 0
    transfers: int = 0
    tids: set[int] = field(default_factory=set)
    fields: dict[str, None] = field(default_factory=dict)
    ops: set[str] = field(default_factory=set)


def _access_table(finding: Finding, unit: str) -> Iterator[RenderableType]:
    """One row for each field and line; with very many fields, one for each thread and line."""
    accesses = finding.accesses + finding.neighbours
    many = len({access.address for access in accesses}) > 4 * _MOST_ROWS
    rows: dict[tuple[object, ...], _Row] = {}
    names = Counter(name for name, _ in {(access.field, access.address) for access in accesses})
    for access in accesses:
        name = access.field or f"{access.address:#x}"
        if name.startswith("+"):
            block = access.address - int(name, 16)
            name = f"{block:#x}{name}"
        elif access.field and names[name] > 1 and not many:
            name = f"{name} at {access.address:#x}"
        row = rows.setdefault(
            (access.kind, _where(access), access.tids[0] if many else name), _Row()
        )
        row.count += access.count
        row.transfers += sum(
            filter(None, (access.hitm_local, access.hitm_remote, access.peer, access.invalidations))
        )
        row.tids.update(access.tids)
        row.fields[name] = None
        row.ops.add(access.op)
    table = Table(box=None, pad_edge=False, header_style="dim")
    transfers = ["HITM"] * (accesses[0].hitm_local is not None) + ["peer"] * (
        accesses[0].peer is not None
    )
    transfers += ["invalidations"] * (accesses[0].invalidations is not None)
    for title in (unit, *transfers):
        table.add_column(title, justify="right")
    for title in ("kind", "access", "data", "threads", "code"):
        table.add_column(title, overflow="fold")
    for key, row in sorted(rows.items(), key=lambda item: -item[1].count - item[1].transfers)[
        :_MOST_ROWS
    ]:
        tids = (
            ", ".join(map(str, sorted(row.tids)))
            if len(row.tids) < 3
            else f"{len(row.tids)} threads"
        )
        data = next(iter(row.fields)) + (
            f" and {len(row.fields) - 1:,} more" * (len(row.fields) > 1)
        )
        op = min(row.ops) if len(row.ops) == 1 else "update"
        counts = [f"{count:,}" for count in (row.count, row.transfers)[: 1 + len(transfers)]]
        table.add_row(*map(plain, (*counts, str(key[0]), op, data, tids, str(key[1]))))
    yield table
    if len(rows) > _MOST_ROWS or finding.access_count > len(finding.accesses):
        yield Text(f"These are the busiest of {finding.access_count:,} distinct accesses.", "dim")


def _quotes(finding: Finding, sources: Mapping[str, SourceFile]) -> Iterator[Text]:
    places: list[Access | Location] = [*finding.object.allocation[:1], *finding.accesses]
    spots = list(dict.fromkeys((p.file, p.line) for p in (*places, *finding.neighbours)))
    marked = [(file, line) for file, line in spots if file in sources and line][:_MOST_QUOTES]
    for file in dict.fromkeys(file for file, _ in marked):
        assert file is not None
        source, lines = sources[file], {line for other, line in marked if other == file}
        shown = sorted({n for line in lines for n in (line - 1, line)} & source.lines.keys())
        yield Text()
        yield plain(
            file + " (changed since the program was built)" * source.newer_than_binary, "dim"
        )
        texts = textwrap.dedent("\n".join(source.lines[n].expandtabs(4) for n in shown)).split("\n")
        for number, text in zip(shown, texts, strict=False):
            mark, style = (">", "bold") if number in lines else (" ", "dim")
            yield plain(f"{mark} {number:>{len(str(shown[-1]))}} | {text}".rstrip(), style)


def worth(speedup: Speedup) -> str:
    return (
        f"without this false sharing the whole run would be {speedup.estimate:.2f}x as fast in CPU "
        f"time ({speedup.low:.2f}x to {speedup.high:.2f}x)."
    )


def _finding(
    rank: int, finding: Finding, summary: Summary, sources: Mapping[str, SourceFile]
) -> RenderableType:
    title = Text.assemble(
        (f"{rank}. {_TITLES[finding.kind]}", f"bold {_COLOURS[finding.kind]}"),
        f", {_percent(finding.share)} of {whole_of(summary)}: ",
        plain(_object(finding.object), "bold"),
    )
    body = Group(
        *(plain(f"called from {_where(caller)}") for caller in finding.object.allocation[1:]),
        Text(),
        *_drawing(finding.line_map, finding.cache_line_count),
        Text(),
        *_access_table(finding, summary.unit),
        *_quotes(finding, sources),
        Text(),
        Text.assemble(("Advice: ", "bold"), plain(finding.advice)),
        *([Text.assemble(("Worth: ", "bold"), worth(finding.speedup))] if finding.speedup else []),
    )
    return Group(Text(), title, Padding(body, (0, 0, 0, 3), expand=False))


def heading(summary: Summary) -> RenderableType:
    return Group(_verdict(summary), _run(summary))


def render(summary: Summary, sources: Mapping[str, SourceFile]) -> RenderableType:
    parts = [heading(summary)]
    shown = summary.findings[:MOST_FINDINGS]
    parts += [_finding(rank, finding, summary, sources) for rank, finding in enumerate(shown, 1)]
    notes = summary.notes[summary.verdict == "inconclusive" :]
    if hidden := len(summary.findings) - len(shown):
        notes = [*notes, f"--json gives {_plural(hidden, 'more finding')}."]
    if notes:
        parts += [Text(), *(Text.assemble(("Note: ", "bold"), plain(note)) for note in notes)]
    return Group(*parts)
