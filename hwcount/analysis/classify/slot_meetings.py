"""Which of the cache model's uses of lines would be contended, if they were on these lines."""

import numpy as np

from hwcount._util.columns import Column
from hwcount.analysis.classify import thresholds
from hwcount.analysis.classify.line_accesses import LineAccesses
from hwcount.analysis.group_sums import group_numbers, sum_of_own_group


def meet_in_a_slot(accesses: LineAccesses, slots: Column, reads: Column, writes: Column) -> Column:
    """A thread can lose a line only as often as it and another both come to it, and one writes."""
    lines = group_numbers(slots, accesses.memory, accesses.line)
    own = group_numbers(lines, accesses.thread)
    own_uses, own_writes = sum_of_own_group(own, reads + writes), sum_of_own_group(own, writes)
    other_uses = sum_of_own_group(lines, reads + writes) - own_uses
    other_writes = sum_of_own_group(lines, writes) - own_writes
    meetings = np.minimum(own_writes, other_uses) + np.minimum(own_uses, other_writes)
    meet: Column = meetings >= thresholds.MIN_MEETINGS_PER_USE * own_uses
    return meet
