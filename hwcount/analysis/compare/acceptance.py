"""Which findings a baseline accepts."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import replace

from hwcount.analysis.classify import thresholds
from hwcount.analysis.compare.identity import further_fields
from hwcount.analysis.results import BaselineResult, Finding, Summary, verdict_of
from hwcount.data.baseline import Baseline, Entry

_MAX_NAMED_ENTRIES = 20


def _named_findings(entry: Entry, loose: list[Finding]) -> list[Finding]:
    """An id that only may be that of several findings is taken for none of them."""
    exact = [one for one in loose if entry.id in (one.id, one.identity.id)]
    return exact or (loose if len({one.identity.id for one in loose}) == 1 else [])


def _objection(entry: Entry, finding: Finding) -> str | None:
    """Returns how the finding has outgrown the entry."""
    # A little false sharing beside the true comes and goes from run to run.
    if entry.kind == "true" and finding.false_share > thresholds.MAJORITY_PART * finding.share:
        return f"accepts only true sharing for {finding.id}, which is now mostly false sharing."
    if added := further_fields(finding, entry.fields):
        return f"does not list {', '.join(added)} among the fields of {finding.id}."
    return None


def _entries_by_finding(
    entries: Iterable[Entry], findings: Sequence[Finding]
) -> dict[str, list[Entry]]:
    """Returns the entries that name each finding, by its id."""
    by_possible_id = defaultdict(list)
    for finding in findings:
        for name in {finding.id, *finding.identity.possible_ids}:
            by_possible_id[name].append(finding)
    naming = defaultdict(list)
    for entry in entries:
        for finding in _named_findings(entry, by_possible_id[entry.id]):
            naming[finding.id].append(entry)
    return naming


def _accepting(entries: Iterable[Entry], finding: Finding) -> Entry | None:
    return next((entry for entry in entries if not _objection(entry, finding)), None)


def _entry_for(finding: Finding) -> Entry:
    fields = tuple(field.name for field in finding.identity.fields)
    has_members = any(field.path for field in finding.identity.fields)
    return Entry(
        finding.identity.id,
        finding.accepted_reason,
        kind=finding.kind if finding.kind == "true" else None,
        fields=fields if has_members or len(fields) > 1 else (),
    )


def entries_to_add(findings: Sequence[Finding], present: Sequence[Entry]) -> list[Entry]:
    """Returns an entry for each finding that the present ones do not accept."""
    naming = _entries_by_finding(present, findings)
    missing = (one for one in findings if not _accepting(naming[one.id], one))
    return list(dict.fromkeys(map(_entry_for, missing)))


def note_on_unmatched(file: str, ids: Sequence[str]) -> str:
    listed = ", ".join(ids[:_MAX_NAMED_ENTRIES])
    if len(ids) > _MAX_NAMED_ENTRIES:
        listed += f" and {len(ids) - _MAX_NAMED_ENTRIES:,} more"
    entries = "an entry that matches" if len(ids) == 1 else f"{len(ids):,} entries that match"
    return f"{file} has {entries} no finding: {listed}."


def with_baseline(summary: Summary, baseline: Baseline | None) -> Summary:
    if not baseline:
        return summary
    naming = _entries_by_finding(baseline.entries, summary.findings)
    findings, notes = [], []
    for finding in summary.findings:
        entry = _accepting(naming[finding.id], finding)
        reason = (entry.reason or None) if entry else None
        findings.append(replace(finding, accepted=bool(entry), accepted_reason=reason))
        if naming[finding.id] and not entry:
            notes.append(f"{baseline.file} {_objection(naming[finding.id][-1], finding)}")

    matched = {entry.id for entries in naming.values() for entry in entries}
    unmatched = list(dict.fromkeys(one.id for one in baseline.entries if one.id not in matched))
    if unmatched:
        notes.append(note_on_unmatched(baseline.file, unmatched))
        if summary.doubts or summary.filters:
            notes[-1] += " This report may not cover them, so they may still be needed."
    verdict = verdict_of([one for one in findings if not one.accepted], summary.doubts)
    return replace(
        summary,
        findings=findings,
        notes=[*summary.notes, *notes],
        baseline=BaselineResult(baseline.file, verdict, unmatched),
    )
