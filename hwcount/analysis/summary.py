"""The whole analysis, and its verdict."""

from dataclasses import dataclass, replace

import numpy as np

from hwcount.analysis.accesses import own_frame
from hwcount.analysis.classification import Classes, classify
from hwcount.analysis.findings import FindingMaker
from hwcount.analysis.results import Finding, Instruction, Summary, Verdict
from hwcount.analysis.rules import FALSE, TRUE
from hwcount.analysis.sufficiency import judge_sufficiency
from hwcount.analysis.transfers import from_other_cores, memory_totals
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


def _instructions(recording: Recording, classes: Classes) -> list[Instruction]:
    catalogue, accesses = recording.catalogue, recording.accesses
    charged = (accesses.code[accesses.charged & (classes.of_access == c)] for c in (FALSE, TRUE))
    samples, false, true = (
        np.bincount(code, minlength=len(catalogue.code))
        for code in (recording.samples.code, *charged)
    )
    taken = from_other_cores(recording, np.arange(len(recording.samples)))
    hitm = np.bincount(recording.samples.code[taken], minlength=len(catalogue.code))
    knows_hitm, rows = "hitm" in catalogue.run.knows, []
    for number in np.lexsort((-samples, -(false + true)))[: np.count_nonzero(samples)].tolist():
        code, place = catalogue.code[number], own_frame(catalogue, number)[:3]
        counts = (int(samples[number]), int(false[number]), int(true[number]))
        row = Instruction(code.ip, *place, code.module, code.offset, *counts)
        rows.append(replace(row, hitm=int(hitm[number])) if knows_hitm else row)
    return rows


def _verdict(findings: list[Finding], doubts: list[str]) -> Verdict:
    if findings:
        all_true = all(finding.kind == "true" for finding in findings)
        return "true_sharing" if all_true else "false_sharing"
    return "inconclusive" if doubts else "clean"


def analyse(recording: Recording, options: Options, progress: Progress) -> tuple[Summary, Classes]:
    run, weights = recording.catalogue.run, weights_of(recording)
    line_size = options.line_size or run.line_size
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
    notes = [*sufficiency.doubts, *sufficiency.remarks, *run.notes]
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
        instructions=_instructions(recording, classes),
    )
    return summary, classes
