"""The rules that classify sampled accesses by their neighbours.

An access with enough contenders goes through RULES in order. Each rule takes the reasons so far,
and returns them with its own reason wherever it applies.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from hwcount._util.columns import Column
from hwcount.analysis.classify import thresholds
from hwcount.analysis.classify.line_accesses import LineAccesses, function_ids
from hwcount.analysis.classify.neighbours import NeighbourCounts, count_neighbours
from hwcount.analysis.classify.reasons import Reason, all_with_reason, is_true, with_reason
from hwcount.analysis.group_sums import (
    first_rows,
    group_numbers,
    mean_of_own_group,
    sum_of_own_group,
)
from hwcount.data.recording import Recording


@dataclass(frozen=True)
class RuleInput:
    """What the rules know of each access."""

    accesses: LineAccesses
    neighbours: NeighbourCounts
    instruction: Column
    function: Column
    transferred: Column  # whether the CPU saw its line come from another core

    def take(self, rows: Column) -> "RuleInput":
        return RuleInput(
            self.accesses.take(rows),
            self.neighbours.take(rows),
            self.instruction[rows],
            self.function[rows],
            self.transferred[rows],
        )

    @cached_property
    def overlap_chances(self) -> Column:
        """How many of the other threads' samples could have been expected on the same bytes."""
        chances: Column = np.minimum(self.neighbours.repeats, self.neighbours.contenders)
        return chances

    @cached_property
    def is_seldom_sampled(self) -> Column:
        """Whether finding no other thread on the access's bytes says little."""
        return self.overlap_chances < thresholds.MIN_OVERLAP_CHANCES

    @cached_property
    def object_and_instruction(self) -> Column:
        return group_numbers(self.accesses.object, self.instruction)


def _is_rarer_than_chance(
    pools: Column, samples: Column, seen: Column, by_chance: Column
) -> Column:
    """Returns, for each row, whether its pool has far fewer coincidences than chance would give.

    `seen` and `by_chance` have a column for each span of time, and either span is enough.
    """
    one_per_sample = first_rows(samples, pools)
    pool_of_sample = pools[one_per_sample]
    rarer = np.zeros(len(pools), bool)
    for span in range(seen.shape[1]):
        found = np.bincount(pool_of_sample, seen[one_per_sample, span])
        expected = np.bincount(pool_of_sample, by_chance[one_per_sample, span])
        deviation = np.sqrt(2 * expected)  # each coincidence is counted from both its sides
        significant = expected - found > thresholds.AVOIDANCE_DEVIATIONS * deviation
        rarer |= (significant & (found < thresholds.AVOIDANCE_PART * expected))[pools]
    return rarer


def others_use_the_same_bytes(known: RuleInput, reasons: Column) -> Column:
    """Sharing is true if other threads were seen on the access's own bytes."""
    same = known.neighbours.overlapping > thresholds.TRUE_OVERLAP_PART * known.overlap_chances
    return with_reason(reasons, same, Reason.SAME_BYTES)


def instruction_shares_bytes(known: RuleInput, reasons: Column) -> Column:
    """Where a thread seldom comes back to the same bytes, as in a shared table, all the accesses
    of that instruction decide together."""
    pools = known.object_and_instruction
    overlapping = sum_of_own_group(pools, known.neighbours.overlapping)
    chances = sum_of_own_group(pools, known.overlap_chances)
    shares = overlapping > thresholds.POOLED_TRUE_OVERLAP_PART * chances
    applies = ~is_true(reasons) & known.is_seldom_sampled & shares
    return with_reason(reasons, applies, Reason.INSTRUCTION_SHARES_BYTES)


def same_bytes_only_at_other_times(known: RuleInput, reasons: Column) -> Column:
    """Under a dynamic schedule every thread has each element at some time, but no two have it at
    once. That is false sharing."""
    neighbours = known.neighbours
    overlap_part = np.minimum(neighbours.overlapping / neighbours.contenders, 1)
    never_at_once = _is_rarer_than_chance(
        known.object_and_instruction,
        known.accesses.sample,
        seen=neighbours.near_overlapping,
        by_chance=neighbours.near_contenders * overlap_part[:, None],
    )
    return with_reason(reasons, is_true(reasons) & never_at_once, Reason.SAME_BYTES_AT_OTHER_TIMES)


