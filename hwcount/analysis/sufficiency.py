"""Whether a run saw enough for the absence of findings to mean something."""

from dataclasses import dataclass

import numpy as np

from hwcount.analysis.classification import Classes
from hwcount.analysis.exact import doubts_about, why_apart
from hwcount.analysis.rules import FALSE, UNJUDGED
from hwcount.analysis.transfers import from_other_cores, memory_totals
from hwcount.columns import groups
from hwcount.recording.model import Recording

CLEAN_SAMPLES = 200
CLEAN_COVERAGE = 0.5
CLEAN_CONCURRENT_SAMPLES = 100
MOST_UNJUDGED = 0.5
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
    doubts: list[str]  # each rules out "clean"
    remarks: list[str]


def for_more_samples(recording: Recording) -> str:
    if recording.details is not None:  # it may come from perf, whose flags differ
        return "Give it more work, or sample more often"
    fixed_rate = recording.catalogue.run.source == "signal"
    return "Give it more work" + ", or sample at a higher frequency" * (not fixed_rate)


def _concurrent_samples(recording: Recording) -> int:
    """Those taken while another thread of the program was on a CPU."""
    samples, stints = recording.samples, recording.stints
    running = np.searchsorted(np.sort(stints.start), samples.time, "right")
    running -= np.searchsorted(np.sort(stints.end), samples.time)
    stints_of = dict(groups(stints.thread))
    for thread, rows in groups(samples.thread):
        if thread in stints_of:
            own, times = stints.take(stints_of[thread]), samples.time[rows]
            running[rows] -= np.searchsorted(own.start, times, "right")
            running[rows] += np.searchsorted(own.end, times)
    return int((running > 0).sum())


def _judge_concurrency(recording: Recording, found: Sufficiency) -> None:
    total, cause = len(recording.samples), why_apart(recording)
    concurrent = _concurrent_samples(recording)
    if len(recording.catalogue.threads) == 1:
        found.doubts.append("Only one thread was sampled, so there was nothing to share with.")
    elif concurrent == 0:
        found.doubts.append(f"The threads never ran at the same time: {cause}.")
    elif concurrent < max(CLEAN_CONCURRENT_SAMPLES, _NOTABLE_CONCURRENCY * total):
        notes = found.doubts if concurrent < CLEAN_CONCURRENT_SAMPLES else found.remarks
        notes.append(
            f"Threads ran at the same time in only {concurrent:,} of {total:,} samples: {cause}. "
            "Sharing shows only while they do."
        )


def _judge_spread(recording: Recording, classes: Classes, found: Sufficiency) -> None:
    thin = (classes.of_access == UNJUDGED) & recording.accesses.charged
    part = thin.sum() / len(recording.samples)
    if part >= _NOTABLE_UNJUDGED:
        objects = recording.blocks.object[recording.access_blocks[thin]]
        largest = recording.catalogue.objects[np.bincount(objects).argmax()]
        name = "the blocks from " * bool(largest.site) + largest.label
        (found.doubts if part > MOST_UNJUDGED else found.remarks).append(
            f"{part:.0%} of the samples are on data that several threads use and write, chiefly "
            f"{name}, with too few on each cache line to judge. {for_more_samples(recording)}."
        )


def _judge_hardware(recording: Recording, classes: Classes, found: Sufficiency) -> None:
    accesses, totals = recording.accesses, memory_totals(recording, slice(None))
    if totals.stores == 0:
        found.doubts.append("No stores were sampled, so sharing that only writes cannot be seen.")
    taken = from_other_cores(recording, accesses.sample)
    open_count = int((taken & (classes.of_access < FALSE)).sum())
    if open_count >= max(_NOTABLE_TRANSFERS, _NOTABLE_UNJUDGED * (totals.loads or 0)):
        found.doubts.append(
            f"{open_count:,} loads took their line from another core, with too few samples of "
            "other threads on those lines to tell true sharing from false."
        )
    if (accesses.size[classes.of_access >= FALSE] == 0).any():
        found.remarks.append(
            "Without the code, the width of an access is unknown: only its first byte was compared."
        )


def _sampled_part(recording: Recording) -> float:
    run, total = recording.catalogue.run, len(recording.samples)
    sampled_seconds, user_seconds = total * run.period / 1e9, run.user_seconds or 0
    if sampled_seconds + _ACCOUNTING_SLACK_SECONDS < _ACCOUNTING_SLACK * user_seconds:
        return sampled_seconds / user_seconds
    return total / (total + run.lost) if total else 1


def _explain_coverage(recording: Recording, coverage: float, understood: float) -> str:
    run, sampled = recording.catalogue.run, _sampled_part(recording)
    cause = f"{1 - understood:.0%} of the samples are at accesses whose address could not be had"
    if sampled < understood:
        seconds = (run.user_seconds or 0) * (1 - sampled)
        cause = (
            f"{seconds:.2f} s of the program's user time, or {1 - sampled:.0%}, gave no samples. "
        )
        cause += _UNREACHED_BY_SIGNALS if run.source == "signal" else _UNREACHED
    return f"Coverage is {coverage:.0%}: {cause}."


def judge_sufficiency(recording: Recording, classes: Classes) -> Sufficiency:
    if recording.exact:
        return Sufficiency(None, doubts_about(recording), [])
    run, total = recording.catalogue.run, len(recording.samples)
    understood = float(recording.samples.understood.mean()) if total else 1
    sampled = _sampled_part(recording)
    coverage = understood * sampled if total or not sampled else None
    found = Sufficiency(coverage, [], [])
    if run.lost:
        found.remarks.append(
            f"{run.lost:,} samples or other records were lost because a buffer was full; "
            "a lower --frequency avoids that."
        )
    if run.throttled:
        found.remarks.append(
            f"The kernel throttled sampling {run.throttled:,} times; "
            "a lower --frequency avoids that."
        )
    if coverage is not None and coverage < _NOTABLE_COVERAGE:
        notes = found.doubts if coverage < CLEAN_COVERAGE else found.remarks
        notes.append(_explain_coverage(recording, coverage, understood))
    if total < CLEAN_SAMPLES:
        found.doubts.append(
            f"The run is too short to judge: ruling sharing out takes {CLEAN_SAMPLES} samples, "
            f"and it gave {total}. {for_more_samples(recording)}."
        )
    else:
        _judge_concurrency(recording, found)
        _judge_spread(recording, classes, found)
    if recording.details is not None:
        _judge_hardware(recording, classes, found)
    return found


def judge_part(part: Recording, whole: Sufficiency) -> Sufficiency:
    """A part of a run is no better known than the run."""
    found, total = Sufficiency(whole.coverage, [*whole.doubts], [*whole.remarks]), len(part.samples)
    if not total:
        slots = " The exact source keeps only whole slots of time, of 2 ms or more." * bool(
            part.exact
        )
        found.doubts.insert(0, f"Nothing was seen in the chosen part of the run.{slots}")
    elif not part.exact and total < CLEAN_SAMPLES:
        found.doubts.append(
            f"The chosen part is too small to judge: ruling sharing out takes {CLEAN_SAMPLES} "
            f"samples, and it has {total}."
        )
    elif not part.exact and not found.doubts:
        _judge_concurrency(part, found)
    return found
