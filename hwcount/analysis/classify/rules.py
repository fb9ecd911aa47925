"""From the evidence about a touch to its class."""

import numpy as np

from hwcount._util.columns import Column, number_rows
from hwcount.analysis.classify.line_accesses import LineAccesses, NeighbourCounts

# An access that straddles two lines takes the higher of their classes.
UNSHARED, UNJUDGED, FALSE, TRUE = range(4)

MIN_RIVALS = 3
_MIN_REPEATS = 5
_TRUE_OVERLAP = 0.1
_POOLED_OVERLAP = 0.25
_LOOK_AHEAD_PART = 0.02
# Threads avoid each other if they coincide under this part as often as chance would have it.
_AVOIDANCE = 0.35
_AVOIDANCE_DEVIATIONS = 2.7


def _total(groups: Column, values: Column) -> Column:
    """For each row, the sum over its group."""
    totals: Column = np.bincount(groups, values)[groups]
    return totals


def _part(groups: Column, values: Column) -> Column:
    means: Column = _total(groups, values) / np.bincount(groups)[groups]
    return means


def _reads_ahead_of_true(
    touches: LineAccesses, lines: Column, routines: Column, true: Column
) -> Column:
    """A lock first reads a word that nobody writes, and then takes the word that all do. The
    miss falls on the first, but the line had to come anyway."""
    visit, _ = number_rows(lines, routines)
    goes_on_to_true = _part(visit, true) >= _LOOK_AHEAD_PART
    lost_to_true = 2 * _total(lines, true & touches.writes) >= _total(lines, touches.writes)
    unwritten = _total(number_rows(lines, touches.first)[0], touches.writes) == 0
    ahead: Column = unwritten & goes_on_to_true & lost_to_true
    return ahead


def _avoided(pools: Column, samples: Column, seen: Column, by_chance: Column) -> Column:
    """Whether far fewer coincidences were seen than chance gives, at either span of time."""
    once = number_rows(samples, pools)[1]
    avoided = np.zeros(len(pools), bool)
    for counts, expectations in zip(seen[once].T, by_chance[once].T, strict=True):
        found, expected = np.bincount(pools[once], counts), np.bincount(pools[once], expectations)
        deviation = np.sqrt(2 * expected)  # each coincidence is counted from both its sides
        significant = expected - found > _AVOIDANCE_DEVIATIONS * deviation
        avoided |= (significant & (found < _AVOIDANCE * expected))[pools]
    return avoided


def _same_bytes(
    touches: LineAccesses, evidence: NeighbourCounts, code: Column, routines: Column
) -> Column:
    chances = np.minimum(evidence.repeats, evidence.rivals)
    true: Column = evidence.overlapping > _TRUE_OVERLAP * chances
    # Where a thread seldom comes back to the same bytes, as in a shared table, finding no other
    # thread on them says little. Ask all the touches of that instruction.
    thin = chances < _MIN_REPEATS
    pool, _ = number_rows(touches.object, code)
    true |= thin & (_total(pool, evidence.overlapping) > _POOLED_OVERLAP * _total(pool, chances))
    # Under a dynamic schedule every thread has each element at some time, but never two at once.
    by_chance = (
        evidence.near_rivals * np.minimum(evidence.overlapping / evidence.rivals, 1)[:, None]
    )
    apart = _avoided(pool, touches.sample, evidence.near_overlapping, by_chance)
    # Nor do two threads have guarded data at once, but there the line also holds its lock.
    locked = _part(evidence.line, true & ~apart & touches.writes) >= _LOOK_AHEAD_PART
    true &= ~apart | locked
    # Bytes that are seldom sampled, such as a lock's owner, go with the rest of the visit.
    visit, _ = number_rows(evidence.line, touches.thread, routines)
    true |= thin & (_part(visit, true) > 0.5)
    true |= _reads_ahead_of_true(touches, evidence.line, routines, true)
    return true


def judge(
    touches: LineAccesses, evidence: NeighbourCounts, code: Column, routines: Column, taken: Column
) -> Column:
    """`code` and `routines` are the instruction and the function of each touch. `taken` is whether
    the hardware saw its line come from another core: then one rival is enough."""
    classes = np.full(len(touches), UNSHARED, np.uint8)
    rows = np.flatnonzero(evidence.rivals >= np.where(taken, 1, MIN_RIVALS))
    touches, evidence, routines = touches.take(rows), evidence.take(rows), routines[rows]
    true = _same_bytes(touches, evidence, code[rows], routines)
    pool, _ = number_rows(touches.object, routines)
    by_chance = evidence.rivals[:, None] * evidence.near_part
    taking_turns = _avoided(pool, touches.sample, evidence.near_rivals, by_chance) & ~taken[rows]
    classes[rows] = np.where(taking_turns, UNSHARED, np.where(true, TRUE, FALSE))
    return classes
