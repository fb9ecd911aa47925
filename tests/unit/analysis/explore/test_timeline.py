"""Classes of cache lines over time."""

import numpy as np
import pytest
from synthetic import MS, analysed, no_access, recording

import hwcount
from hwcount.data.access_ops import READ, UPDATE


def one_line(op, others_seldom=False):
    """All threads use one word. With `others_seldom`, all but the first do so one time in 50."""

    def behaviour(thread, times, random):
        if others_seldom and thread > 0:
            return np.where(np.arange(len(times)) % 50 == 0, 0, -1), op
        return 0, op

    return behaviour


@pytest.mark.parametrize(
    ("threads", "behaviour", "options", "expected"),
    [
        (1, one_line(READ), {}, "read_only_one"),
        (4, one_line(READ), {}, "read_only_few"),
        (5, one_line(READ), {}, "read_only_many"),
        (5, one_line(READ), {"few_threads": 5}, "read_only_few"),
        (1, one_line(UPDATE), {}, "read_write_one"),
        (2, one_line(UPDATE), {}, "read_write_few"),
        (5, one_line(UPDATE), {}, "read_write_many"),
        (2, one_line(UPDATE, others_seldom=True), {}, "read_write_dominant"),
        (2, one_line(UPDATE, others_seldom=True), {"dominant_share": 0.99}, "read_write_few"),
    ],
)
def test_class(threads, behaviour, options, expected):
    profile = analysed(recording(behaviour, threads), slot=10, **options)
    (band,) = profile.to_dict()["timeline"]
    assert (band["access_class"], band["lines"]) == (expected, 1)
    assert band["accesses"] == profile.samples["address"].count()


def test_slots_have_the_length_asked_for():
    def behaviour(thread, times, random):
        return np.where(times < 500 * MS, 64 * thread, 0)

    timeline = analysed(recording(behaviour), slot=0.25).timeline
    assert timeline["start"].tolist() == [0, 0.25, 0.5, 0.75, 1]
    assert timeline["lines"].tolist() == [2, 2, 1, 1, 1]
    assert timeline["accesses"].sum() == 2000


def test_one_threads_lines_keep_their_class():
    timeline = analysed(recording(one_line(UPDATE)), slot=10).filter(thread=101).timeline
    assert timeline[["access_class", "accesses"]].to_numpy().tolist() == [["read_write_few", 1000]]


def test_no_accesses():
    timeline = analysed(recording(no_access)).timeline
    assert timeline.empty
    assert {"slot", "start", "access_class", "lines", "accesses"} <= set(timeline)


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"slot": 0}, "positive"),
        ({"slot": float("nan")}, "positive"),
        ({"slot": 1e-6}, "more than 10,000"),
        ({"few_threads": 1}, "at least 2"),
        ({"dominant_share": 0.4}, "over 0.5"),
    ],
)
def test_bad_parameter(options, words):
    with pytest.raises(hwcount.UsageError, match=words):
        _ = analysed(recording(one_line(READ)), **options).timeline
