"""The summaries of a job's ranks as one."""

from collections import defaultdict
from collections.abc import Collection, Sequence
from dataclasses import fields, replace
from typing import Any, NamedTuple, TypeAlias

from hwcount.analysis.compare.identity import (
    access_identity,
    group_alike,
    instruction_identity,
    match_by_identity,
    object_identity,
    risk_identity,
    with_ids,
)
from hwcount.analysis.compare.ranks import (
    Rank,
    Spread,
    distinct_notes,
    job_status,
    merge_notes,
    name_ranks,
    spread_of,
)
from hwcount.analysis.compare.sums import add_fields, total, weighted_mean
from hwcount.analysis.explore.grouping import Grouping
from hwcount.analysis.explore.miss_places import misses_of
from hwcount.analysis.explore.stacks import MAX_STACKS
from hwcount.analysis.results import (
    Access,
    Finding,
    Instruction,
    MemoryTotals,
    MissTotals,
    Risk,
    Stack,
    Summary,
    verdict_of,
)
from hwcount.analysis.verdict.findings import MAX_LISTED_ACCESSES
from hwcount.data.doubts import Cause, Doubt

RankSummaries: TypeAlias = Sequence[tuple[Rank, Summary]]


def _fields_except(result: Any, left_out: Collection[str]) -> list[str]:
    return [field.name for field in fields(result) if field.name not in left_out]


_ACCESS_COUNTS = ("count", "seen", "hitm_local", "hitm_remote", "peer", "invalidations")
_INSTRUCTION_COUNTS = _fields_except(
    Instruction, ("ip", "function", "file", "line", "module", "offset")
)
_MEMORY_COUNTS = _fields_except(MemoryTotals, ["latency"])
_MISS_COUNTS = _fields_except(MissTotals, ["contention_rate"])


class _RankFinding(NamedTuple):
    rank: Rank
    finding: Finding


class _JobFinding(NamedTuple):
    finding: Finding
    spread: Spread | None  # of its share


def _merge_accesses(findings: Sequence[Finding]) -> list[Access]:
    """Each merged access keeps the address of its first, and the threads of that one's process."""
    accesses = [access for finding in findings for access in finding.accesses]
    merged = []
    for alike in group_alike(accesses, access_identity):
        latency = weighted_mean((access.latency, access.count) for access in alike)
        tids = sorted(
            {tid for access in alike if access.pid == alike[0].pid for tid in access.tids}
        )
        merged.append(add_fields(alike, _ACCESS_COUNTS, latency=latency, tids=tids))
    return sorted(merged, key=lambda access: -access.count)


def _merge_stacks(findings: Sequence[Finding]) -> list[Stack]:
    total = sum(finding.count for finding in findings)
    stacks = [
        replace(stack, share=stack.share * (finding.count / total if total else 1 / len(findings)))
        for finding in findings
        for stack in finding.stacks
    ]
    groups = group_alike(stacks, lambda stack: (stack.truncated, *stack.frames))
    merged = [add_fields(alike, ("count", "share")) for alike in groups]
    return sorted(merged, key=lambda stack: -stack.share)[:MAX_STACKS]


def _merge_finding(alike: list[_RankFinding], parts: RankSummaries) -> _JobFinding:
    """The kind, the drawing and the advice are those of the rank with the largest share."""
    alike = sorted(alike, key=lambda one: -one.finding.share)
    findings = [one.finding for one in alike]
    shares: dict[Rank, float] = defaultdict(float)
    for rank, finding in alike:
        shares[rank] += finding.share

    accesses = _merge_accesses(findings)
    unlisted = max(finding.access_count - len(finding.accesses) for finding in findings)
    merged = add_fields(
        findings,
        ["count"],
        share=weighted_mean((shares.get(rank, 0), summary.total or 0) for rank, summary in parts),
        accesses=accesses[:MAX_LISTED_ACCESSES],
        access_count=len(accesses) + unlisted,
        speedup=None,
        stacks=_merge_stacks(findings),
    )

    def share_in(rank: Rank, summary: Summary) -> float | None:
        # A rank that could not judge has no share, and not a share of 0.
        return shares.get(rank, None if summary.doubts else 0)

    return _JobFinding(merged, spread_of((rank, share_in(rank, own)) for rank, own in parts))


def _merge_findings(parts: RankSummaries, min_share: float) -> list[_JobFinding]:
    """Keeps the findings that have `min_share` in any rank."""
    merged = []
    for match in match_by_identity([summary.findings for _, summary in parts]):
        alike = [_RankFinding(parts[run][0], one) for run, own in match.items() for one in own]
        merged.append(_merge_finding(alike, parts))
    kept = [one for one in merged if one.spread and one.spread.max >= min_share]
    return sorted(kept, key=lambda one: -one.finding.share)


