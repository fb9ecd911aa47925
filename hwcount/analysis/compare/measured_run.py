"""What a comparison needs to know of one sharing run, or of all a job's ranks."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from hwcount._util.columns import Column
from hwcount.analysis.classify.reasons import FALSE
from hwcount.analysis.compare.stable_names import (
    UNNAMED_FUNCTION,
    stable_function,
)
from hwcount.analysis.results import CostUnit, Identity, Summary
from hwcount.analysis.verdict.identities import Identifier
from hwcount.analysis.verdict.runtime_objects import runtime_object
from hwcount.analysis.verdict.sampled_doubts import count_concurrent_samples
from hwcount.analysis.verdict.selection import contended_objects
from hwcount.analysis.views import View
from hwcount.analysis.waits.moments import State, pause_at
from hwcount.analysis.waits.results import Waiting
from hwcount.data.capabilities import Evidence
from hwcount.data.code import users_frame

_MAX_OBJECTS = 1000  # of one run. The costliest are kept.


@dataclass(frozen=True)
class Contention:
    """One contended object, even if it is too small to be a finding."""

    identity: Identity
    count: int
    cost: float


@dataclass(frozen=True)
class MeasuredRun:
    summary: Summary
    evidence: Evidence
    unit: CostUnit
    whole_cost: float
    contentions: list[list[Contention]]  # for each rank
    work: Counter[str]  # the samples or accesses of each function
    names: str  # the best that the user's code has: "debug information", "symbols" or "no symbols"
    apart: float  # the part of their time together for which its threads were kept on one CPU
    waitings: list[Waiting]  # of each rank that has one

    @property
    def is_modelled(self) -> bool:
        return self.evidence is Evidence.MODEL_COUNTS

    @property
    def share_outside_findings(self) -> float:
        cost = sum(one.cost for own in self.contentions for one in own)
        in_findings = sum(finding.share for finding in self.summary.findings)
        return cost / self.whole_cost - in_findings if cost else 0

    @property
    def is_serial(self) -> bool:
        """A main thread that only starts one other and joins it does not count."""
        if self.waitings:
            return all(waiting.threads < 2 for waiting in self.waitings)
        return self.summary.threads == 1


def _apart_part(view: View) -> float:
    recording = view.whole.recording
    if recording.model or not len(recording.samples) or len(recording.catalogue.threads) < 2:
        return 0
    if (states := view.whole.thread_states) is None:
        return 1 - count_concurrent_samples(recording) / len(recording.samples)
    assert recording.scheduling
    moments = states.moments
    # The states alone would not do, as a thread that spins counts as spinning even off its CPU.
    tids, times = states.lives.tid[moments.life], moments.step * states.step_ns
    is_paused = pause_at(recording.scheduling, tids, times) >= 0
    wants_cpu = ~np.isin(moments.state, (State.BLOCKED, State.IDLE))
    wanting = np.bincount(moments.step, wants_cpu)
    running = np.bincount(moments.step, wants_cpu & ~is_paused)[wanting > 1]
    return float(np.mean(running[running > 0] == 1)) if running.any() else 0


def _costliest_objects(view: View) -> list[tuple[int, Column]]:
    contended = np.flatnonzero(view.classes.of_access >= FALSE).astype(np.int32)
    count = view.evidence.weights.count
    objects = [(number, rows) for number, rows in contended_objects(view, contended) if count(rows)]
    return sorted(objects, key=lambda one: -count(one[1]))[:_MAX_OBJECTS]


def _contentions(view: View) -> Iterator[Contention]:
    weights, identifier = view.evidence.weights, Identifier(view)
    for number, rows in _costliest_objects(view):
        found = view.recording.catalogue.objects[number]
        name = found.access_path.name if found.access_path else found.name
        runtimes = runtime_object(view, rows, name)
        identity = runtimes.identity if runtimes else identifier.identity(found, rows)
        yield Contention(identity, weights.count(rows), weights.share(rows) * weights.whole_cost)


def _work_by_function(view: View) -> Counter[str]:
    """A library's work counts also for the user's function that called it."""
    recording, catalogue = view.recording, view.recording.catalogue
    counts = view.evidence.counts_by_instruction(view.classes)
    amounts = counts.get("accesses", counts.get("samples", counts["false"] + counts["true"]))
    work: Counter[str] = Counter()
    for code in np.flatnonzero(amounts).tolist():
        for name in {frame.function for frame in catalogue.code[code].frames}:
            work[name] += int(amounts[code])
    for chain in np.unique(recording.samples.callers).tolist():
        if frames := catalogue.frames(chain):
            work[frames[users_frame(frames)].function] += 1
    stable: Counter[str] = Counter()
    for name, amount in work.items():
        stable[stable_function(name)] += amount
    return stable


def _best_names(view: View) -> str:
    frames = (frame for code in view.recording.catalogue.code for frame in code.frames)
    own = {frame for frame in frames if not frame.library}
    if any(frame.line for frame in own):
        return "debug information"
    names = {stable_function(frame.function) for frame in own}
    return "no symbols" if names == {UNNAMED_FUNCTION} else "symbols"


def measure(view: View, summary: Summary) -> MeasuredRun:
    catalogue, weights = view.recording.catalogue, view.evidence.weights
    return MeasuredRun(
        summary=summary,
        evidence=catalogue.run.capabilities.evidence,
        unit=weights.cost_unit,
        whole_cost=weights.whole_cost,
        contentions=[list(_contentions(view))],
        work=_work_by_function(view),
        names=_best_names(view),
        apart=_apart_part(view),
        waitings=[summary.waiting] if summary.waiting else [],
    )


def add_ranks(ranks: Sequence[MeasuredRun], job: Summary) -> MeasuredRun:
    return replace(
        ranks[0],
        summary=job,
        whole_cost=sum(rank.whole_cost for rank in ranks),
        contentions=[own for rank in ranks for own in rank.contentions],
        work=sum((rank.work for rank in ranks), Counter()),
        apart=sum(rank.apart for rank in ranks) / len(ranks),
        waitings=[own for rank in ranks for own in rank.waitings],
    )
