"""Each rule gives its reason to accesses that are made up to meet it, and not to others."""

from dataclasses import dataclass

import numpy as np
import pytest

from hwcount.analysis.classify import exact, folding, hardware, rules
from hwcount.analysis.classify.line_accesses import LineAccesses
from hwcount.analysis.classify.neighbours import NeighbourCounts
from hwcount.analysis.classify.reasons import FALSE, TRUE, UNSHARED, Reason, tally_reasons
from hwcount.data.tables import MissRows


@dataclass(frozen=True)
class MadeUpAccesses:
    """Some accesses that are alike. By default they meet other threads only on other bytes."""

    count: int = 100
    thread: int = 0
    first_byte: int = 0
    writes: bool = True
    instruction: int = 0
    function: int = 0
    transferred: bool = False
    contenders: int = 20
    overlapping: int = 0
    repeats: int = 20
    # A tenth of the neighbours are near in time, so by chance 2 of the 20 are.
    near_contenders: int = 2
    near_overlapping: int = 0


ON_SHARED_BYTES = MadeUpAccesses(overlapping=20, near_overlapping=2)
NEVER_AT_ONCE = MadeUpAccesses(first_byte=8, instruction=1, overlapping=20, near_overlapping=0)


def rule_input(*groups):
    """Returns the groups' accesses, all on one cache line."""

    def column(name):
        values = [getattr(group, name) for group in groups]
        return np.repeat(values, [group.count for group in groups])

    def for_both_spans(values):
        return np.column_stack([values, values])

    rows = np.arange(sum(group.count for group in groups))
    zeros = np.zeros_like(rows)
    accesses = LineAccesses(
        access=rows,
        sample=rows,
        thread=column("thread"),
        object=zeros,
        memory=zeros,
        line=zeros,
        first_byte=column("first_byte"),
        last_byte=column("first_byte") + 7,
        writes=column("writes"),
    )
    neighbours = NeighbourCounts(
        line=zeros,
        contenders=column("contenders"),
        overlapping=column("overlapping"),
        repeats=column("repeats"),
        near_contenders=for_both_spans(column("near_contenders")),
        near_overlapping=for_both_spans(column("near_overlapping")),
        near_part=for_both_spans(zeros + 0.1),
    )
    return rules.RuleInput(
        accesses, neighbours, column("instruction"), column("function"), column("transferred")
    )


def reason_of_first(*groups):
    """Returns the one reason that the rules give to all the accesses of the first group."""
    reasons = rules.apply_rules(rule_input(*groups))
    (reason,) = tally_reasons(reasons[: groups[0].count])
    return reason


def column_of(*values):
    return np.array(values, np.uint8)


def test_reasons_are_in_order_of_class_and_each_has_its_own_sentence():
    classes = [reason.sharing_class for reason in Reason]
    assert classes == sorted(classes)
    assert list(Reason) == list(range(len(Reason)))
    assert len({reason.sentence for reason in Reason}) == len(Reason)
    assert all(reason.sentence.endswith(".") for reason in Reason)


def test_has_enough_contenders():
    assert reason_of_first(MadeUpAccesses(contenders=2)) is Reason.FEW_CONTENDERS
    assert reason_of_first(MadeUpAccesses(contenders=3)) is Reason.OTHER_BYTES


def test_others_use_the_same_bytes():
    assert reason_of_first(MadeUpAccesses(overlapping=3, near_overlapping=1)) is Reason.SAME_BYTES
    assert reason_of_first(MadeUpAccesses(overlapping=2, near_overlapping=1)) is Reason.OTHER_BYTES


def test_instruction_shares_bytes():
    seldom_sampled = MadeUpAccesses(count=10, first_byte=8, repeats=1)
    often_sampled = MadeUpAccesses(count=10, first_byte=8)
    assert reason_of_first(seldom_sampled, ON_SHARED_BYTES) is Reason.INSTRUCTION_SHARES_BYTES
    assert reason_of_first(often_sampled, ON_SHARED_BYTES) is Reason.OTHER_BYTES


def test_same_bytes_only_at_other_times():
    assert reason_of_first(NEVER_AT_ONCE) is Reason.SAME_BYTES_AT_OTHER_TIMES
    too_few_to_tell = MadeUpAccesses(count=3, overlapping=20, near_overlapping=0)
    assert reason_of_first(too_few_to_tell) is Reason.SAME_BYTES


def test_data_is_guarded_by_a_lock():
    assert reason_of_first(NEVER_AT_ONCE, ON_SHARED_BYTES) is Reason.GUARDED_BY_LOCK
    not_a_lock = MadeUpAccesses(writes=False, overlapping=20, near_overlapping=2)
    assert reason_of_first(NEVER_AT_ONCE, not_a_lock) is Reason.SAME_BYTES_AT_OTHER_TIMES


@pytest.mark.parametrize(
    ("function", "reason"), [(0, Reason.FUNCTION_MOSTLY_TRUE), (1, Reason.OTHER_BYTES)]
)
def test_function_is_mostly_true(function, reason):
    owner = MadeUpAccesses(count=10, first_byte=8, instruction=1, function=function, repeats=1)
    assert reason_of_first(owner, ON_SHARED_BYTES) is reason