def _merge_risks(summaries: Sequence[Summary], findings: Sequence[Finding]) -> list[Risk]:
    """An object is no longer a risk if some rank was unlucky, and has it as a finding."""
    found = {object_identity(finding.object) for finding in findings}
    risks = [risk for summary in summaries for risk in summary.risks]
    risks.sort(key=lambda risk: risk.cause != "alignment")
    firsts = [alike[0] for alike in group_alike(risks, risk_identity)]
    return [risk for risk in firsts if risk_identity(risk) not in found]


def _merge_instructions(summaries: Sequence[Summary]) -> list[Instruction]:
    instructions = [one for summary in summaries for one in summary.instructions]
    groups = group_alike(instructions, instruction_identity)
    merged = [add_fields(alike, _INSTRUCTION_COUNTS) for alike in groups]
    return sorted(
        merged, key=lambda one: (-one.false - one.true, -misses_of(one), -(one.samples or 0))
    )


def _merge_memory_totals(summaries: Sequence[Summary]) -> MemoryTotals:
    totals = [summary.memory for summary in summaries]
    latency = weighted_mean((one.latency, one.loads or 0) for one in totals)
    return add_fields(totals, _MEMORY_COUNTS, latency=latency)


def _merge_miss_totals(summaries: Sequence[Summary]) -> MissTotals | None:
    totals = [summary.misses for summary in summaries if summary.misses]
    if not totals:
        return None
    rate = weighted_mean((one.contention_rate, one.accesses or 0) for one in totals)
    return add_fields(totals, _MISS_COUNTS, contention_rate=rate)


def _merge_doubts(parts: RankSummaries) -> list[Doubt]:
    """Returns one doubt for each cause, in the words of the first rank that has it."""
    first_messages: dict[Cause, str] = {}
    ranks: dict[Cause, dict[Rank, None]] = defaultdict(dict)
    for rank, summary in parts:
        for doubt in summary.doubts:
            first_messages.setdefault(doubt.cause, doubt.message)
            ranks[doubt.cause][rank] = None
    return [
        Doubt(cause, f"{name_ranks(list(ranks[cause]))}: {message}")
        for cause, message in first_messages.items()
    ]


def _why_not_measured(parts: RankSummaries) -> str | None:
    """The job has no total if any rank has none."""
    reasons = [(rank, [own.not_measured] if own.not_measured else []) for rank, own in parts]
    return " ".join(distinct_notes(reasons)) or None


def _cache_caveats(parts: RankSummaries) -> list[str]:
    if len({own.cache for _, own in parts}) == 1:
        return []
    first, _ = parts[0]
    return [f"The ranks modelled different caches. Only that of rank {first.rank} is named."]


def merge_summaries(
    parts: RankSummaries, min_share: float, unreadable: Sequence[str]
) -> tuple[Summary, list[Spread | None]]:
    """Returns the job's summary, and the spread of each finding's share.

    `unreadable` has a message for each file that was left out.
    """
    summaries = [summary for _, summary in parts]
    merged = _merge_findings(parts, min_share)
    findings = with_ids(one.finding for one in merged)
    doubts = [Doubt(Cause.DROPPED, message) for message in unreadable] + _merge_doubts(parts)
    cache_caveats = _cache_caveats(parts)
    # A summary's doubts are the first of its notes.
    remarks = merge_notes([(rank, own.notes[len(own.doubts) :]) for rank, own in parts])
    summary = add_fields(
        summaries,
        ("total", "lost", "throttled", "threads"),
        not_measured=_why_not_measured(parts),
        coverage=weighted_mean((one.coverage, one.total or 0) for one in summaries),
        verdict=verdict_of(findings, doubts),
        notes=[doubt.message for doubt in doubts] + cache_caveats + remarks,
        doubts=doubts,
        caveats=cache_caveats + distinct_notes([(rank, own.caveats) for rank, own in parts]),
        single_threaded=all(one.single_threaded for one in summaries),
        status=job_status([one.status for one in summaries]),
        seconds=max(one.seconds for one in summaries),
        memory=_merge_memory_totals(summaries),
        misses=_merge_miss_totals(summaries),
        findings=findings,
        risks=_merge_risks(summaries, findings),
        instructions=_merge_instructions(summaries),
        thread_matrix=[],
        waiting=None,
        waiting_not_measured="Waits are not merged. The report on one rank's file has them.",
        thread_names={tid: name for one in summaries for tid, name in one.thread_names.items()},
    )
    return summary, [one.spread for one in merged]


def merge_groupings(groupings: Sequence[Grouping]) -> Grouping:
    first = groupings[0]
    label_names = first.columns[: first.label_count]
    count_names = first.columns[first.label_count :]
    all_rows = [row for grouping in groupings for row in grouping.rows]
    rows = []
    for alike in group_alike(all_rows, lambda row: tuple(row[name] for name in label_names)):
        totals = {name: total(row.get(name) for row in alike) for name in count_names}
        rows.append(alike[0] | totals)
    rows.sort(key=lambda row: (-row["false"] - row["true"], -row[count_names[0]]))
    single_threaded = all(grouping.single_threaded for grouping in groupings)
    return replace(first, rows=rows, row_count=len(rows), single_threaded=single_threaded)
