"""Whether a run saw enough for the absence of findings to mean something."""

from dataclasses import dataclass

import numpy as np

from hwcount._util.columns import groups
from hwcount.analysis.classify.exact import doubts_about, why_apart
from hwcount.analysis.classify.hardware import from_other_cores, memory_totals
from hwcount.analysis.classify.rules import FALSE, UNJUDGED
from hwcount.analysis.classify.sampled import Classes
from hwcount.analysis.verdict.weights import MIN_SAMPLES, may_matter
from hwcount.data.doubts import Cause, Doubt
from hwcount.data.recording import Recording
from hwcount.defaults import MIN_SHARE

CLEAN_SAMPLES = 200
CLEAN_COVERAGE = 0.5
CLEAN_CONCURRENT_SAMPLES = 100
MAX_UNJUDGED = 0.5
_NOTABLE_UNJUDGED = 0.05
_NOTABLE_TRANSFERS = 10
_NOTABLE_COVERAGE = 0.9
_NOTABLE_CONCURRENCY = 0.25
# The kernel's own account of user time is sampled at its tick, so it is only so good.
_ACCOUNTING_SLACK = 0.8
_ACCOUNTING_SLACK_SECONDS = 0.03
_UNREACHED = (
    "A thread that ends within one sampling period gives none; a higher --frequency reaches "
    "shorter ones"
)
_UNREACHED_BY_SIGNALS = (
    "The signal source misses static programs, those started with a cleared environment, very "
    "short threads and, in a `with` block, threads that block every signal"
)


@dataclass(frozen=True)
class Sufficiency:
    coverage: float | None
    doubts: list[Doubt]
    remarks: list[str]

    def doubt(self, cause: Cause, message: str, serious: bool = True) -> None:
        """One that is not serious is only a remark, and leaves the verdict alone."""
        if serious:
            self.doubts.append(Doubt(cause, message))
        else:
            self.remarks.append(message)


def for_more_samples(recording: Recording) -> str:
    if recording.hardware is not None:  # it may come from perf, whose flags differ
        return "Give it more work, or sample more often"
    fixed_rate = recording.catalogue.run.capabilities.fixed_rate
    return "Give it more work" + ", or sample at a higher frequency" * (not fixed_rate)


def _concurrent_samples(recording: Recording) -> int:
    """Those taken while another thread of the program was on a CPU."""
    samples, run_intervals = recording.samples, recording.run_intervals
    running = np.searchsorted(np.sort(run_intervals.start), samples.time, "right")
    running -= np.searchsorted(np.sort(run_intervals.end), samples.time)
    stints_of = dict(groups(run_intervals.thread))
    for thread, rows in groups(samples.thread):
        if thread in stints_of:
            own, times = run_intervals.take(stints_of[thread]), samples.time[rows]
            running[rows] -= np.searchsorted(own.start, times, "right")
            running[rows] += np.searchsorted(own.end, times)
    return int((running > 0).sum())


def _judge_concurrency(recording: Recording, found: Sufficiency) -> None:
    total, cause = len(recording.samples), why_apart(recording)
    concurrent = _concurrent_samples(recording)
    if len(recording.catalogue.threads) == 1:
        message = "Only one thread was sampled, so there was nothing to share with."
        found.doubt(Cause.NOT_PARALLEL, message)
    elif concurrent == 0:
        found.doubt(Cause.NOT_PARALLEL, f"The threads never ran at the same time: {cause}.")
    elif concurrent < max(CLEAN_CONCURRENT_SAMPLES, _NOTABLE_CONCURRENCY * total):
        found.doubt(
            Cause.NOT_PARALLEL,
            f"Threads ran at the same time in only {concurrent:,} of {total:,} samples: {cause}. "
            "Sharing shows only while they do.",
            serious=concurrent < CLEAN_CONCURRENT_SAMPLES,
        )


def _judge_spread(recording: Recording, classes: Classes, found: Sufficiency) -> None:
    thin = (classes.of_access == UNJUDGED) & recording.accesses.charged
    part = thin.sum() / len(recording.samples)
    if part >= _NOTABLE_UNJUDGED and may_matter(recording, thin):
        objects = recording.blocks.object[recording.access_blocks[thin]]
        largest = recording.catalogue.objects[np.bincount(objects).argmax()]
        name = "the blocks from " * bool(largest.site) + largest.label
        found.doubt(
            Cause.UNCLASSIFIED,
            f"{part:.0%} of the samples are on data that several threads use and write, chiefly "
            f"{name}, with too few on each cache line to judge. {for_more_samples(recording)}.",
            serious=part > MAX_UNJUDGED,
        )


