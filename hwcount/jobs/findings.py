"""Ranks' summaries as one. Addresses differ between ranks, so things are matched by their names."""

from collections.abc import Sequence
from dataclasses import fields, replace
from itertools import islice
from typing import NamedTuple

from hwcount.analysis.explore.grouping import Grouping
from hwcount.analysis.results import Access, Finding, Instruction, MissTotals, Summary
from hwcount.analysis.summary import verdict_of
from hwcount.analysis.verdict.findings import MAX_LISTED, kind_of
from hwcount.data.doubts import Cause, Doubt
from hwcount.jobs.ranks import Rank, Spread, listed, merged_notes, spread_of
from hwcount.jobs.sums import gathered, mean, summed, total

Parts = Sequence[tuple[Rank, Summary]]
_ACCESS_COUNTS = ("count", "seen", "hitm_local", "hitm_remote", "peer", "invalidations")
_INSTRUCTION_COUNTS = [field.name for field in fields(Instruction)[6:]]


class _Found(NamedTuple):
    rank: Rank
    finding: Finding


def _identity(finding: Finding) -> object:
    shared, top = finding.object, finding.accesses[0]
    if shared.allocated_at or shared.storage == "global":
        return shared.storage, shared.allocated_at or shared.name
    return shared.storage, top.function, top.file, top.line


def _accesses(accesses: Sequence[Access]) -> list[Access]:
    """Each keeps the address and the threads of its first."""
    keyed = (((a.function, a.file, a.line, a.field, a.op, a.kind), a) for a in accesses)
    merged = [
        summed(same, _ACCESS_COUNTS, latency=mean((a.latency, a.count) for a in same))
        for same in gathered(keyed)
    ]
    return sorted(merged, key=lambda access: -access.count)


def _finding(found: list[_Found], parts: Parts) -> tuple[Finding, Spread | None]:
    """Its picture and its advice are those of the rank with the largest share."""
    found = sorted(found, key=lambda one: -one.finding.share)
    findings, shares = [one.finding for one in found], dict[Rank, float]()
    for one in found:
        shares[one.rank] = shares.get(one.rank, 0) + one.finding.share
    accesses = _accesses([access for finding in findings for access in finding.accesses])
    false, true = (
        sum(a.count + (a.invalidations or 0) for a in accesses if a.kind == kind)
        for kind in ("false", "true")
    )
    merged = summed(
        findings,
        ["count"],
        kind=kind_of(false, true),
        share=mean((shares.get(rank, 0), summary.total) for rank, summary in parts),
        accesses=accesses[:MAX_LISTED],
        access_count=len(accesses) + max(f.access_count - len(f.accesses) for f in findings),
        speedup=None,
    )
    # A rank that could not judge has no share, and not a share of 0.
    return merged, spread_of((r, shares.get(r, None if s.doubts else 0)) for r, s in parts)


def _misses(summaries: Sequence[Summary]) -> MissTotals | None:
    if not (parts := [summary.misses for summary in summaries if summary.misses]):
        return None
    rate = mean((part.contention_rate, part.accesses or 0) for part in parts)
    return summed(parts, [field.name for field in fields(MissTotals)[:-1]], contention_rate=rate)


def _doubts(parts: Parts) -> list[Doubt]:
    """One for each cause, in the words of the first rank that has it."""
    keyed = ((doubt.cause, (rank, doubt)) for rank, summary in parts for doubt in summary.doubts)
    merged = []
    for same in gathered(keyed):
        ranks, first = list(dict.fromkeys(rank for rank, _ in same)), same[0][1]
        merged.append(Doubt(first.cause, f"{listed(ranks)}: {first.message}"))
    return merged


def merge_summaries(
    parts: Parts, min_share: float, left_out: Sequence[str]
) -> tuple[Summary, list[Spread | None]]:
    """Also returns each finding's spread. One is kept if it has `min_share` in any rank."""
    summaries = [summary for _, summary in parts]
    found = ((_identity(f), _Found(r, f)) for r, s in parts for f in s.findings)
    merged = [_finding(same, parts) for same in gathered(found)]
    kept = [(finding, spread) for finding, spread in merged if spread and spread.max >= min_share]
    kept.sort(key=lambda pair: -pair[0].share)
    findings = [finding for finding, _ in kept]
    doubts = [*(Doubt(Cause.DROPPED, reason) for reason in left_out), *_doubts(parts)]
    remarks = merged_notes([(r, s.notes[len(s.doubts) :]) for r, s in parts])
    if len(programs := dict.fromkeys(s.command[0] for s in summaries if s.command)) > 1:
        remarks.append(
            f"The files are of different programs, such as {' and '.join(islice(programs, 2))}."
        )
    keyed = (((i.module, i.offset, i.function), i) for s in summaries for i in s.instructions)
    instructions = [summed(same, _INSTRUCTION_COUNTS) for same in gathered(keyed)]
    memories = [summary.memory for summary in summaries]
    memory_counts = {field.name for field in fields(memories[0])} - {"latency"}
    summary = summed(
        summaries,
        ("total", "lost", "throttled", "threads"),
        coverage=mean((s.coverage, s.total) for s in summaries),
        verdict=verdict_of(findings, doubts),
        notes=[*(doubt.message for doubt in doubts), *remarks],
        doubts=doubts,
        status=next((s.status for s in summaries if s.status), summaries[0].status),
        seconds=max(summary.seconds for summary in summaries),
        memory=summed(
            memories, memory_counts, latency=mean((m.latency, m.loads or 0) for m in memories)
        ),
        misses=_misses(summaries),
        findings=findings,
        instructions=sorted(instructions, key=lambda i: (-i.false - i.true, -(i.samples or 0))),
        thread_matrix=[],
    )
    return summary, [spread for _, spread in kept]


def merge_groupings(groupings: Sequence[Grouping]) -> Grouping:
    columns, split = groupings[0].columns, groupings[0].label_count
    keyed = ((tuple(row.values())[:split], row) for one in groupings for row in one.rows)
    rows = [
        same[0] | {name: total(row.get(name) for row in same) for name in columns[split:]}
        for same in gathered(keyed)
    ]
    rows.sort(key=lambda row: (-row["false"] - row["true"], -row[columns[split]]))
    return replace(groupings[0], rows=rows, row_count=len(rows))
