"""The checks that a sampled run must pass to be clean."""

from dataclasses import dataclass

import numpy as np

from hwcount._util.columns import Column, distinct_values, groups
from hwcount.analysis.classify import thresholds
from hwcount.analysis.classify.line_accesses import objects_of
from hwcount.analysis.classify.reasons import UNJUDGED, Classes
from hwcount.analysis.classify.spin_waits import doubt_about_spins
from hwcount.analysis.plurals import plural
from hwcount.analysis.verdict.lost_addresses import (
    LostAddresses,
    bound_lost_addresses,
    others_write_during,
)
from hwcount.analysis.verdict.sufficiency import NOTHING_CHOSEN, Sufficiency, why_not_parallel
from hwcount.analysis.verdict.weights import Weights
from hwcount.data.doubts import Cause, Doubt
from hwcount.data.objects import DataObject
from hwcount.data.recording import Recording
from hwcount.data.scheduling import PauseCause
from hwcount.defaults import MIN_SHARE

_WHY_UNSAMPLED = (
    "A thread that ends within one sampling period is never sampled. A higher --frequency reaches "
    "shorter threads."
)
_WHY_UNSAMPLED_WITH_PRELOAD = (
    "The {source} source cannot see static programs, programs started with a cleared environment, "
    "or very short threads and bursts of work. In a `with` block it also misses threads that block "
    "every signal."
)


def count_concurrent_samples(recording: Recording) -> int:
    """Returns how many samples were taken while another thread of the program was on a CPU."""
    samples = recording.samples
    intervals = recording.run_intervals
    running = np.searchsorted(np.sort(intervals.start), samples.time, "right")
    running -= np.searchsorted(np.sort(intervals.end), samples.time)
    intervals_of_thread = dict(groups(intervals.thread))
    for thread, rows in groups(samples.thread):
        if thread in intervals_of_thread:  # take away the sampled thread itself
            own = intervals.take(intervals_of_thread[thread])
            times = samples.time[rows]
            running[rows] -= np.searchsorted(own.start, times, "right")
            running[rows] += np.searchsorted(own.end, times)
    return int((running > 0).sum())


def _why_not_concurrent(recording: Recording) -> str:
    run, scheduling = recording.catalogue.run, recording.scheduling
    if not scheduling or run.capabilities.infers_pauses or run.cpus == 1:
        return why_not_parallel(run)
    pauses = scheduling.pauses.take(scheduling.pauses.cause == PauseCause.PREEMPTED)
    if (pauses.end - pauses.start).sum() / 1e9 > thresholds.MIN_LEADING_LOSS * run.seconds:
        return "They were ready to, but the other CPUs were busy."
    return "They took turns."


def _name_of(found: DataObject) -> str:
    return f"the blocks from {found.label}" if found.site else found.label


