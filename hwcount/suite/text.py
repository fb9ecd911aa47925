"""A report for the terminal."""

import textwrap
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, zip_longest
from statistics import median

from hwcount._util.plain_text import aligned, harmless
from hwcount.reports.waiting import losses
from hwcount.suite.results import (
    CaseResult,
    Figures,
    Judgement,
    ModelledFigures,
    ModelledRun,
    SharingVerdict,
    SuiteReport,
)

_WIDTH = 100
_MAX_OUTPUT_LINES = 8
_MARKS = {"detects": "yes", "does_not_detect": "NO", "inconclusive": "?", "unavailable": "n/a"}
_TIMING_HEADING = (
    "Kernel",
    "Threads",
    "ns/op",
    "Control",
    "Ratio",
    "Speed-up",
    "Efficiency",
    "CPU ns/op",
    "Switches/Mop",
    "Faults/Mop",
)


def _wrap(text: str) -> list[str]:
    return textwrap.wrap(harmless(" ".join(text.split())), _WIDTH, subsequent_indent="    ")


class _Footnotes:
    """Numbers the reasons, so that one which many cells share is given once."""

    def __init__(self) -> None:
        self._numbers: dict[str, int] = {}

    def mark(self, reason: str | None) -> str:
        if not reason:
            return ""
        number = self._numbers.setdefault(reason, len(self._numbers) + 1)
        return f"[{number}]"

    def lines(self) -> Iterator[str]:
        for reason, number in self._numbers.items():
            yield from _wrap(f"[{number}] {reason}")


def _number(value: float | None, form: str = "") -> str:
    if value is None:
        return "-"
    if not form:
        form = ",.0f" if value >= 100 else ".3g"
    return format(value, form)


def _scaling_cells(result: CaseResult) -> list[str]:
    return [_number(result.speedup, ".2f"), _number(result.efficiency, ".0%")]


def _threads_cell(result: CaseResult) -> str:
    return f"{result.threads}*" if result.oversubscribed else str(result.threads)


def _verdict_cell(sharing: SharingVerdict, footnotes: _Footnotes) -> str:
    word = (sharing.verdict or "n/a").removesuffix("_sharing").replace("inconclusive", "?")
    if sharing.surprising:
        word += "!"
    return word + footnotes.mark(sharing.reason)


def _count_cell(
    figures: Figures | ModelledFigures | ModelledRun | None, event: str, scale: int = 1
) -> str:
    value = figures.counters.get(event) if figures else None
    return _number(None if value is None else value * scale)


def _time_cells(kernel: Figures | None, control: Figures | None) -> list[str]:
    if not kernel or not control:
        return ["-", "-", "-"]
    ratio = kernel.seconds / control.seconds
    return [_number(kernel.seconds * 1e9), _number(control.seconds * 1e9), _number(ratio, ".1f")]


def _timing_lines(results: Sequence[CaseResult]) -> list[str]:
    rows = [
        [
            result.kernel,
            _threads_cell(result),
            *_time_cells(result.figures, result.control),
            *_scaling_cells(result),
            _count_cell(result.figures, "TASK_CLOCK"),
            _count_cell(result.figures, "CTX_SWITCHES", scale=10**6),
            _count_cell(result.figures, "PAGE_FAULTS", scale=10**6),
        ]
        for result in results
    ]
    return aligned([_TIMING_HEADING, *rows], "<>")


def _judgement_cell(judgement: Judgement | None, footnotes: _Footnotes) -> str:
    if judgement is None:
        return "."
    if judgement.sign == "quiet" and judgement.verdict == "detects":
        return "quiet"
    return _MARKS[judgement.verdict] + footnotes.mark(judgement.reason)


def _preset_lines(report: SuiteReport, modelled: bool) -> Iterator[str]:
    judgements = {
        (one.bottleneck, one.preset): one for one in report.presets if one.modelled == modelled
    }
    if not judgements:
        return
    if modelled:
        yield "Modelled presets, judged on the model's counts in a further run and not on a PMU's:"
    else:
        yield "Presets judged on this machine's own counters, in native runs:"
    presets = list(dict.fromkeys(preset for _, preset in judgements))
    footnotes = _Footnotes()
    rows = [["Bottleneck", *presets]]
    for name in dict.fromkeys(bottleneck for bottleneck, _ in judgements):
        cells = [_judgement_cell(judgements.get((name, preset)), footnotes) for preset in presets]
        rows.append([name, *cells])
    yield from aligned(rows, "<")
    yield "yes: detects   NO: does not detect   ?: inconclusive   n/a: unavailable   .: not tried"
    if any(judgement.sign == "quiet" for judgement in judgements.values()):
        yield "quiet: rightly does not rise"
    yield from footnotes.lines()


