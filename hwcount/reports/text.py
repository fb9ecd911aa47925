"""The terminal report."""

from collections.abc import Iterable, Iterator, Mapping

from rich.console import Group, RenderableType
from rich.padding import Padding
from rich.table import Table
from rich.text import Text

from hwcount._util.plain_text import harmless
from hwcount.analysis.plurals import plural, plural_is
from hwcount.analysis.results import Finding, Summary
from hwcount.data.code import SourceFile
from hwcount.reports import phrases, waiting
from hwcount.reports.access_table import access_table
from hwcount.reports.call_paths import call_path_rows
from hwcount.reports.explanations import basis_of_clean, classes_of_miss
from hwcount.reports.headlines import further_notes, headlines, leads_with_waiting
from hwcount.reports.miss_table import miss_table
from hwcount.reports.quotes import Quote, file_title, quotes, quotes_of
from hwcount.reports.risk_notes import risk_remarks, risk_warnings

MAX_FINDINGS = 10
_MAX_ACCESS_ROWS = 8
_MAX_MISS_ROWS = 10
_MAX_WAIT_ROWS = 6
_MAX_DRAWN_THREADS = 8
_BYTES_ACROSS = 64
_BYTES_PER_TICK = 8
_FINDING_INDENT = 3
_COLOURS = {
    "false": "red",
    "mixed": "red",
    "true": "yellow",
    "inconclusive": "yellow",
    "clean": "green",
    "misses": "cyan",
    "waiting": "magenta",
}
_THREAD_COLOURS = ("cyan", "magenta", "green", "blue")


def plain(text: str, style: str = "") -> Text:
    """Returns text in which neither rich nor a terminal finds anything to obey."""
    return Text(harmless(text), style)


def _labelled(label: str, text: str, style: str = "bold") -> Text:
    return Text.assemble((f"{label} ", style), plain(text))


def _headlines(summary: Summary) -> Text:
    """The verdict starts a line even where a wait comes first."""
    sentences = headlines(summary)
    has_wait = any(sentence.tone == "waiting" for sentence in sentences)
    return Text("\n" if has_wait else " ").join(
        _labelled(sentence.lead, sentence.rest, f"bold {_COLOURS[sentence.tone]}")
        for sentence in sentences
    )


def _line_drawing(finding: Finding, summary: Summary) -> Iterator[Text]:
    line_map = finding.line_map
    yield Text(f"{phrases.line_title(line_map, finding.cache_line_count)} (W written, r only read)")
    uses = line_map.threads[:_MAX_DRAWN_THREADS]
    labels = [harmless(f"tid {phrases.thread_label(use.tid, summary)} ") for use in uses]
    label_width = max(map(len, labels))
    line_size = len(uses[0].bytes)
    for start in range(0, line_size, _BYTES_ACROSS):
        end = min(start + _BYTES_ACROSS, line_size)
        ticks = [str(tick).ljust(_BYTES_PER_TICK) for tick in range(start, end, _BYTES_PER_TICK)]
        yield Text("byte".ljust(label_width) + "".join(ticks).rstrip(), "dim")
        for number, use in enumerate(uses):
            row = Text(labels[number].ljust(label_width) + use.bytes[start:end])
            row.highlight_regex(r"[Wr]+", _THREAD_COLOURS[number % len(_THREAD_COLOURS)])
            yield row
    if hidden := len(line_map.threads) - len(uses):
        yield Text(f"and {plural(hidden, 'more thread')}", "dim")


def _accesses(finding: Finding, unit: str) -> Iterator[RenderableType]:
    accesses = access_table(finding, unit, _MAX_ACCESS_ROWS)
    table = Table(box=None, pad_edge=False, header_style="dim")
    for title in accesses.count_titles:
        table.add_column(title, justify="right")
    for title in ("kind", "access", "data", "threads", "code"):
        table.add_column(title, overflow="fold")
    for row in accesses.rows:
        counts = [f"{count:,}" for count in row.counts]
        cells = (*counts, row.first.kind, row.op, row.data, row.threads, phrases.where(row.first))
        table.add_row(*map(plain, cells))
    yield table
    if accesses.remark:
        yield plain(accesses.remark, "dim")


def _call_paths(finding: Finding) -> Iterator[RenderableType]:
    if not (rows := call_path_rows(finding)):
        return
    table = Table(box=None, pad_edge=False, header_style="dim")
    table.add_column("part", justify="right", no_wrap=True)
    table.add_column("call path", overflow="fold")
    for row in rows:
        table.add_row(row.share, plain(row.text))
    yield Text()
    yield table


def _quoted_source(quoted: Iterable[Quote], sources: Mapping[str, SourceFile]) -> Iterator[Text]:
    for quote in quoted:
        yield Text()
        yield plain(file_title(quote.file, sources), "dim")
        width = len(str(max(quote.lines, default=0)))
        for number, text in quote.lines.items():
            numbered = f"{number:>{width}} | {text}".rstrip()
            if number in quote.marked:
                yield plain(f"> {numbered}", "bold")
            else:
                yield plain(f"  {numbered}", "dim")


