"""The classifier for samples: it applies the rules to each line, and then to folded objects."""

from collections.abc import Iterator
from itertools import pairwise

import numpy as np

from hwcount._util.columns import Column, groups
from hwcount._util.progress import Progress
from hwcount.analysis.classify import thresholds
from hwcount.analysis.classify.folding import FOLDING_RULES, find_ownership, fold
from hwcount.analysis.classify.line_accesses import LineAccesses, cut_by_line, is_uncertain
from hwcount.analysis.classify.reasons import (
    UNSHARED,
    Classes,
    Ownership,
    OwnershipPattern,
    Reason,
    all_with_reason,
    classes_of,
)
from hwcount.analysis.classify.rules import SampleRules
from hwcount.analysis.group_sums import any_by_group, first_rows, group_numbers

# Contention is local in time, so a run is classified window by window, in bounded memory.
WINDOW_SAMPLES = 1 << 16


def _needs_no_folding(accesses: LineAccesses, is_unshared: Column, is_in_area: Column) -> Column:
    """Returns whether each access is on a line where its thread was seen often enough to judge.

    Folding would lay a private line, like the top of a stack, over those of other threads. And in
    an unnamed area, a contended line says nothing of the unrelated things around it.
    """
    users = group_numbers(accesses.memory, accesses.line, accesses.thread)
    one_per_sample = first_rows(accesses.sample, users)
    is_often = np.bincount(users[one_per_sample]) >= thresholds.MIN_UNFOLDED_LINE_SAMPLES
    is_private = ~any_by_group(users, ~is_unshared)
    is_judged: Column = is_often[users] & (is_private[users] | is_in_area)
    return is_judged


def _objects_to_fold(accesses: LineAccesses, reasons: Column, is_area: Column) -> Iterator[Column]:
    """Yields the rows of each of the written objects that have the most unshared accesses."""
    objects = group_numbers(accesses.object, accesses.memory)
    is_unshared = classes_of(reasons) == UNSHARED
    is_judged = _needs_no_folding(accesses, is_unshared, is_area[accesses.object])
    unshared_counts = np.bincount(objects, is_unshared & ~is_judged)
    unshared_counts[~any_by_group(objects, accesses.writes)] = 0
    busiest = np.argsort(-unshared_counts)[: thresholds.MAX_FOLDED_OBJECTS]
    busiest = busiest[unshared_counts[busiest] >= thresholds.MIN_FOLDING_ACCESSES]
    rows = np.flatnonzero(np.isin(objects, busiest) & ~is_judged)
    for _, part in groups(objects[rows]):
        yield rows[part]


def classify_window(rules: SampleRules, accesses: LineAccesses, line_size: int) -> Classes:
    """Returns a reason for each row of `accesses`."""
    reasons = rules.reasons_for(accesses)
    interleavings: dict[int, OwnershipPattern] = {}
    is_area = np.array([one.is_unnamed_area for one in rules.recording.catalogue.objects], bool)
    for rows in _objects_to_fold(accesses, reasons, is_area):
        in_object = accesses.take(rows)
        pattern = find_ownership(in_object, line_size)
        if pattern is None:
            continue
        folded_classes = classes_of(rules.reasons_for(fold(in_object, pattern.period_lines)))
        reasons[rows] = FOLDING_RULES[pattern.ownership](reasons[rows], folded_classes)
        if pattern.ownership is not Ownership.UNOWNED and (folded_classes != UNSHARED).any():
            interleavings[int(in_object.object[0])] = pattern
    return Classes(reasons, interleavings)


def classify_samples(rules: SampleRules, line_size: int, progress: Progress) -> Classes:
    recording = rules.recording
    reasons = all_with_reason(len(recording.accesses), Reason.FEW_CONTENDERS)
    interleavings: dict[int, OwnershipPattern] = {}

    is_certain = ~is_uncertain(recording)
    window_count = len(recording.samples) // WINDOW_SAMPLES + 1
    sample_bounds = np.linspace(0, len(recording.samples), window_count + 1).astype(np.int32)
    access_bounds = np.searchsorted(recording.accesses.sample, sample_bounds).tolist()
    for start, end in pairwise(access_bounds):
        rows = start + np.flatnonzero(is_certain[start:end])
        if not len(rows):
            continue
        progress("Comparing threads", start / access_bounds[-1])
        accesses = cut_by_line(recording, rows, line_size)
        window = classify_window(rules, accesses, line_size)
        np.maximum.at(reasons, accesses.access, window.reasons)
        interleavings |= window.interleavings
    return Classes(reasons, interleavings)