def _median_text(values: Sequence[float] | None) -> str:
    return _number(median(values) if values else None)


def _mapping_lines(report: SuiteReport) -> Iterator[str]:
    for failed in report.failed_presets:
        kernel, control = _median_text(failed.kernel), _median_text(failed.control)
        yield f"{failed.label} fails on {failed.bottleneck}: {kernel}, and the control {control}."
    for candidate in report.candidates:
        passed = sum(judgement.verdict == "detects" for judgement in candidate.judgements)
        tried = len(candidate.judgements)
        yield f"{candidate.preset} as {candidate.formula} passes {passed} of {tried}."
    if report.mapping:
        yield "\nA better mapping. Save it with -o; load it with --table or hwcount.load_events:\n"
        yield report.mapping
    elif any(not failed.modelled for failed in report.failed_presets):
        yield "No better event was found in this core's table."


def _twins_cell(
    kernel: SharingVerdict, control: SharingVerdict | None, footnotes: _Footnotes
) -> str:
    cell = _verdict_cell(kernel, footnotes)
    if not control or (kernel.reason and kernel.reason == control.reason):
        return cell
    return f"{cell} / {_verdict_cell(control, footnotes)}"


def _source_lines(results: Sequence[CaseResult]) -> Iterator[str]:
    profiled = [result for result in results if result.sharing]
    if not profiled:
        return
    footnotes = _Footnotes()
    rows = [["Kernel / control", *(sharing.source for sharing in profiled[0].sharing)]]
    for result in profiled:
        pairs = zip_longest(result.sharing, result.control_sharing)
        cells = [_twins_cell(kernel, control, footnotes) for kernel, control in pairs]
        rows.append([result.kernel, *cells])
    yield from aligned(rows, "<")
    yield f"Sharing verdicts, threads={profiled[0].threads}.   !: unexpected   ?: inconclusive"
    yield from footnotes.lines()


def _counted_events(results: Sequence[CaseResult]) -> list[str]:
    events = []
    for result in results:
        counters = result.figures.counters if result.figures else {}
        events += [event for event, value in counters.items() if value is not None]
    return list(dict.fromkeys(events))


def _test_rows(result: CaseResult, events: Sequence[str], footnotes: _Footnotes) -> list[list[str]]:
    """Returns the row of one of the user's tests, and a row for each of its regions."""
    verdicts = []
    for sharing in result.sharing:
        where = f" in {sharing.objects[0]}" if sharing.objects else ""
        verdicts.append(f"{_verdict_cell(sharing, footnotes)}{where} ({sharing.source})")
    rows = [
        [
            result.kernel,
            _threads_cell(result),
            result.status.replace("_", " "),
            _number(result.figures.seconds if result.figures else None, ".3f"),
            *_scaling_cells(result),
            *(_count_cell(result.figures, event) for event in events),
            ", ".join(verdicts) or "-",
        ]
    ]
    for name, region in result.regions.items():
        counts = [_count_cell(region, event) for event in events]
        rows.append([f"  {name}", "", "", _number(region.seconds, ".3f"), "", "", *counts, ""])
    return rows


def _missing_event_lines(runs: Sequence[CaseResult | ModelledRun], how: str) -> Iterator[str]:
    by_reason: dict[str, list[str]] = {}
    for run in runs:
        for event, reason in run.missing.items():
            by_reason.setdefault(reason, []).append(event)
    for reason, events in by_reason.items():
        yield from _wrap(f"{', '.join(dict.fromkeys(events))} cannot be {how}: {reason}")


