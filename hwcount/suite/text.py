"""A report for the terminal."""

import textwrap
from collections.abc import Iterator, Sequence
from itertools import zip_longest
from statistics import median

from hwcount._util.plain_text import aligned, harmless
from hwcount.suite.results import Figures, Judgement, Report, Result, Sharing

_WIDTH = 100
_OUTPUT_LINES = 8
_MARKS = {"detects": "yes", "does_not_detect": "NO", "inconclusive": "?", "unavailable": "n/a"}


def _wrapped(text: str) -> list[str]:
    return textwrap.wrap(harmless(" ".join(text.split())), _WIDTH, subsequent_indent="    ")


class _Reasons:
    """Footnotes, so that a reason which many cells share is given once."""

    def __init__(self) -> None:
        self._numbers: dict[str, int] = {}

    def mark(self, reason: str | None) -> str:
        return f"[{self._numbers.setdefault(reason, len(self._numbers) + 1)}]" if reason else ""

    def lines(self) -> list[str]:
        return [line for why, n in self._numbers.items() for line in _wrapped(f"[{n}] {why}")]


def _number(value: float | None, form: str = "") -> str:
    if value is None:
        return "-"
    return format(value, form or (",.0f" if value >= 100 else ".3g"))


def _scaling(result: Result) -> list[str]:
    return [_number(result.speedup, ".2f"), _number(result.efficiency, ".0%")]


def _threads(result: Result) -> str:
    return f"{result.threads}{'*' * result.oversubscribed}"


def _verdict(sharing: Sharing, reasons: _Reasons) -> str:
    word = (sharing.verdict or "n/a").removesuffix("_sharing").replace("inconclusive", "?")
    return word + "!" * sharing.surprising + reasons.mark(sharing.reason)


def _count(figures: Figures | None, event: str, scale: int = 1) -> str:
    value = figures.counters.get(event) if figures else None
    return _number(value and value * scale)


def _timings(results: Sequence[Result]) -> Iterator[str]:
    rows = [["Kernel", "Threads", "ns/op", "Control", "Ratio", "Speed-up", "Efficiency"]]
    rows[0] += ["CPU ns/op", "Switches/Mop", "Faults/Mop"]
    for result in results:
        own, control, times = result.figures, result.control, ["-"] * 3
        if own and control:
            times = [_number(own.seconds * 1e9), _number(control.seconds * 1e9)]
            times.append(_number(own.seconds / control.seconds, ".1f"))
        events = [_count(own, event, 10**6) for event in ("CTX_SWITCHES", "PAGE_FAULTS")]
        rows.append(
            [
                result.kernel,
                _threads(result),
                *times,
                *_scaling(result),
                _count(own, "TASK_CLOCK"),
                *events,
            ]
        )
    yield from aligned(rows, "<>")


def _cell(judgement: Judgement | None, reasons: _Reasons) -> str:
    if judgement is None:
        return "."
    quiet = judgement.sign == "quiet" and judgement.verdict == "detects"
    return "quiet" if quiet else _MARKS[judgement.verdict] + reasons.mark(judgement.reason)


def _presets(report: Report) -> Iterator[str]:
    cells, reasons = {(j.bottleneck, j.preset): j for j in report.presets}, _Reasons()
    presets = list(dict.fromkeys(judgement.preset for judgement in report.presets))
    rows = [
        [name, *(_cell(cells.get((name, p)), reasons) for p in presets)]
        for name in report.expectations
    ]
    yield from aligned([["Bottleneck", *presets], *rows], "<")
    yield "yes: detects   NO: does not detect   ?: inconclusive   n/a: unavailable   .: not tried"
    if any(judgement.sign == "quiet" for judgement in report.presets):
        yield "quiet: rightly does not rise"
    yield from reasons.lines()


