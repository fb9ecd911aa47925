"""The terminal report."""

from collections.abc import Iterator, Mapping

from rich.console import Group, RenderableType
from rich.padding import Padding
from rich.table import Table
from rich.text import Text

from hwcount._util.plain_text import harmless
from hwcount.analysis.results import Finding, LineMap, Summary
from hwcount.data.code import SourceFile
from hwcount.reports.phrases import (
    TITLES,
    access_table,
    file_title,
    further_notes,
    line_title,
    object_description,
    percent,
    plural,
    quotes,
    run_facts,
    subject,
    verdict_sentences,
    where,
    whole_of,
    worth,
)

MAX_FINDINGS = 10
_MAX_ROWS = 8
_BYTES_ACROSS = 64
_COLOURS = {
    "false": "red",
    "mixed": "red",
    "true": "yellow",
    "inconclusive": "yellow",
    "clean": "green",
}
_THREAD_COLOURS = ("cyan", "magenta", "green", "blue")


def plain(text: str, style: str = "") -> Text:
    """With no markup."""
    return Text(harmless(text), style)


def _verdict(summary: Summary) -> Text:
    return Text(" ").join(
        Text.assemble((f"{lead} ", f"bold {_COLOURS[tone]}"), plain(rest))
        for tone, lead, rest in verdict_sentences(summary)
    )


def _drawing(line_map: LineMap, line_count: int) -> Iterator[Text]:
    yield Text(f"{line_title(line_map, line_count)} (W written, r only read)")
    uses = line_map.threads[:_MAX_ROWS]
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
        yield Text(f"and {plural(hidden, 'more thread')}", "dim")


def _access_table(finding: Finding, unit: str) -> Iterator[RenderableType]:
    accesses = access_table(finding, unit, _MAX_ROWS)
    table = Table(box=None, pad_edge=False, header_style="dim")
    for title in accesses.count_titles:
        table.add_column(title, justify="right")
    for title in ("kind", "access", "data", "threads", "code"):
        table.add_column(title, overflow="fold")
    for row in accesses.rows:
        counts = [f"{count:,}" for count in row.counts]
        cells = (*counts, row.first.kind, row.op, row.data, row.threads, where(row.first))
        table.add_row(*map(plain, cells))
    yield table
    if accesses.remark:
        yield Text(accesses.remark, "dim")


def _quotes(finding: Finding, sources: Mapping[str, SourceFile]) -> Iterator[Text]:
    for quote in quotes(finding, sources):
        yield Text()
        yield plain(file_title(quote.file, sources), "dim")
        width = len(str(max(quote.lines, default=0)))
        for number, text in quote.lines.items():
            mark, style = (">", "bold") if number in quote.marked else (" ", "dim")
            yield plain(f"{mark} {number:>{width}} | {text}".rstrip(), style)


def _finding(
    rank: int, finding: Finding, summary: Summary, sources: Mapping[str, SourceFile]
) -> RenderableType:
    title = Text.assemble(
        (f"{rank}. {TITLES[finding.kind]}", f"bold {_COLOURS[finding.kind]}"),
        f", {percent(finding.share)} of {whole_of(summary)}: ",
        plain(object_description(finding.object), "bold"),
    )
    body = Group(
        *(plain(f"called from {where(caller)}") for caller in finding.object.allocation[1:]),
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
    run = f"{subject(summary)}: {', '.join(run_facts(summary))}"
    return Group(_verdict(summary), plain(run, "dim"))


def render(summary: Summary, sources: Mapping[str, SourceFile]) -> RenderableType:
    parts = [heading(summary)]
    shown = summary.findings[:MAX_FINDINGS]
    parts += [_finding(rank, finding, summary, sources) for rank, finding in enumerate(shown, 1)]
    notes = further_notes(summary)
    if hidden := len(summary.findings) - len(shown):
        notes = [*notes, f"--json gives {plural(hidden, 'more finding')}."]
    if notes:
        parts += [Text(), *(Text.assemble(("Note: ", "bold"), plain(note)) for note in notes)]
    return Group(*parts)