def _test_lines(results: Sequence[CaseResult]) -> Iterator[str]:
    events = _counted_events(results)
    number_columns = ["Seconds", "Speed-up", "Efficiency", *events]
    rows = [["Test", "Threads", "Result", *number_columns, "Sharing"]]
    footnotes = _Footnotes()
    for result in results:
        rows += _test_rows(result, events, footnotes)
    yield from aligned(rows, "<><" + ">" * len(number_columns) + "<")
    yield from footnotes.lines()
    yield from _missing_event_lines(results, "counted")
    yield from _waiting_lines(results)


def _waiting_lines(results: Sequence[CaseResult]) -> Iterator[str]:
    rows = [["Test", "Threads", "At work", "Serial", "Imbalance", "Largest loss"]]
    for result in results:
        if waiting := result.waiting:
            figures = [
                f"{waiting.useful:.2f}",
                f"{waiting.serial:.0%}",
                _number(waiting.imbalance, ".0%"),
            ]
            largest = [f"{loss.lead} {loss.rest}" for loss in losses(waiting)[:1]]
            rows.append([result.kernel, _threads_cell(result), *figures, *(largest or ["-"])])
    if len(rows) > 1:
        yield from ("", "Waiting, in the runs that looked for sharing:")
        yield from aligned(rows, "<>>>><")


def _modelled_test_lines(results: Sequence[CaseResult]) -> Iterator[str]:
    modelled = [(result, result.modelled) for result in results if result.modelled]
    if not modelled:
        return
    runs = [run for _, run in modelled]
    events = list(runs[0].counters)
    rows = [["Test", "Threads", *events]]
    for result, run in modelled:
        counts = [_count_cell(run, event) for event in events]
        rows.append([result.kernel, _threads_cell(result), *counts])
        for name, region in run.regions.items():
            rows.append([f"  {name}", "", *(_count_cell(region, event) for event in events)])
    yield "Modelled counts, from a further run that is not timed:"
    yield from aligned(rows, "<>")
    yield from _missing_event_lines(runs, "modelled")
    yield from _model_note_lines(results)


def _model_note_lines(results: Sequence[CaseResult]) -> Iterator[str]:
    """A note that holds for only some of the programs names them."""
    notes_by_program: dict[str, list[str]] = {}
    for result in results:
        if result.modelled and result.modelled.notes:
            notes_by_program.setdefault(result.kernel, []).extend(result.modelled.notes)
    for note in dict.fromkeys(chain(*notes_by_program.values())):
        programs = [name for name, notes in notes_by_program.items() if note in notes]
        is_general = len(programs) == len(notes_by_program)
        yield from _wrap(note if is_general else f"{', '.join(programs)}: {note}")


def _failure_lines(results: Sequence[CaseResult]) -> Iterator[str]:
    by_failure: dict[tuple[str, str | None], list[CaseResult]] = {}
    for result in results:
        if result.status != "passed":
            by_failure.setdefault((result.kernel, result.reason), []).append(result)
    for (name, reason), alike in by_failure.items():
        threads = ",".join(str(result.threads) for result in alike)
        yield harmless(f"{name}, threads={threads}: {reason}")
        lines = (alike[0].output or "").splitlines()
        # A compiler's first lines say the most, and a program's last.
        if alike[0].status == "compile_failed":
            lines = lines[:_MAX_OUTPUT_LINES]
        else:
            lines = lines[-_MAX_OUTPUT_LINES:]
        for line in lines:
            yield f"    {harmless(line[: 2 * _WIDTH])}"


def to_text(report: SuiteReport) -> str:
    results = report.results
    closing = []
    for note in report.notes:
        closing += _wrap(note)
    sections: list[Iterable[str]]
    if report.expectations:  # only the shipped kernels have them
        sections = [
            [harmless(f"Built with {report.compiler}")],
            _timing_lines(results),
            _preset_lines(report, modelled=False),
            chain(_preset_lines(report, modelled=True), _model_note_lines(results)),
            _mapping_lines(report),
            _source_lines(results),
        ]
    else:
        sections = [_test_lines(results), _modelled_test_lines(results)]
        tests = {result.kernel for result in results}
        failed = {result.kernel for result in results if result.status != "passed"}
        closing.append(f"{len(tests - failed)} passed, {len(failed)} failed")
    sections += [_failure_lines(results), closing]
    texts = ["\n".join(lines) for lines in sections]
    return "\n\n".join(text for text in texts if text)
