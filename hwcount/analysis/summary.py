"""The whole analysis, and its verdict."""

from dataclasses import dataclass

from hwcount.analysis.classification import Classes, classify
from hwcount.analysis.correlation import transfers
from hwcount.analysis.exact import miss_totals
from hwcount.analysis.findings import FindingMaker
from hwcount.analysis.instructions import instructions
from hwcount.analysis.results import Finding, Summary, Verdict
from hwcount.analysis.speedups import with_speedups
from hwcount.analysis.sufficiency import judge_sufficiency
from hwcount.analysis.transfers import memory_totals
from hwcount.analysis.weights import weights_of
from hwcount.errors import UsageError
from hwcount.progress import Progress
from hwcount.recording.checks import LINE_SIZES
from hwcount.recording.model import Recording


@dataclass(frozen=True)
class Options:
    min_share: float
    line_size: int | None  # None: that of the machine that made the recording

    def __post_init__(self) -> None:
        if not 0 <= self.min_share <= 1:
            raise UsageError(f"the minimum share must be from 0 to 1, not {self.min_share:g}")
        if self.line_size not in (None, *LINE_SIZES):
            sizes = ", ".join(map(str, LINE_SIZES))
            raise UsageError(f"the line size must be one of {sizes}, not {self.line_size}")


def _verdict(findings: list[Finding], doubts: list[str]) -> Verdict:
    if findings:
        all_true = all(finding.kind == "true" for finding in findings)
        return "true_sharing" if all_true else "false_sharing"
    return "inconclusive" if doubts else "clean"


def analyse(recording: Recording, options: Options, progress: Progress) -> tuple[Summary, Classes]:
    run, weights = recording.catalogue.run, weights_of(recording)
    line_size = options.line_size or run.line_size
    if recording.exact and line_size != run.line_size:
        raise UsageError(
            f"these misses were counted for lines of {run.line_size} bytes; run it again for others"
        )
    classes = classify(recording, line_size, progress)
    progress("Gathering findings", None)
    maker, findings, minor = FindingMaker(recording, classes, weights, line_size), [], []
    for number, rows, count in maker.candidates():
        if (share := weights.share(rows)) >= options.min_share:
            findings.append(maker.finding(number, rows, count))
        else:
            minor.append(share)
    findings.sort(key=lambda finding: -finding.share)
    sufficiency = judge_sufficiency(recording, classes)
    findings, unknown = with_speedups(recording, findings)
    notes = [*sufficiency.doubts, *unknown, *sufficiency.remarks, *run.notes]
    if minor:
        notes.append(
            f"Left out as under the minimum share of {options.min_share:g}: {len(minor)} of the "
            f"findings, with shares of {sum(minor):.1%} in all."
        )
    summary = Summary(
        source=run.source,
        unit=weights.unit,
        total=weights.total,
        lost=run.lost,
        throttled=run.throttled,
        coverage=sufficiency.coverage,
        verdict=_verdict(findings, sufficiency.doubts),
        notes=notes,
        command=run.command,
        status=run.status,
        seconds=run.seconds,
        threads=len(recording.catalogue.threads),
        line_size=line_size,
        memory=memory_totals(recording, slice(None)),
        findings=findings,
        instructions=instructions(recording, classes),
        misses=miss_totals(recording),
        thread_matrix=transfers(recording, classes, line_size),
    )
    return summary, classes