def data_is_guarded_by_a_lock(known: RuleInput, reasons: Column) -> Column:
    """Lock-protected data is never accessed at the same time either, but it is truly shared. It
    differs from a dynamic schedule in that its line also holds the lock."""
    true_writes = is_true(reasons) & known.accesses.writes
    true_write_part = mean_of_own_group(known.neighbours.line, true_writes)
    holds_lock = true_write_part >= thresholds.MIN_LOCK_WORD_PART
    applies = (reasons == Reason.SAME_BYTES_AT_OTHER_TIMES) & holds_lock
    return with_reason(reasons, applies, Reason.GUARDED_BY_LOCK)


def function_is_mostly_true(known: RuleInput, reasons: Column) -> Column:
    """Bytes that are seldom sampled, such as a lock's owner, go with the other accesses that their
    thread makes to that line in that function."""
    true = is_true(reasons)
    peers = group_numbers(known.neighbours.line, known.accesses.thread, known.function)
    mostly_true = mean_of_own_group(peers, true) > thresholds.MAJORITY_PART
    applies = ~true & known.is_seldom_sampled & mostly_true
    return with_reason(reasons, applies, Reason.FUNCTION_MOSTLY_TRUE)


def read_is_ahead_of_true_sharing(known: RuleInput, reasons: Column) -> Column:
    """A lock first reads a word that nobody writes, and then takes the word that all write. The
    miss falls on the first, but the line had to come anyway."""
    true = is_true(reasons)
    lines = known.neighbours.line
    writes = known.accesses.writes

    addresses = group_numbers(lines, known.accesses.first_byte)
    never_written = sum_of_own_group(addresses, writes) == 0
    line_and_function = group_numbers(lines, known.function)
    goes_on_to_true = mean_of_own_group(line_and_function, true) >= thresholds.MIN_LOCK_WORD_PART
    true_writes = sum_of_own_group(lines, true & writes)
    lost_to_true = true_writes >= thresholds.MAJORITY_PART * sum_of_own_group(lines, writes)

    applies = ~true & never_written & goes_on_to_true & lost_to_true
    return with_reason(reasons, applies, Reason.READ_AHEAD_OF_TRUE)


def threads_take_turns(known: RuleInput, reasons: Column) -> Column:
    """Threads whose samples on a line coincide too seldom do not contend for it, unless the CPU
    saw the line move."""
    neighbours = known.neighbours
    in_turns = _is_rarer_than_chance(
        group_numbers(known.accesses.object, known.function),
        known.accesses.sample,
        seen=neighbours.near_contenders,
        by_chance=neighbours.contenders[:, None] * neighbours.near_part,
    )
    return with_reason(reasons, in_turns & ~known.transferred, Reason.TAKING_TURNS)


RULES: tuple[Callable[[RuleInput, Column], Column], ...] = (
    others_use_the_same_bytes,
    instruction_shares_bytes,
    same_bytes_only_at_other_times,
    data_is_guarded_by_a_lock,
    function_is_mostly_true,
    read_is_ahead_of_true_sharing,
    threads_take_turns,
)


def has_enough_contenders(known: RuleInput) -> Column:
    """A contended access is false sharing until one of RULES says otherwise."""
    needed = np.where(
        known.transferred,
        thresholds.MIN_CONTENDER_SAMPLES_AFTER_TRANSFER,
        thresholds.MIN_CONTENDER_SAMPLES,
    )
    reasons = all_with_reason(len(needed), Reason.FEW_CONTENDERS)
    return with_reason(reasons, known.neighbours.contenders >= needed, Reason.OTHER_BYTES)


def apply_rules(known: RuleInput) -> Column:
    """Returns the reason of each access."""
    reasons = has_enough_contenders(known)
    rows = np.flatnonzero(reasons == Reason.OTHER_BYTES)
    contended = known.take(rows)
    for rule in RULES:
        reasons[rows] = rule(contended, reasons[rows])
    return reasons


class SampleRules:
    """Applies the rules to the accesses of one recording."""

    def __init__(self, recording: Recording) -> None:
        self.recording = recording
        self._function_ids = function_ids(recording)

    def rule_input(self, accesses: LineAccesses, transferred: Column) -> RuleInput:
        instruction = self.recording.accesses.code[accesses.access]
        neighbours = count_neighbours(self.recording, accesses)
        function = self._function_ids[instruction]
        return RuleInput(accesses, neighbours, instruction, function, transferred)

    def reasons_for(self, accesses: LineAccesses) -> Column:
        return apply_rules(self.rule_input(accesses, transferred=np.zeros(len(accesses), bool)))
