"""Large objects, whose samples are spread too thinly to classify on any one line.

If threads take alternate elements, who owns which bytes repeats every few lines. Folding the
object, which is laying those lines on top of each other, gathers enough samples for the rules.
"""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from hwcount._util.columns import Column, distinct_values
from hwcount.analysis.classify import thresholds
from hwcount.analysis.classify.line_accesses import LineAccesses
from hwcount.analysis.classify.reasons import (
    FALSE,
    TRUE,
    UNSHARED,
    Ownership,
    OwnershipPattern,
    Reason,
    classes_of,
    with_reason,
)
from hwcount.analysis.group_sums import evenly_thinned, first_rows


class _PairCounts(NamedTuple):
    """How many pairs of accesses fall in the same place."""

    same_thread: int
    different_threads: int


def _count_equal_pairs(keys: Column) -> int:
    _, sizes = np.unique(keys, return_counts=True)
    return int((sizes * (sizes - 1)).sum()) // 2


def _count_pairs(places: Column, threads: Column) -> _PairCounts:
    same_thread = _count_equal_pairs(places * (int(threads.max()) + 1) + threads)
    return _PairCounts(same_thread, _count_equal_pairs(places) - same_thread)


def _keep_to_own_lines(on_line: _PairCounts, odds: float) -> bool:
    """Returns whether different threads meet on a line far less often than chance would have it.

    By chance they meet `odds` times as often as a thread meets itself.
    """
    if on_line.same_thread * odds < thresholds.MIN_LINE_PAIRS:
        return False
    return on_line.different_threads < thresholds.RARE_MEETING_PART * on_line.same_thread * odds


def _keep_to_own_bytes(accesses: LineAccesses, on_line: _PairCounts, line_size: int) -> bool:
    """Returns whether threads meet on lines, but on bytes far less often than by chance."""
    on_byte = _count_pairs(accesses.line * line_size + accesses.first_byte, accesses.thread)
    expected = on_line.different_threads * on_byte.same_thread / max(on_line.same_thread, 1)
    if expected < thresholds.MIN_BYTE_PAIRS:
        return False
    return on_byte.different_threads < thresholds.RARE_MEETING_PART * expected


def fold(accesses: LineAccesses, period_lines: int) -> LineAccesses:
    return replace(accesses, line=accesses.line % period_lines)


def find_ownership(accesses: LineAccesses, line_size: int) -> OwnershipPattern | None:
    """Returns how threads divide one object, or None if nothing suggests that they share lines."""
    # The accesses of one sample are not independent. Nor, once folded, are those of one address.
    one_per_sample = first_rows(accesses.sample)
    accesses = accesses.take(evenly_thinned(one_per_sample, thresholds.MAX_PATTERN_ACCESSES))
    by_address = accesses.take(first_rows(accesses.line, accesses.first_byte, accesses.thread))
    if len(distinct_values(by_address.line)) < thresholds.MIN_FOLDING_LINES:
        return None

    threads = by_address.thread
    anywhere = _count_pairs(np.zeros_like(by_address.line), threads)
    if not anywhere.same_thread or not anywhere.different_threads:
        return None
    odds = min(anywhere.different_threads / anywhere.same_thread, 1)

    owner_changes = np.mean(threads[1:] != threads[:-1])
    own_long_stretches = owner_changes < thresholds.RARE_OWNER_CHANGE_PART * odds
    on_line = _count_pairs(accesses.line, accesses.thread)
    if own_long_stretches or _keep_to_own_lines(on_line, odds):
        return None

    # Each pattern that fits replaces the vaguer one before it, and a short period a longer one.
    pattern = None
    if on_line.different_threads >= thresholds.MIN_LINE_PAIRS:
        pattern = OwnershipPattern(Ownership.UNOWNED)
    by_chance = on_line.same_thread * odds
    share_most_lines = on_line.different_threads > thresholds.COMMON_MEETING_PART * by_chance
    if share_most_lines and _keep_to_own_bytes(accesses, on_line, line_size):
        pattern = OwnershipPattern(Ownership.IRREGULAR)
    for period_lines in range(thresholds.MAX_PERIOD_LINES, 0, -1):
        folded = fold(by_address, period_lines)
        on_folded_line = _count_pairs(folded.line, threads)
        if _keep_to_own_lines(on_folded_line, odds):
            return None
        if _keep_to_own_bytes(folded, on_folded_line, line_size):
            pattern = OwnershipPattern(Ownership.PERIODIC, period_lines)
    return pattern


# The rule for each kind of ownership. It takes the reasons of an object's accesses, and their
# classes when it is folded. It changes only those that are unshared unless it is folded.


def _is_contended_only_if_folded(reasons: Column, folded_classes: Column) -> Column:
    contended: Column = (classes_of(reasons) == UNSHARED) & (folded_classes >= FALSE)
    return contended


def ownership_is_periodic(reasons: Column, folded_classes: Column) -> Column:
    """All the lines that are folded together are used alike, so the folded class holds for each."""
    applies = _is_contended_only_if_folded(reasons, folded_classes)
    reasons = with_reason(reasons, applies, Reason.PERIODIC_OTHER_BYTES)
    return with_reason(reasons, applies & (folded_classes == TRUE), Reason.PERIODIC_SAME_BYTES)


def ownership_is_irregular(reasons: Column, folded_classes: Column) -> Column:
    """The threads share no bytes, so any overlap is only the result of folding."""
    applies = _is_contended_only_if_folded(reasons, folded_classes)
    return with_reason(reasons, applies, Reason.IRREGULAR_OTHER_BYTES)


def object_is_unowned(reasons: Column, folded_classes: Column) -> Column:
    """Folding shows only that the threads were in the object at the same time. So an access takes
    the commonest class of the object, if that is a kind of sharing."""
    commonest = np.bincount(classes_of(reasons)).argmax()
    if commonest == TRUE:
        reason = Reason.OBJECT_MOSTLY_TRUE
    elif commonest == FALSE:
        reason = Reason.OBJECT_MOSTLY_FALSE
    else:
        reason = Reason.TOO_THINLY_SAMPLED
    return with_reason(reasons, _is_contended_only_if_folded(reasons, folded_classes), reason)


FOLDING_RULES = {
    Ownership.PERIODIC: ownership_is_periodic,
    Ownership.IRREGULAR: ownership_is_irregular,
    Ownership.UNOWNED: object_is_unowned,
}
