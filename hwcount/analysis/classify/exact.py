"""The classifier for the cache model's counts. The model has done all but one rule's work."""

from dataclasses import fields

import numpy as np

from hwcount._util.columns import Column
from hwcount.analysis.classify import thresholds
from hwcount.analysis.classify.line_accesses import LineAccesses, cut_by_line, function_ids
from hwcount.analysis.classify.reasons import (
    Classes,
    Reason,
    all_with_reason,
    is_true,
    with_reason,
)
from hwcount.analysis.group_sums import distinct_by_group, group_numbers, sum_of_own_group
from hwcount.data.recording import Recording
from hwcount.data.tables import InstructionTotals, MissRows

# What the model counts for each instruction.
COUNTS = [field.name for field in fields(InstructionTotals) if field.name not in ("thread", "code")]


def model_saw_sharing(miss_rows: MissRows) -> Column:
    """Each row starts with the class that the model gave it."""
    shared = miss_rows.misses + miss_rows.invalidations > 0
    reasons = all_with_reason(len(miss_rows), Reason.NO_SHARING_MISS)
    reasons = with_reason(reasons, shared, Reason.MODEL_FALSE)
    return with_reason(reasons, shared & miss_rows.true, Reason.MODEL_TRUE)


def line_was_lost_inside_a_lock(
    accesses: LineAccesses, function: Column, counts: Column, reasons: Column
) -> Column:
    """A thread can lose a line again between a lock's first word and its second, which makes that
    miss false by the model's rule. Padding would not save it. So false sharing counts as true on
    bytes that several threads use, in a function that truly shares their line.

    `counts` are the misses and invalidations of each access.
    """
    true = is_true(reasons)
    line_and_function = group_numbers(accesses.memory, accesses.line, function)
    true_count = sum_of_own_group(line_and_function, np.where(true, counts, 0))
    whole_count = sum_of_own_group(line_and_function, counts)
    function_truly_shares = true_count >= thresholds.MIN_TRUE_MISS_PART * whole_count

    addresses = accesses.number_addresses()
    used_by_several = distinct_by_group(addresses, accesses.thread)[addresses] > 1
    applies = ~true & function_truly_shares & used_by_several
    return with_reason(reasons, applies, Reason.LOST_INSIDE_LOCK)


def classify_misses(recording: Recording, miss_rows: MissRows) -> Classes:
    reasons = model_saw_sharing(miss_rows)
    shared = np.flatnonzero(reasons != Reason.NO_SHARING_MISS)
    accesses = cut_by_line(recording, shared, recording.catalogue.run.line_size)
    rows = accesses.access
    function = function_ids(recording)[recording.accesses.code[rows]]
    counts = miss_rows.misses[rows] + miss_rows.invalidations[rows]
    reasons[rows] = line_was_lost_inside_a_lock(accesses, function, counts, reasons[rows])
    return Classes(reasons)