@dataclass(frozen=True)
class SampleChecker:
    recording: Recording
    weights: Weights
    remedy: str  # a sentence that says how to get more samples
    seconds_due: float  # the CPU time that should have given samples

    def check_run(self, classes: Classes, line_size: int) -> Sufficiency:
        total = len(self.recording.samples)
        lost = bound_lost_addresses(self.recording, line_size)
        understood = float((~lost.unexplained).mean()) if total else 1
        sampled = self._sampled_part()
        # A run with no samples has a coverage only if it should have had some.
        coverage = understood * sampled if total or not sampled else None

        found = Sufficiency(coverage, [*self.recording.catalogue.run.doubts])
        self._check_losses(found)
        partly_unseen = bool(found.doubts) or sampled < thresholds.CLEAN_COVERAGE
        self._check_coverage(understood, sampled, found)
        if total >= thresholds.CLEAN_SAMPLES:
            self._check_unjudged(classes, found)
            if message := doubt_about_spins(self.recording, classes.of_access):
                found.add_doubt(Cause.UNCLASSIFIED, message)
            if message := self._loads_from_written_object(lost):
                found.add_doubt(Cause.LOW_COVERAGE, message)
            elif understood >= thresholds.CLEAN_COVERAGE:  # or that is a doubt already
                self._check_unknown_instructions(lost, found)
        if partly_unseen:  # more work, or more threads, would not help
            return found
        if total >= thresholds.CLEAN_SAMPLES:
            self._check_concurrency(found)
        else:
            found.add_doubt(
                Cause.TOO_FEW_SAMPLES,
                f"The run is too short to judge. It gave {plural(total, 'sample')}, and ruling out "
                f"sharing takes {thresholds.CLEAN_SAMPLES}. {self.remedy}",
            )
        return found

    def check_part(self, whole: Sufficiency) -> Sufficiency:
        found = whole.for_part()
        total = len(self.recording.samples)
        if not total:
            found.doubts.insert(0, Doubt(Cause.TOO_FEW_SAMPLES, NOTHING_CHOSEN))
        elif total < thresholds.CLEAN_SAMPLES:
            found.add_doubt(
                Cause.TOO_FEW_SAMPLES,
                f"The chosen part is too small to judge. It has {plural(total, 'sample')}, and "
                f"ruling out sharing takes {thresholds.CLEAN_SAMPLES}.",
            )
        elif not found.doubts:
            self._check_concurrency(found)
        return found

    def check_small_objects(
        self, small: list[Column], min_share: float, has_findings: bool
    ) -> str | None:
        """Returns a doubt's message if objects with too few samples for a finding may matter."""
        message = self._small_objects_together(small, min_share)
        if not message and not has_findings:
            message = self._largest_small_object(small)
        return f"{message} {self.remedy}" if message else None

    def _small_objects_together(self, small: list[Column], min_share: float) -> str | None:
        rows = np.concatenate(small)
        count = self.weights.count(rows)
        share = self.weights.share(rows)
        needed = self.weights.min_finding_count
        if count < needed or share < max(thresholds.MIN_DOUBTFUL_SCATTERED_PART, min_share):
            return None
        return (
            f"{len(small):,} objects look contended, but none has the {needed} samples that a "
            f"finding needs. Together they have {count:,} samples, and a share of {share:.0%}."
        )

    def _largest_small_object(self, small: list[Column]) -> str | None:
        weights = self.weights
        counts = [weights.count(rows) for rows in small if weights.share(rows) >= MIN_SHARE]
        count = max(counts, default=0)
        if count < thresholds.MIN_DOUBTFUL_SAMPLES:
            return None
        return (
            f"Only {count} samples of one object look contended, and a finding needs "
            f"{weights.min_finding_count}."
        )

    def _sampled_part(self) -> float:
        """Returns the part of the run that gave samples."""
        run = self.recording.catalogue.run
        total = len(self.recording.samples)
        sampled_seconds = total * (run.typical_gap_ns or 0) / 1e9
        surely_due = thresholds.ACCOUNTING_SLACK_PART * self.seconds_due
        if sampled_seconds + thresholds.ACCOUNTING_SLACK_SECONDS < surely_due:
            return sampled_seconds / self.seconds_due
        return total / (total + run.lost) if total else 1

    def _check_losses(self, found: Sufficiency) -> None:
        run = self.recording.catalogue.run
        if run.lost:
            # Losses come in bursts, so they matter once they could have held a whole finding.
            taken = len(self.recording.samples) + run.lost
            finding_size = max(thresholds.MIN_FINDING_SAMPLES, MIN_SHARE * taken)
            lost = f"{run.lost:,} samples or other records were lost"
            if run.lost == 1:
                lost = "1 sample or other record was lost"
            found.add_doubt(
                Cause.DROPPED,
                f"{lost} because a buffer was full. A lower --frequency avoids that.",
                serious=run.lost >= finding_size,
            )
        if run.throttled:
            found.remarks.append(
                f"The kernel throttled sampling {plural(run.throttled, 'time')}. "
                "A lower --frequency avoids that."
            )

    def _check_coverage(self, understood: float, sampled: float, found: Sufficiency) -> None:
        coverage = found.coverage
        if coverage is None or coverage >= thresholds.NOTABLE_COVERAGE:
            return
        if sampled < understood:
            cause = self._explain_unsampled(1 - sampled, cause_is_known=bool(found.doubts))
        elif (~self.recording.samples.understood).sum() < thresholds.MIN_DOUBTFUL_SAMPLES:
            return  # a stray sample of a very short run, which is a doubt for its length
        else:
            cause = (
                f"hwcount could not work out which memory {1 - understood:.0%} of the samples "
                "touched."
            )
        found.add_doubt(
            Cause.LOW_COVERAGE,
            f"Coverage is {coverage:.0%}, because {cause}",
            serious=coverage < thresholds.CLEAN_COVERAGE,
        )

    def _explain_unsampled(self, part: float, cause_is_known: bool) -> str:
        run = self.recording.catalogue.run
        seconds = (run.user_seconds or 0) * part
        fact = f"{seconds:.2f} s of the program's user time ({part:.0%}) gave no samples."
        if cause_is_known:
            return fact
        if run.capabilities.needs_preload:
            return f"{fact} {_WHY_UNSAMPLED_WITH_PRELOAD.format(source=run.source)}"
        return f"{fact} {_WHY_UNSAMPLED}"

    def _loads_from_written_object(self, lost: LostAddresses) -> str | None:
        objects = lost.written_object[lost.written_object >= 0]
        part = len(objects) / len(self.recording.samples)
        if part <= thresholds.MAX_UNKNOWN_INSTRUCTION_PART:
            return None
        busiest = self.recording.catalogue.objects[np.bincount(objects).argmax()]
        return (
            f"{part:.0%} of the samples are on loads from data that another thread writes in or "
            f"beside, chiefly {_name_of(busiest)}. The loads overwrite their own index, so hwcount "
            "cannot tell which cache lines they touched. `--source exact` sees every address."
        )

    def _check_unknown_instructions(self, lost: LostAddresses, found: Sufficiency) -> None:
        samples = self.recording.samples
        unknown = np.flatnonzero(lost.unexplained)
        parts = np.bincount(samples.code[unknown]) / len(samples)
        hot = np.flatnonzero(parts > thresholds.MAX_UNKNOWN_INSTRUCTION_PART)
        for code in hot[np.argsort(-parts[hot])]:
            rows = unknown[samples.code[unknown] == code]
            if len(distinct_values(samples.thread[rows])) > 1:
                why = "Several threads run it"
            elif others_write_during(self.recording, rows):
                why = "Other threads write to memory meanwhile"
            else:
                continue
            frame = self.recording.catalogue.code[code].frames[0]
            place = f"{frame.function} at {frame.label}" if frame.line else frame.function
            found.add_doubt(
                Cause.LOW_COVERAGE,
                f"{parts[code]:.0%} of the samples are on one instruction of {place}, and hwcount "
                f"could not work out which memory it touched. {why}, so it may be contended. "
                "`--source exact` sees every address.",
            )
            return

    def _check_unjudged(self, classes: Classes, found: Sufficiency) -> None:
        recording = self.recording
        unjudged = (classes.of_access == UNJUDGED) & recording.accesses.charged
        part = unjudged.sum() / len(recording.samples)
        if part < thresholds.NOTABLE_UNJUDGED_PART or not self.weights.may_matter(unjudged):
            return
        busiest = recording.catalogue.objects[np.bincount(objects_of(recording, unjudged)).argmax()]
        found.add_doubt(
            Cause.UNCLASSIFIED,
            f"{part:.0%} of the samples are on data that several threads use and write, chiefly "
            f"{_name_of(busiest)}. There are too few on each cache line to tell whether it is "
            f"contended. {self.remedy}",
            serious=part > thresholds.MAX_UNJUDGED_PART,
        )

    def _check_concurrency(self, found: Sufficiency) -> None:
        catalogue = self.recording.catalogue
        if len(catalogue.threads) == 1:
            message = "Only one thread was sampled, and sharing takes at least two."
            found.add_doubt(Cause.NOT_PARALLEL, message)
            return
        total = len(self.recording.samples)
        concurrent = count_concurrent_samples(self.recording)
        too_few = concurrent < thresholds.CLEAN_CONCURRENT_SAMPLES
        why = _why_not_concurrent(self.recording)
        if concurrent == 0:
            found.add_doubt(Cause.NOT_PARALLEL, f"The threads never ran at the same time. {why}")
        elif too_few or concurrent < thresholds.NOTABLE_CONCURRENT_PART * total:
            found.add_doubt(
                Cause.NOT_PARALLEL,
                f"The threads ran at the same time in only {concurrent:,} of {total:,} samples, "
                f"and sharing shows only while they do. {why}",
                serious=too_few,
            )
