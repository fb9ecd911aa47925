"""Which findings a baseline accepts."""

from collections.abc import Iterable, Sequence
from dataclasses import replace

from hwcount.analysis.results import BaselineResult, Finding, Summary, verdict_of
from hwcount.data.baseline import Baseline, Entry

_MAX_NAMED_ENTRIES = 20


def _naming(entries: Iterable[Entry], finding: Finding) -> list[Entry]:
    ids = {finding.id, *finding.identity.possible_ids}
    return [entry for entry in entries if entry.id in ids]


def accepting_entry(entries: Iterable[Entry], finding: Finding) -> Entry | None:
    for entry in _naming(entries, finding):
        if entry.kind != "true" or finding.kind == "true":
            return entry
    return None


def entries_to_add(findings: Iterable[Finding], present: Sequence[Entry]) -> list[Entry]:
    """Returns an entry for each finding that the present ones do not accept."""
    added: list[Entry] = []
    for finding in findings:
        if not accepting_entry([*present, *added], finding):
            kind = finding.kind if finding.kind == "true" else None
            added.append(Entry(finding.identity.id, finding.accepted_reason, kind))
    return added


def note_on_unmatched(file: str, ids: Sequence[str]) -> str:
    listed = ", ".join(ids[:_MAX_NAMED_ENTRIES])
    if len(ids) > _MAX_NAMED_ENTRIES:
        listed += f" and {len(ids) - _MAX_NAMED_ENTRIES:,} more"
    entries = "an entry that matches" if len(ids) == 1 else f"{len(ids):,} entries that match"
    return f"{file} has {entries} no finding: {listed}."


def _notes(summary: Summary, baseline: Baseline, unmatched: list[str]) -> list[str]:
    notes = [
        f"{baseline.file} accepts only true sharing for {finding.id}, which now has false sharing."
        for finding in summary.findings
        if not finding.accepted and _naming(baseline.entries, finding)
    ]
    if unmatched:
        note = note_on_unmatched(baseline.file, unmatched)
        if summary.doubts or summary.filters:
            note += " This report may not cover them, so they may still be needed."
        notes.append(note)
    return notes


def with_baseline(summary: Summary, baseline: Baseline | None) -> Summary:
    if not baseline:
        return summary
    findings = []
    matched: set[Entry] = set()
    for finding in summary.findings:
        matched.update(_naming(baseline.entries, finding))
        entry = accepting_entry(baseline.entries, finding)
        reason = (entry.reason or None) if entry else None
        findings.append(replace(finding, accepted=bool(entry), accepted_reason=reason))
    unmatched = list(dict.fromkeys(one.id for one in baseline.entries if one not in matched))
    verdict = verdict_of([one for one in findings if not one.accepted], summary.doubts)
    summary = replace(
        summary, findings=findings, baseline=BaselineResult(baseline.file, verdict, unmatched)
    )
    return replace(summary, notes=[*summary.notes, *_notes(summary, baseline, unmatched)])
