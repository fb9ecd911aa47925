"""The findings of a view, and its verdict."""

from dataclasses import dataclass, field, replace

from hwcount.analysis.correlation import transfers
from hwcount.analysis.exact import is_handed_over, miss_totals
from hwcount.analysis.findings import FindingMaker
from hwcount.analysis.instructions import instructions
from hwcount.analysis.results import Finding, Summary, Verdict
from hwcount.analysis.speedups import with_speedups
from hwcount.analysis.sufficiency import for_more_samples, judge_part, judge_sufficiency
from hwcount.analysis.transfers import memory_totals
from hwcount.analysis.views import View
from hwcount.analysis.weights import Weights, weights_of
from hwcount.defaults import MIN_SHARE
from hwcount.doubts import Cause, Doubt

_FEWEST_HINTS = 3


def verdict_of(findings: list[Finding], doubts: list[Doubt]) -> Verdict:
    if findings:
        all_true = all(finding.kind == "true" for finding in findings)
        return "true_sharing" if all_true else "false_sharing"
    return "inconclusive" if doubts else "clean"


@dataclass
class _LeftOut:
    """Contended objects that are no findings."""

    minor: list[float] = field(default_factory=list)  # their shares
    handed_over: list[float] = field(default_factory=list)
    unproven: int = 0  # the most samples of any that has too few

    def notes(self, min_share: float) -> list[str]:
        reasons = {
            f"under the minimum share of {min_share:g}": self.minor,
            "handed over between threads, with under two misses for each line": self.handed_over,
        }
        return [
            f"Left out as {why}: {len(shares)} of the findings, with shares of {sum(shares):.1%} "
            "in all."
            for why, shares in reasons.items()
            if shares
        ]


def _findings(view: View, weights: Weights) -> tuple[list[Finding], _LeftOut]:
    maker, whole = FindingMaker(view.recording, view.classes, weights, view.line_size), view.whole
    in_whole = view.filters and FindingMaker(
        whole.recording, whole.classes, weights_of(whole.recording), view.line_size
    )
    findings, left_out, exact = [], _LeftOut(), view.recording.exact
    for number, rows, count in maker.candidates():
        if count < weights.least:
            if not exact and count >= _FEWEST_HINTS and weights.share(rows) >= MIN_SHARE:
                left_out.unproven = max(left_out.unproven, count)
            continue
        if (share := weights.share(rows)) < view.options.min_share:
            left_out.minor.append(share)
            continue
        if exact and is_handed_over(view.recording, number, rows):
            left_out.handed_over.append(share)
            continue
        finding = maker.finding(number, rows, count)
        if in_whole:  # the picture and the cure need the rivals that a filter left out
            rows = in_whole.sharing_lines_with(number, view.in_whole(rows))
            full = in_whole.finding(number, rows, int(in_whole.weights.counts[rows].sum()))
            finding = replace(finding, line_map=full.line_map, advice=full.advice)
        findings.append(finding)
    return sorted(findings, key=lambda finding: -finding.share), left_out


def summarise(view: View) -> Summary:
    recording, options = view.recording, view.options
    run, weights = recording.catalogue.run, weights_of(recording)
    findings, left_out = _findings(view, weights)
    sufficiency = judge_sufficiency(view.whole.recording, view.whole.classes)
    if view.filters:
        sufficiency, unknown = judge_part(recording, sufficiency), list[str]()
    else:
        findings, unknown = with_speedups(recording, findings)
    if left_out.unproven and not (findings or sufficiency.doubts):
        sufficiency.doubt(
            Cause.TOO_FEW_SAMPLES,
            f"{left_out.unproven} samples of one object look contended, and a finding takes "
            f"{weights.least}. {for_more_samples(recording)}.",
        )
    notes = [doubt.message for doubt in sufficiency.doubts]
    notes += [*unknown, *sufficiency.remarks, *run.notes]
    notes += left_out.notes(options.min_share)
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