def _judge_hardware(recording: Recording, classes: Classes, found: Sufficiency) -> None:
    accesses, totals = recording.accesses, memory_totals(recording, slice(None))
    if totals.stores == 0:
        message = "No stores were sampled, so sharing that only writes cannot be seen."
        found.doubt(Cause.TOO_FEW_SAMPLES, message)
    taken = from_other_cores(recording, accesses.sample)
    unclassed = taken & (classes.of_access < FALSE)
    open_count = int(unclassed.sum())
    notable_count = max(_NOTABLE_TRANSFERS, _NOTABLE_UNJUDGED * (totals.loads or 0))
    if open_count >= notable_count and may_matter(recording, unclassed):
        found.doubt(
            Cause.UNCLASSIFIED,
            f"{open_count:,} loads took their line from another core, with too few samples of "
            "other threads on those lines to tell true sharing from false.",
        )
    if (accesses.size[classes.of_access >= FALSE] == 0).any():
        found.remarks.append(
            "Without the code, the width of an access is unknown: only its first byte was compared."
        )


def _sampled_part(recording: Recording) -> float:
    run, total = recording.catalogue.run, len(recording.samples)
    sampled_seconds, user_seconds = total * (run.typical_gap_ns or 0) / 1e9, run.user_seconds or 0
    if recording.hardware is not None:  # the hardware samples by events, not by time
        user_seconds = 0
    if sampled_seconds + _ACCOUNTING_SLACK_SECONDS < _ACCOUNTING_SLACK * user_seconds:
        return sampled_seconds / user_seconds
    return total / (total + run.lost) if total else 1


def _explain_coverage(
    recording: Recording, coverage: float, understood: float, cause_is_known: bool
) -> str:
    run, sampled = recording.catalogue.run, _sampled_part(recording)
    cause = f"{1 - understood:.0%} of the samples are at accesses whose address could not be had"
    if sampled < understood:
        seconds = (run.user_seconds or 0) * (1 - sampled)
        cause = f"{seconds:.2f} s of the program's user time, or {1 - sampled:.0%}, gave no samples"
        if not cause_is_known:
            cause += ". " + (
                _UNREACHED_BY_SIGNALS if run.capabilities.needs_preload else _UNREACHED
            )
    return f"Coverage is {coverage:.0%}: {cause}."


def _judge_losses(recording: Recording, found: Sufficiency) -> None:
    run = recording.catalogue.run
    if run.lost:
        # Losses come in bursts, so they matter once they could have held a whole finding.
        finding_size = max(MIN_SAMPLES, MIN_SHARE * (len(recording.samples) + run.lost))
        found.doubt(
            Cause.DROPPED,
            f"{run.lost:,} samples or other records were lost because a buffer was full; "
            "a lower --frequency avoids that.",
            serious=run.lost >= finding_size,
        )
    if run.throttled:
        found.remarks.append(
            f"The kernel throttled sampling {run.throttled:,} times; "
            "a lower --frequency avoids that."
        )


def judge_sufficiency(recording: Recording, classes: Classes) -> Sufficiency:
    run, total = recording.catalogue.run, len(recording.samples)
    if recording.model:
        # Where a part of the run was not seen, that explains why the rest looks thin.
        return Sufficiency(None, [*run.doubts] or doubts_about(recording), [])
    understood = float(recording.samples.understood.mean()) if total else 1
    sampled = _sampled_part(recording)
    coverage = understood * sampled if total or not sampled else None
    found = Sufficiency(coverage, [*run.doubts], [])
    _judge_losses(recording, found)
    partly_unseen = bool(found.doubts) or sampled < CLEAN_COVERAGE
    if coverage is not None and coverage < _NOTABLE_COVERAGE:
        message = _explain_coverage(recording, coverage, understood, bool(found.doubts))
        found.doubt(Cause.LOW_COVERAGE, message, serious=coverage < CLEAN_COVERAGE)
    if total >= CLEAN_SAMPLES:
        _judge_spread(recording, classes, found)
    # More work, or more threads, would not help a run whose work was not seen.
    if not partly_unseen and total >= CLEAN_SAMPLES:
        _judge_concurrency(recording, found)
    elif not partly_unseen:
        found.doubt(
            Cause.TOO_FEW_SAMPLES,
            f"The run is too short to judge: ruling sharing out takes {CLEAN_SAMPLES} samples, "
            f"and it gave {total}. {for_more_samples(recording)}.",
        )
    if recording.hardware is not None:
        _judge_hardware(recording, classes, found)
    return found


def judge_part(part: Recording, whole: Sufficiency) -> Sufficiency:
    """A part of a run is no better known than the run."""
    found, total = Sufficiency(whole.coverage, [*whole.doubts], [*whole.remarks]), len(part.samples)
    if not total:
        slots = " The exact source keeps only whole slots of time, of 2 ms or more." * bool(
            part.model
        )
        message = f"Nothing was seen in the chosen part of the run.{slots}"
        found.doubts.insert(0, Doubt(Cause.TOO_FEW_SAMPLES, message))
    elif not part.model and total < CLEAN_SAMPLES:
        found.doubt(
            Cause.TOO_FEW_SAMPLES,
            f"The chosen part is too small to judge: ruling sharing out takes {CLEAN_SAMPLES} "
            f"samples, and it has {total}.",
        )
    elif not part.model and not found.doubts:
        _judge_concurrency(part, found)
    return found
