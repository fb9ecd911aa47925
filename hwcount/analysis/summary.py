"""The findings of a view, and its verdict."""

from dataclasses import replace

from hwcount.analysis.correlation import transfers
from hwcount.analysis.exact import miss_totals
from hwcount.analysis.findings import FindingMaker
from hwcount.analysis.instructions import instructions
from hwcount.analysis.results import Finding, Summary, Verdict
from hwcount.analysis.speedups import with_speedups
from hwcount.analysis.sufficiency import judge_part, judge_sufficiency
from hwcount.analysis.transfers import memory_totals
from hwcount.analysis.views import View
from hwcount.analysis.weights import Weights, weights_of


def verdict_of(findings: list[Finding], doubts: list[str]) -> Verdict:
    if findings:
        all_true = all(finding.kind == "true" for finding in findings)
        return "true_sharing" if all_true else "false_sharing"
    return "inconclusive" if doubts else "clean"


def _findings(view: View, weights: Weights) -> tuple[list[Finding], list[float]]:
    """Also returns the shares of those that are too small."""
    maker, whole = FindingMaker(view.recording, view.classes, weights, view.line_size), view.whole
    in_whole = view.filters and FindingMaker(
        whole.recording, whole.classes, weights_of(whole.recording), view.line_size
    )
    findings, minor = [], []
    for number, rows, count in maker.candidates():
        if (share := weights.share(rows)) < view.options.min_share:
            minor.append(share)
            continue
        finding = maker.finding(number, rows, count)
        if in_whole:  # the picture and the cure need the rivals that a filter left out
            rows = in_whole.sharing_lines_with(number, view.in_whole(rows))
            full = in_whole.finding(number, rows, int(in_whole.weights.counts[rows].sum()))
            finding = replace(finding, line_map=full.line_map, advice=full.advice)
        findings.append(finding)
    return sorted(findings, key=lambda finding: -finding.share), minor


def summarise(view: View) -> Summary:
    recording, options = view.recording, view.options
    run, weights = recording.catalogue.run, weights_of(recording)
    findings, minor = _findings(view, weights)
    sufficiency = judge_sufficiency(view.whole.recording, view.whole.classes)
    if view.filters:
        sufficiency, unknown = judge_part(recording, sufficiency), list[str]()
    else:
        findings, unknown = with_speedups(recording, findings)
    notes = [*sufficiency.doubts, *unknown, *sufficiency.remarks, *run.notes]
    if minor:
        notes.append(
            f"Left out as under the minimum share of {options.min_share:g}: {len(minor)} of the "
            f"findings, with shares of {sum(minor):.1%} in all."
        )
    return Summary(
        source=run.source,
        unit=weights.unit,
        total=weights.total,
        lost=run.lost,
        throttled=run.throttled,
        coverage=sufficiency.coverage,
        verdict=verdict_of(findings, sufficiency.doubts),
        notes=notes,
        doubts=sufficiency.doubts,
        command=run.command,
        status=run.status,
        seconds=run.seconds,
        threads=len(recording.catalogue.threads),
        line_size=view.line_size,
        filters=list(view.filters),
        memory=memory_totals(recording, slice(None)),
        findings=findings,
        instructions=instructions(recording, view.classes),
        misses=miss_totals(recording),
        thread_matrix=transfers(view),
    )
