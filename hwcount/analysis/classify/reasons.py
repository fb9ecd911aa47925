"""The class of an access, and the reason that it has that class.

The rules work on whole columns, so a reason is a small integer. Its class follows from it.
"""

from dataclasses import dataclass, field
from enum import Enum, IntEnum, auto
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np

from hwcount._util.columns import Column

# The classes. An UNJUDGED access may be contended, but there are too few samples to tell.
UNSHARED, UNJUDGED, FALSE, TRUE = range(4)


class Reason(IntEnum):
    """Why an access has its class.

    Keep these in order of class: an access that straddles two lines takes the higher reason.
    """

    sharing_class: int
    sentence: str

    def __new__(cls, sharing_class: int, sentence: str = "") -> Self:
        number = len(cls.__members__)
        reason = int.__new__(cls, number)
        reason._value_ = number
        reason.sharing_class = sharing_class
        reason.sentence = sentence
        return reason

    FEW_CONTENDERS = UNSHARED, "Other threads were seldom or never at work on the line at the time."
    TAKING_TURNS = UNSHARED, "The threads use the line in turns, and not at the same time."
    NO_SHARING_MISS = UNSHARED, "The model counted no sharing miss or invalidation."

    TOO_THINLY_SAMPLED = UNJUDGED, "Threads share the object, but each line has too few samples."

    OTHER_BYTES = FALSE, "Other threads were using other bytes of the line."
    SAME_BYTES_AT_OTHER_TIMES = FALSE, "Other threads use these bytes, but never at the same time."
    TRANSFER_OTHER_BYTES = FALSE, "The line came from another core, which used other bytes of it."
    UPDATE_OTHER_BYTES = FALSE, "The load is taken for an update, and others use other bytes."
    PERIODIC_OTHER_BYTES = FALSE, "Each thread has its own bytes, in a pattern that repeats."
    IRREGULAR_OTHER_BYTES = FALSE, "Threads share most lines of the object, but no bytes."
    OBJECT_MOSTLY_FALSE = FALSE, "The line has few samples, and most of the object's are false."
    MODEL_FALSE = FALSE, "The model saw that the threads used different bytes of the line."
    REPLAY_FALSE = FALSE, "Another layout ends most of the transfers of these bytes."

    SAME_BYTES = TRUE, "Other threads were using the same bytes."
    INSTRUCTION_SHARES_BYTES = TRUE, "This instruction often meets other threads on its bytes."
    GUARDED_BY_LOCK = TRUE, "Threads use these bytes in turn, under a lock on the same line."
    FUNCTION_MOSTLY_TRUE = TRUE, "The bytes have few samples, and the function's others are true."
    READ_AHEAD_OF_TRUE = TRUE, "The read comes just before true sharing of the line, as in a lock."
    TRANSFER_SAME_BYTES = TRUE, "The line came from another core, which used the same bytes."
    UPDATE_SAME_BYTES = TRUE, "The load is taken for an update, and others use the same bytes."
    PERIODIC_SAME_BYTES = TRUE, "Threads use the same bytes, in a pattern that repeats."
    OBJECT_MOSTLY_TRUE = TRUE, "The line has few samples, and most of the object's are true."
    MODEL_TRUE = TRUE, "The model saw that the threads used the same bytes."
    LOST_INSIDE_LOCK = TRUE, "The line was lost between two accesses to data that is truly shared."
    SPIN_ENDED = TRUE, "The thread spins on these bytes until another writes them, and often."
    REPLAY_TRUE = TRUE, "No layout ends the transfers of these bytes."


_CLASS_OF_REASON = np.array([reason.sharing_class for reason in Reason], np.uint8)


def classes_of(reasons: Column) -> Column:
    classes: Column = _CLASS_OF_REASON[reasons]
    return classes


def is_true(reasons: Column) -> Column:
    true: Column = classes_of(reasons) == TRUE
    return true


def all_with_reason(count: int, reason: Reason) -> Column:
    return np.full(count, reason, np.uint8)


def with_reason(reasons: Column, where: Column, reason: Reason) -> Column:
    """Returns a copy of `reasons` that has this reason wherever the mask is set."""
    return np.where(where, np.uint8(reason), reasons)


def tally_reasons(reasons: Column) -> dict[Reason, int]:
    """Returns how often each reason occurs, the commonest first."""
    counts = np.bincount(reasons, minlength=len(Reason)).tolist()
    present = [reason for reason in Reason if counts[reason]]
    return {reason: counts[reason] for reason in sorted(present, key=lambda one: -counts[one])}


class Ownership(Enum):
    """How the bytes of a large object are divided among its threads."""

    PERIODIC = auto()  # who owns which bytes repeats every few lines
    IRREGULAR = auto()  # threads share lines but no bytes, as with alternately allocated nodes
    UNOWNED = auto()  # threads come to the same lines, and may come to the same bytes


class OwnershipPattern(NamedTuple):
    ownership: Ownership
    period_lines: int = 1


@dataclass(frozen=True)
class Classes:
    """What a classifier returns."""

    reasons: Column  # a Reason for each access
    # The objects in which threads own interleaved bytes, by their numbers.
    interleavings: dict[int, OwnershipPattern] = field(default_factory=dict)

    @cached_property
    def of_access(self) -> Column:
        """The class of each access."""
        return classes_of(self.reasons)
