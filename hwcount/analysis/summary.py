"""The findings of a view, and its verdict."""

from dataclasses import dataclass, field, replace

import numpy as np

from hwcount._util.columns import Column
from hwcount.analysis.classify.exact import is_handed_over, miss_totals
from hwcount.analysis.classify.hardware import memory_totals
from hwcount.analysis.explore.instructions import instructions
from hwcount.analysis.explore.thread_matrix import transfers
from hwcount.analysis.results import Finding, Summary, Verdict
from hwcount.analysis.verdict.findings import FindingMaker
from hwcount.analysis.verdict.speedups import with_speedups
from hwcount.analysis.verdict.sufficiency import for_more_samples, judge_part, judge_sufficiency
from hwcount.analysis.verdict.weights import CycleWeights, LatencyWeights, Weights, weights_of
from hwcount.analysis.views import View
from hwcount.data.doubts import Cause, Doubt
from hwcount.defaults import MIN_SHARE

_MIN_HINTS = 3
_NOTABLE_SCATTER = 0.05  # of the run, in objects that each have too few samples
_NO_ABSOLUTE_COST = (
    "These findings may cost next to nothing. The samples lack a period, a time or a latency, so a "
    "share is only a part of what was sampled, and not of the program's time. `perf c2c record` "
    "and `hwcount sharing` record all three."
)


def verdict_of(findings: list[Finding], doubts: list[Doubt]) -> Verdict:
    if findings:
        all_true = all(finding.kind == "true" for finding in findings)
        return "true_sharing" if all_true else "false_sharing"
    return "inconclusive" if doubts else "clean"


@dataclass
class _LeftOut:
    """Contended objects that are no findings."""

    minor: list[float] = field(default_factory=list)  # their shares
    undercounted: list[float] = field(default_factory=list)  # the most that minor ones may have
    handed_over: list[float] = field(default_factory=list)
    thin: list[Column] = field(default_factory=list)  # the accesses of those with too few samples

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
    findings, left_out, model = [], _LeftOut(), view.recording.model

    def is_notable(rows: Column) -> bool:
        enough = int(weights.counts[rows].sum()) >= weights.least
        return enough and weights.share(rows) >= view.options.min_share

    for number, rows, count in maker.candidates():
        if count < weights.least:
            if count and not model:
                left_out.thin.append(rows)
            continue
        if (share := weights.share(rows)) < view.options.min_share:
            left_out.minor.append(share)
            if isinstance(weights, CycleWeights):
                left_out.undercounted.append(weights.highest_share(rows))
            continue
        if model:
            repeated = model.miss_rows.repeated[rows]
            if is_handed_over(view.recording, number, rows[~repeated]):
                if is_notable(rows[~repeated]) or not is_notable(rows[repeated]):
                    left_out.handed_over.append(weights.share(rows[~repeated]))
                rows = rows[repeated]
                if not is_notable(rows):
                    continue
                count = int(weights.counts[rows].sum())
        finding = maker.finding(number, rows, count)
        if in_whole:  # the picture and the cure need the rivals that a filter left out
            rows = in_whole.sharing_lines_with(number, view.in_whole(rows))
            full = in_whole.finding(number, rows, int(in_whole.weights.counts[rows].sum()))
            finding = replace(finding, line_map=full.line_map, advice=full.advice)
        findings.append(finding)
    return sorted(findings, key=lambda finding: -finding.share), left_out


def _unproven_together(thin: list[Column], weights: Weights, min_share: float) -> str | None:
    rows = np.concatenate(thin)
    count, share = int(weights.counts[rows].sum()), weights.share(rows)
    if count < weights.least or share < max(_NOTABLE_SCATTER, min_share):
        return None
    return (
        f"{count:,} samples of {len(thin):,} objects look contended, with shares of {share:.0%} in "
        f"all, and a finding takes {weights.least} of one object."
    )


def _unproven_alone(thin: list[Column], weights: Weights) -> str | None:
    counts = [int(weights.counts[rows].sum()) for rows in thin if weights.share(rows) >= MIN_SHARE]
    if (most := max(counts, default=0)) < _MIN_HINTS:
        return None
    return f"{most} samples of one object look contended, and a finding takes {weights.least}."


def summarise(view: View) -> Summary:
    recording, options = view.recording, view.options
    run, weights = recording.catalogue.run, weights_of(recording)
    findings, left_out = _findings(view, weights)
    sufficiency = judge_sufficiency(view.whole.recording, view.whole.classes)
    if view.filters:
        sufficiency, unknown = judge_part(recording, sufficiency), list[str]()
    else:
        findings, unknown = with_speedups(recording, findings)
    if left_out.thin and not sufficiency.doubts:
        unproven = _unproven_together(left_out.thin, weights, options.min_share)
        if not (unproven or findings):
            unproven = _unproven_alone(left_out.thin, weights)
        if unproven:
            sufficiency.doubt(Cause.TOO_FEW_SAMPLES, f"{unproven} {for_more_samples(recording)}.")
    if (most := max(left_out.undercounted, default=0)) >= max(options.min_share, MIN_SHARE):
        sufficiency.doubt(
            Cause.UNCLASSIFIED,
            f"Some contended data seems to cost little, but may take up to {most:.0%} of the time, "
            "because Intel's CPUs count only a few of the slow loads. `--min-share 0` shows it, "
            "and `hwcount sharing --source timer` measures it.",
        )
    if findings and isinstance(weights, LatencyWeights):
        sufficiency.remarks.append(_NO_ABSOLUTE_COST)
    notes = [doubt.message for doubt in sufficiency.doubts]
    notes += [*unknown, *sufficiency.remarks, *run.notes]
    notes += left_out.notes(options.min_share)
    return Summary(
        source=run.source,
        unit=weights.unit,
        share_of=weights.share_of,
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
