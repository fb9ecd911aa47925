"""The comparison of two sharing runs."""

from hwcount.analysis.classify import thresholds
from hwcount.analysis.compare.changes import Changes, RunFacts
from hwcount.analysis.compare.finding_changes import compare_findings
from hwcount.analysis.compare.measured_run import MeasuredRun
from hwcount.analysis.compare.wait_changes import compare_waits
from hwcount.errors import UsageError

_WHAT_IS_MEASURED = {
    "samples": "samples of CPU time",
    "sampled_latency": "memory samples with no times",
    "cpu_time": "memory samples",
    "misses": "modelled misses",
}


def _check_comparable(before: MeasuredRun, after: MeasuredRun) -> None:
    earlier, later = before.summary, after.summary
    if earlier.share_of != later.share_of:
        raise UsageError(
            f"these runs cannot be compared: the earlier has {_WHAT_IS_MEASURED[earlier.share_of]} "
            f"({earlier.source} source), but the later has {_WHAT_IS_MEASURED[later.share_of]} "
            f"({later.source} source). Record both with the same --source."
        )
    if earlier.line_size != later.line_size:
        raise UsageError(
            f"these runs cannot be compared: the earlier has cache lines of {earlier.line_size} "
            f"bytes, but the later of {later.line_size}. Give both the same --line-size."
        )


def _notes(before: MeasuredRun, after: MeasuredRun) -> list[str]:
    earlier, later = before.summary, after.summary
    notes = []
    if earlier.source != later.source:
        notes.append(
            f"The runs come from the {earlier.source} and the {later.source} source, whose costs "
            "can differ for the same program."
        )
    if before.unit == "samples":
        notes.append(
            "These samples have no times, so their costs compare only if both runs were sampled "
            "at the same rate."
        )
    if earlier.filters != later.filters:
        notes.append("The runs have different filters.")
    for which, run in (("earlier", before), ("later", after)):
        if doubts := run.summary.doubts:
            notes.append(f"The {which} run may have missed sharing. {doubts[0].message}")
        if (share := run.share_outside_findings) >= thresholds.MIN_LEADING_LOSS:
            notes.append(
                f"In the {which} run, contended data that is too small for findings has a share of "
                f"{share:.0%} in all. `--min-share 0` compares more of it."
            )
    if bool(before.waitings) != bool(after.waitings):
        which = "later" if before.waitings else "earlier"
        notes.append(f"Waits are not compared, as the {which} run has none on record.")
    return notes


def _facts(run: MeasuredRun) -> RunFacts:
    summary = run.summary
    useful = summary.waiting.useful if summary.waiting else None
    return RunFacts(
        command=summary.command,
        seconds=summary.seconds,
        status=summary.status,
        source=summary.source,
        verdict=summary.verdict,
        useful=useful,
        doubts=[doubt.message for doubt in summary.doubts],
    )


def compare_sharing(before: MeasuredRun, after: MeasuredRun, tolerance: float) -> Changes:
    _check_comparable(before, after)
    return Changes(
        kind="sharing",
        before=_facts(before),
        after=_facts(after),
        tolerance=tolerance,
        notes=_notes(before, after),
        cost_unit=before.unit,
        findings=compare_findings(before, after, tolerance),
        waits=compare_waits(before, after, tolerance),
    )