def _finding_body(
    finding: Finding, summary: Summary, sources: Mapping[str, SourceFile]
) -> Iterator[RenderableType]:
    for caller in finding.object.allocation[1:]:
        yield plain(f"called from {phrases.where(caller)}")
    if finding.id:
        yield _labelled("Id:", finding.id)
    if finding.accepted:
        yield plain(phrases.acceptance(finding))
    yield Text()
    yield from _line_drawing(finding, summary)
    yield Text()
    yield from _accesses(finding, summary.unit)
    yield from _call_paths(finding)
    yield from _quoted_source(quotes(finding, sources), sources)
    yield Text()
    yield _labelled("Advice:", finding.advice)
    if finding.cost_doubt:
        yield _labelled("This may cost nothing.", finding.cost_doubt)
    if finding.speedup:
        yield _labelled("Worth:", phrases.worth(finding.speedup))


def _finding(
    number: int, finding: Finding, summary: Summary, sources: Mapping[str, SourceFile]
) -> RenderableType:
    title = Text.assemble(
        (f"{number}. {phrases.finding_title(finding)}", f"bold {_COLOURS[finding.kind]}"),
        f", {phrases.percent(finding.share)} of {phrases.whole_of(summary)}: ",
        plain(phrases.object_description(finding.object), "bold"),
    )
    body = Group(*_finding_body(finding, summary, sources))
    return Group(Text(), title, Padding(body, (0, 0, 0, _FINDING_INDENT), expand=False))


def _misses(summary: Summary, sources: Mapping[str, SourceFile]) -> Iterator[RenderableType]:
    misses = miss_table(summary, _MAX_MISS_ROWS)
    if not misses.rows:
        return
    table = Table(box=None, pad_edge=False, header_style="dim")
    for title in misses.titles:
        table.add_column(title, justify="right", no_wrap=True)
    table.add_column("code", overflow="fold")
    for row in misses.rows:
        table.add_row(*map(plain, (*row.figures, row.code)))
    yield Text()
    yield table
    for remark in misses.remarks:
        yield plain(remark, "dim")
    yield from _quoted_source(quotes_of(misses.worth_quoting, sources), sources)


def _waits(summary: Summary, sources: Mapping[str, SourceFile]) -> Iterator[RenderableType]:
    found = summary.waiting
    assert found
    yield plain(waiting.overview(found))
    if sentence := waiting.serial_sentence(found):
        yield plain(sentence)
    if rows := waiting.wait_rows(found, _MAX_WAIT_ROWS):
        table = Table(box=None, pad_edge=False, header_style="dim")
        table.add_column("share", justify="right", no_wrap=True)
        for title in waiting.WaitRow._fields[1:]:
            table.add_column(title, overflow="fold")
        for row in rows:
            table.add_row(*map(plain, row))
        yield from (Text(), table)
    for loss in waiting.losses(found)[:1]:
        yield from _quoted_source(quotes_of([loss.place] if loss.place else [], sources), sources)
        yield from (Text(), _labelled("Advice:", loss.advice))
    for caveat in found.caveats:
        yield plain(caveat, "dim")


def _waiting(summary: Summary, sources: Mapping[str, SourceFile]) -> list[RenderableType]:
    if not waiting.is_worth_showing(summary):
        return []
    body = Padding(Group(*_waits(summary, sources)), (0, 0, 0, _FINDING_INDENT), expand=False)
    return [Text(), Text("Where the threads wait", f"bold {_COLOURS['waiting']}"), body]


def heading(summary: Summary, brief: bool = False) -> RenderableType:
    """Returns the verdict or the misses, a line about the run, and how to read them."""
    parts = [_headlines(summary)]
    if summary.warning:
        parts.insert(0, _labelled("Warning:", summary.warning, "bold yellow"))
    if phrases.leads_with_misses(summary):
        parts.append(plain(phrases.modelled_cache(summary)))
    for gap in phrases.gaps_in_counts(summary):
        parts.append(_labelled("Incomplete:", gap, f"bold {_COLOURS['inconclusive']}"))
    run = f"{phrases.subject(summary)}: {', '.join(phrases.run_facts(summary))}"
    parts.append(plain(run, "dim"))
    if meanings := classes_of_miss(summary):
        parts.append(plain(meanings, "dim"))
    if not phrases.leads_with_misses(summary) and (basis := basis_of_clean(summary)):
        parts.append(plain(basis))
    parts += [_labelled("Note:", caveat) for caveat in phrases.opening_caveats(summary, brief)]
    return Group(*parts)


def render(summary: Summary, sources: Mapping[str, SourceFile]) -> RenderableType:
    parts = [heading(summary)]
    if phrases.leads_with_misses(summary):
        parts += _misses(summary, sources)
    if leads_with_waiting(summary):
        parts += _waiting(summary, sources)
    shown = summary.findings[:MAX_FINDINGS]
    for number, finding in enumerate(shown, 1):
        parts.append(_finding(number, finding, summary, sources))
    if not leads_with_waiting(summary):
        parts += _waiting(summary, sources)
    for warning in risk_warnings(summary):
        parts += [Text(), _labelled("Risk:", warning, "bold yellow")]
    notes = further_notes(summary)
    if hidden := len(summary.findings) - len(shown):
        notes.append(f"{plural_is(hidden, 'more finding')} not shown. --json gives them all.")
    closing = [_labelled("Note:", note) for note in notes]
    closing += [plain(remark, "dim") for remark in risk_remarks(summary)]
    if closing:
        parts += [Text(), *closing]
    return Group(*parts)
