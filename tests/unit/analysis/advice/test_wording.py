"""What the advice says of each fix, and of each pattern of true sharing."""

import numpy as np
import pytest
from synthetic import analysed, own_slot, recording, split_into_objects
from typed_recordings import finding_for

from hwcount.data.access_ops import READ, UPDATE, WRITE
from hwcount.data.types import Dimension, Layout, Member
from hwcount.symbols.data.buffers import named_buffer

LONG = Layout("long", 8)


def one_counter(thread, times, random):
    return 0


def queue_indices(thread, times, random):
    reads = random.random(len(times)) < 0.5
    return 8 * (thread ^ reads), np.where(reads, READ, WRITE), 2 * thread + reads


def arrival_flags(thread, times, random):
    reads = random.random(len(times)) < 0.7
    return 8 * (thread ^ reads), np.where(reads, READ, WRITE), reads * 1


def spin_lock(thread, times, random):
    takes = random.random(len(times)) < 0.7
    return 0, np.where(takes, UPDATE, WRITE), takes * 1


@pytest.mark.parametrize(
    ("behaviour", "function", "words"),
    [
        (one_counter, "work", "accumulate locally"),
        (one_counter, "second_pass", "accumulate locally"),
        (one_counter, "count_blocks", "accumulate locally"),
        (one_counter, "lock_free_add", "accumulate locally"),
        (one_counter, "cond_wait", "wait for each other"),
        (one_counter, "takeSpinLock", "Take the lock less often"),
        (one_counter, "drop_ref_count", "reference count"),
        (spin_lock, "work", "Take the lock less often"),
        (queue_indices, "work", "private copy of the other's"),
        (arrival_flags, "work", "barrier or a spin-wait"),
    ],
)
def test_true_sharing_is_told_by_its_pattern(behaviour, function, words):
    advice = finding_for(behaviour, function=function).advice
    assert advice.startswith("Padding will not help") and words in advice


def test_mixed_finding_names_what_stays_shared():
    def behaviour(thread, times, random):
        is_total = random.random(len(times)) < 0.3
        return np.where(is_total, 16, 8 * thread), UPDATE, is_total * 1

    members = [Member("sent", 0, 0), Member("received", 8, 0), Member("total", 16, 0)]
    finding = finding_for(behaviour, [LONG, Layout("struct link", 24, members)])
    assert finding.kind == "mixed"
    assert f"2 threads that ran, that removes {finding.fix.saves:.0%}" in finding.advice
    assert "true sharing of data.total." in finding.advice
    assert "will not help" not in finding.advice


def test_heap_blocks_are_not_blamed_for_sharing_within_one():
    advice = finding_for(own_slot, storage="heap", threads=3).advice
    assert "heap blocks" not in advice and "3 threads" in advice


def test_variables_on_one_line_are_both_named():
    made = split_into_objects(recording(own_slot), ["parsed", "written"], 8)
    advice = analysed(made).findings[0].advice
    assert "parsed" in advice and "written" in advice and "each of them with `_Alignas" in advice


def own_row(thread, times, random):
    return 24 * thread + 8 * random.integers(3, size=len(times))


def own_column(thread, times, random):
    return 8 * thread + 16 * random.integers(3, size=len(times))


def test_slices_are_rounded_up():
    advice = finding_for(own_row, [LONG, Layout("long[6]", 48, [], 0, [Dimension(0, 6)])]).advice
    assert "24-byte slice of data" in advice and "up to 8 elements (64 bytes)" in advice


def test_padding_rows_is_not_advised_for_threads_in_columns():
    table = Layout("long[3][2]", 48, [], 0, [Dimension(0, 3), Dimension(0, 2)])
    assert "Make the thread the first index" in finding_for(own_column, [LONG, table]).advice


def numpy_advice(behaviour, array):
    layouts = []
    named_buffer("data", array).add_layout(layouts)
    return finding_for(behaviour, layouts).advice


@pytest.mark.parametrize(
    ("behaviour", "array", "shape"),
    [
        (own_slot, np.zeros(2, np.int64), (2,)),
        (own_slot, np.zeros(2, "U2"), (2,)),
        (own_row, np.zeros((2, 3)), (2, 3)),
        (own_column, np.zeros((2, 3), order="F"), (2, 3)),
        (own_column, np.zeros((3, 2)), (2, 3)),
    ],
)
def test_numpy_code_gives_each_thread_its_own_lines(behaviour, array, shape):
    advice = numpy_advice(behaviour, array)
    variables = {"np": np, "data": array}
    exec(advice.split("`")[1], variables)
    padded = variables["data"]
    assert (padded.shape, padded.dtype) == (shape, array.dtype)
    assert padded.strides[0] - padded[:1].nbytes >= 64
    assert ("first index" in advice) == (shape != array.shape)


def test_field_of_a_numpy_record_moves_out():
    advice = numpy_advice(own_slot, np.zeros(2, [("sums", "i8", (2,))]))
    assert "Move data[0]['sums'] to an array of its own" in advice