def _mapping(report: Report) -> Iterator[str]:
    for failed in (j for j in report.presets if j.verdict == "does_not_detect"):
        own, control = (_number(median(r)) if r else "-" for r in (failed.kernel, failed.control))
        yield f"{failed.preset} fails on {failed.bottleneck}: {own}, and the control {control}."
    for candidate in report.candidates:
        passed = sum(judgement.verdict == "detects" for judgement in candidate.judgements)
        probe_event = len(candidate.judgements)
        yield f"{candidate.preset} as {candidate.formula} passes {passed} of {probe_event}."
    if report.mapping:
        yield "\nA better mapping. Save it with -o; load it with --table or hwcount.load_events:\n"
        yield report.mapping
    elif any(judgement.verdict == "does_not_detect" for judgement in report.presets):
        yield "No better event was found in this core's table."


def _twins_verdict(own: Sharing, control: Sharing | None, reasons: _Reasons) -> str:
    alone = not control or (own.reason and own.reason == control.reason)
    twins = filter(None, [own] if alone else [own, control])
    return " / ".join(_verdict(twin, reasons) for twin in twins)


def _sources(results: Sequence[Result]) -> Iterator[str]:
    if not (profiled := [result for result in results if result.sharing]):
        return
    reasons, rows = _Reasons(), [["Kernel / control", *(s.source for s in profiled[0].sharing)]]
    for result in profiled:
        pairs = zip_longest(result.sharing, result.control_sharing)
        rows.append([result.kernel, *(_twins_verdict(*pair, reasons) for pair in pairs)])
    yield from aligned(rows, "<")
    yield f"Sharing verdicts, threads={profiled[0].threads}.   !: unexpected   ?: inconclusive"
    yield from reasons.lines()


def _tests(results: Sequence[Result]) -> Iterator[str]:
    counters = [result.figures.counters for result in results if result.figures]
    events = list(dict.fromkeys(e for own in counters for e, n in own.items() if n is not None))
    rows = [["Test", "Threads", "Result", "Seconds", "Speed-up", "Efficiency", *events, "Sharing"]]
    reasons = _Reasons()
    for result in results:
        verdicts = [
            " in ".join([_verdict(s, reasons), *s.objects[:1]]) + f" ({s.source})"
            for s in result.sharing
        ]
        seconds = _number(result.figures.seconds if result.figures else None, ".3f")
        row = [result.kernel, _threads(result), result.status.replace("_", " "), seconds]
        row += [*_scaling(result), *(_count(result.figures, event) for event in events)]
        rows.append([*row, ", ".join(verdicts) or "-"])
        for name, region in result.regions.items():
            row = [f"  {name}", "", "", _number(region.seconds, ".3f"), "", ""]
            rows.append([*row, *(_count(region, event) for event in events), ""])
    yield from aligned(rows, "<><" + ">" * (3 + len(events)) + "<")
    yield from reasons.lines()
    missing: dict[str, dict[str, None]] = {}
    for event, why in (pair for result in results for pair in result.missing.items()):
        missing.setdefault(why, {})[event] = None
    for why, names in missing.items():
        yield from _wrapped(f"{', '.join(names)} cannot be counted: {why}")


def _failures(results: Sequence[Result]) -> Iterator[str]:
    alike: dict[tuple[str, str | None], list[Result]] = {}
    for result in (result for result in results if result.status != "passed"):
        alike.setdefault((result.kernel, result.reason), []).append(result)
    for (name, reason), same in alike.items():
        yield harmless(f"{name}, threads={','.join(str(r.threads) for r in same)}: {reason}")
        lines = (same[0].output or "").splitlines()
        built = same[0].status != "compile_failed"
        for line in lines[-_OUTPUT_LINES:] if built else lines[:_OUTPUT_LINES]:
            yield f"    {harmless(line[: 2 * _WIDTH])}"


def to_text(report: Report) -> str:
    results = report.results
    closing = [line for note in report.notes for line in _wrapped(note)]
    if report.expectations:
        heading = iter([harmless(f"Built with {report.compiler}")])
        parts = [heading, _timings(results), _presets(report), _mapping(report), _sources(results)]
    else:
        parts, tests = [_tests(results)], {result.kernel for result in results}
        failed = {result.kernel for result in results if result.status != "passed"}
        closing.append(f"{len(tests - failed)} passed, {len(failed)} failed")
    return "\n\n".join(filter(None, map("\n".join, (*parts, _failures(results), iter(closing)))))
