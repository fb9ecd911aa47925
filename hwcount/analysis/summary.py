"""The findings of a view, and its verdict."""

from hwcount.analysis.compare.acceptance import with_baseline
from hwcount.analysis.explore.instructions import list_instructions
from hwcount.analysis.explore.thread_matrix import count_transfers
from hwcount.analysis.results import Cache, Finding, MissTotals, Summary, verdict_of
from hwcount.analysis.risks.search import find_risks
from hwcount.analysis.verdict.selection import LeftOut, select_findings
from hwcount.analysis.verdict.speedups import with_speedups
from hwcount.analysis.verdict.sufficiency import Sufficiency
from hwcount.analysis.views import View
from hwcount.analysis.waits.of_view import waiting_of
from hwcount.data.doubts import Cause


def _check_sufficiency(view: View, findings: list[Finding], left_out: LeftOut) -> Sufficiency:
    evidence = view.evidence
    min_share = view.options.min_share
    sufficiency = view.whole.evidence.sufficiency(view.whole.classes, view.line_size)
    if view.filters:
        sufficiency = evidence.sufficiency_of_part(sufficiency, view.regions)
    if left_out.too_small and not sufficiency.doubts:
        message = evidence.doubt_about_small_objects(left_out.too_small, min_share, bool(findings))
        if message:
            sufficiency.add_doubt(Cause.TOO_FEW_SAMPLES, message)
    if message := left_out.doubt_about_undercounting(min_share):
        sufficiency.add_doubt(Cause.UNCLASSIFIED, message)
    if findings and evidence.weights.caveat:
        sufficiency.remarks.append(evidence.weights.caveat)
    return sufficiency


def summarise(view: View) -> Summary:
    recording = view.recording
    run = recording.catalogue.run
    evidence = view.evidence

    findings, left_out = select_findings(view)
    sufficiency = _check_sufficiency(view, findings, left_out)
    speedup_notes: list[str] = []
    if not view.filters:
        findings, speedup_notes = with_speedups(recording, findings)
    notes = [
        *(doubt.message for doubt in sufficiency.doubts),
        *sufficiency.caveats,
        *speedup_notes,
        *sufficiency.remarks,
        *run.notes,
        *left_out.notes(view.options.min_share),
    ]
    waiting, why_no_waiting = waiting_of(view)
    summary = Summary(
        source=run.source,
        unit=evidence.unit,
        share_of=evidence.weights.share_of,
        total=None if sufficiency.not_measured else evidence.weights.total,
        not_measured=sufficiency.not_measured,
        lost=run.lost,
        throttled=run.throttled,
        coverage=sufficiency.coverage,
        verdict=verdict_of(findings, sufficiency.doubts),
        notes=notes,
        doubts=sufficiency.doubts,
        caveats=sufficiency.caveats,
        command=run.command,
        status=run.status,
        seconds=run.seconds,
        threads=len(recording.catalogue.threads),
        single_threaded=view.whole.evidence.single_threaded,
        line_size=view.line_size,
        cache=Cache(*run.cache) if run.cache else None,
        filters=list(view.filters),
        memory=evidence.memory_totals(),
        misses=MissTotals() if sufficiency.not_measured else evidence.miss_totals(),
        findings=findings,
        risks=find_risks(view),
        instructions=list_instructions(view),
        thread_matrix=count_transfers(view),
        thread_names=recording.catalogue.thread_names,
        waiting=waiting,
        waiting_not_measured=why_no_waiting,
    )
    return with_baseline(summary, view.options.baseline)
