"""The checks that a run under the cache model must pass to be clean."""

import numpy as np

from hwcount.analysis.classify import thresholds
from hwcount.analysis.classify.line_accesses import cut_by_line, expand_line_masks
from hwcount.analysis.group_sums import (
    any_by_group,
    distinct_by_group,
    first_rows,
    group_numbers,
    sum_of_own_group,
)
from hwcount.analysis.verdict.shared_memory import shared_memory_doubts
from hwcount.analysis.verdict.sufficiency import Sufficiency, why_not_parallel
from hwcount.analysis.verdict.weights import Weights
from hwcount.data.doubts import Cause, Doubt
from hwcount.data.recording import Recording
from hwcount.data.run import Run
from hwcount.data.tables import MissRows, Samples


def _parallel_part(samples: Samples) -> float:
    """Returns the part of the slots of time in which threads were at work on different CPUs.

    Slots with only the first thread are left out, because they may be a serial phase.
    """
    slots = group_numbers(samples.time)
    several_cpus = distinct_by_group(slots, samples.cpu) > 1
    several_threads = distinct_by_group(slots, samples.thread) > 1
    with_a_later_thread = np.unique(slots[samples.thread != samples.thread.min()])
    return float((several_cpus & several_threads)[with_a_later_thread].mean())


def _has_line_used_in_turns(recording: Recording, miss_rows: MissRows, weights: Weights) -> bool:
    """Returns whether some line has enough writes, and enough accesses by a second thread, for a
    finding, but changed hands too seldom for one."""
    rows = np.arange(len(recording.accesses))
    accesses = cut_by_line(recording, rows, recording.catalogue.run.line_size)
    accesses, origins = expand_line_masks(accesses, miss_rows.lines[accesses.access])
    lines_in_row = np.bincount(origins)[origins]
    writes = miss_rows.writes[accesses.access] / lines_in_row
    reads = miss_rows.reads[accesses.access] / lines_in_row
    lines, _ = accesses.number_lines()
    needed = weights.min_finding_count

    users = group_numbers(lines, accesses.thread)
    is_heavy_user = sum_of_own_group(users, reads + writes) >= needed
    one_per_user = first_rows(lines, accesses.thread)
    heavy_users = np.bincount(lines[one_per_user], is_heavy_user[one_per_user])
    used_in_turns = (
        (heavy_users > 1)
        & (np.bincount(lines, writes) >= needed)
        & any_by_group(lines, miss_rows.repeated[accesses.access])
        & (np.bincount(lines, weights.counts[accesses.access]) < needed)
    )
    return bool(used_in_turns.any())


def _find_doubts(recording: Recording, miss_rows: MissRows, weights: Weights) -> list[Doubt]:
    samples = recording.samples
    if not len(samples):
        return [Doubt(Cause.TOO_FEW_SAMPLES, "No memory access was seen.")]
    # The other threads may be in another process, so this would explain the doubts below.
    if doubts := shared_memory_doubts(recording, miss_rows, weights.min_finding_count):
        return doubts
    if len(np.unique(samples.thread)) == 1:
        message = "Only one thread was seen, and sharing takes at least two."
        return [Doubt(Cause.NOT_PARALLEL, message)]
    parallel_part = _parallel_part(samples)
    if parallel_part < thresholds.CLEAN_PARALLEL_SLOT_PART:
        how_often = "seldom" if parallel_part else "never"
        why = why_not_parallel(recording.catalogue.run)
        return [Doubt(Cause.NOT_PARALLEL, f"The threads {how_often} ran at the same time. {why}")]
    stolen_part = recording.catalogue.run.stolen_part or 0
    if stolen_part > thresholds.MAX_STOLEN_PART and _has_line_used_in_turns(
        recording, miss_rows, weights
    ):
        message = (
            "Threads used one cache line heavily, but seldom at the same moment. The hypervisor "
            f"took {stolen_part:.0%} of the CPUs' time, so it may have run them in turns. Run the "
            "program again, or for longer."
        )
        return [Doubt(Cause.NOT_PARALLEL, message)]
    return []


def _other_build_caveat(run: Run) -> str:
    source = "translated" if run.machine == "x86_64" else "emulated"
    return (
        "These are the counts of the `hwcount cc` build, not of the ordinary binary. That build "
        "loses vectorisation, so a loop's accesses and misses can differ greatly. For the real "
        f"counts, run the ordinary binary with `--source {source}`."
    )


def check_modelled_run(recording: Recording, miss_rows: MissRows, weights: Weights) -> Sufficiency:
    run = recording.catalogue.run
    # If some of the run was not seen, that explains why the rest looks thin.
    doubts = [*run.doubts] or _find_doubts(recording, miss_rows, weights)
    # Only a compiler can have put the calls that report accesses into the program.
    caveats = [_other_build_caveat(run)] if run.capabilities.reports_by_calls else []
    not_measured = None if recording.catalogue.threads else doubts[0].message
    return Sufficiency(coverage=None, doubts=doubts, caveats=caveats, not_measured=not_measured)