@pytest.mark.parametrize(
    ("writes", "function", "reason"),
    [
        (False, 0, Reason.READ_AHEAD_OF_TRUE),
        (True, 0, Reason.OTHER_BYTES),
        (False, 1, Reason.OTHER_BYTES),
    ],
)
def test_read_is_ahead_of_true_sharing(writes, function, reason):
    ahead = MadeUpAccesses(first_byte=16, writes=writes, instruction=1, function=function)
    assert reason_of_first(ahead, ON_SHARED_BYTES) is reason


def test_threads_take_turns():
    assert reason_of_first(MadeUpAccesses(near_contenders=0)) is Reason.TAKING_TURNS
    seen_to_move = MadeUpAccesses(near_contenders=0, transferred=True)
    assert reason_of_first(seen_to_move) is Reason.OTHER_BYTES


def test_transfer_proves_contention():
    known = rule_input(
        MadeUpAccesses(count=1, contenders=1, transferred=True, instruction=1, function=1),
        MadeUpAccesses(count=1, contenders=1, transferred=True, overlapping=1),
        MadeUpAccesses(count=1, contenders=1),
        MadeUpAccesses(count=1, contenders=0, transferred=True),
    )
    assert hardware.transfer_proves_contention(known, rules.apply_rules(known)).tolist() == [
        Reason.TRANSFER_OTHER_BYTES,
        Reason.TRANSFER_SAME_BYTES,
        Reason.FEW_CONTENDERS,
        Reason.FEW_CONTENDERS,
    ]


def test_load_stands_for_an_update():
    accesses = rule_input(
        MadeUpAccesses(count=1, writes=False),
        MadeUpAccesses(count=1, writes=False),
        MadeUpAccesses(count=1, writes=False, first_byte=8),
        MadeUpAccesses(count=1, thread=1),
        MadeUpAccesses(count=1, thread=2),
        MadeUpAccesses(count=2, thread=1, first_byte=8),
    ).accesses
    presumed = hardware.is_written_by_several(accesses)[:3]
    before = column_of(Reason.OTHER_BYTES, Reason.SAME_BYTES, Reason.SAME_BYTES)
    assert hardware.load_stands_for_an_update(presumed, before).tolist() == [
        Reason.UPDATE_OTHER_BYTES,
        Reason.UPDATE_SAME_BYTES,
        Reason.SAME_BYTES,
    ]


@pytest.mark.parametrize(
    ("rule", "commonest", "if_false", "if_true"),
    [
        (
            folding.ownership_is_periodic,
            Reason.FEW_CONTENDERS,
            Reason.PERIODIC_OTHER_BYTES,
            Reason.PERIODIC_SAME_BYTES,
        ),
        (
            folding.ownership_is_irregular,
            Reason.SAME_BYTES,
            Reason.IRREGULAR_OTHER_BYTES,
            Reason.IRREGULAR_OTHER_BYTES,
        ),
        (
            folding.object_is_unowned,
            Reason.SAME_BYTES,
            Reason.OBJECT_MOSTLY_TRUE,
            Reason.OBJECT_MOSTLY_TRUE,
        ),
        (
            folding.object_is_unowned,
            Reason.OTHER_BYTES,
            Reason.OBJECT_MOSTLY_FALSE,
            Reason.OBJECT_MOSTLY_FALSE,
        ),
        (
            folding.object_is_unowned,
            Reason.FEW_CONTENDERS,
            Reason.TOO_THINLY_SAMPLED,
            Reason.TOO_THINLY_SAMPLED,
        ),
    ],
)
def test_folding_rules(rule, commonest, if_false, if_true):
    unshared = Reason.FEW_CONTENDERS
    before = column_of(unshared, unshared, unshared, Reason.SAME_BYTES, *[commonest] * 5)
    folded = column_of(UNSHARED, FALSE, TRUE, FALSE, *[UNSHARED] * 5)
    assert rule(before, folded)[:4].tolist() == [unshared, if_false, if_true, Reason.SAME_BYTES]


def test_model_saw_sharing():
    zeros = column_of(0, 0, 0, 0)
    rows = MissRows(
        misses=column_of(0, 1, 0, 1),
        invalidations=column_of(0, 0, 1, 0),
        true=np.array([False, False, False, True]),
        other=zeros,
        reads=zeros,
        writes=zeros,
        lines=zeros,
        repeated=zeros,
    )
    assert exact.model_saw_sharing(rows).tolist() == [
        Reason.NO_SHARING_MISS,
        Reason.MODEL_FALSE,
        Reason.MODEL_FALSE,
        Reason.MODEL_TRUE,
    ]


@pytest.mark.parametrize(
    ("true_misses", "reason"), [(50, Reason.LOST_INSIDE_LOCK), (5, Reason.MODEL_FALSE)]
)
def test_line_was_lost_inside_a_lock(true_misses, reason):
    known = rule_input(
        MadeUpAccesses(count=1, first_byte=0),  # the lock word
        MadeUpAccesses(count=1, first_byte=8),  # its owner, which both threads write
        MadeUpAccesses(count=1, first_byte=8, thread=1),
        MadeUpAccesses(count=1, first_byte=32),  # one thread's own data
    )
    before = column_of(Reason.MODEL_TRUE, *[Reason.MODEL_FALSE] * 3)
    counts = column_of(true_misses, 50, 50, 50)
    after = exact.line_was_lost_inside_a_lock(known.accesses, known.function, counts, before)
    assert after.tolist() == [Reason.MODEL_TRUE, reason, reason, Reason.MODEL_FALSE]
