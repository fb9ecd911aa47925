"""Classes of cache lines over time."""

import itertools

import numpy as np
import pytest
from support import CORPUS, HWCOUNT, PROGRAMS, run, shared_data
from synthetic import MS, analysed, recording

import hwcount
from hwcount.data.access_ops import READ, UPDATE


def classes_in_order(timeline):
    """Each slot's busiest class. One that holds for only a slot lies between two phases."""
    busiest = timeline.loc[timeline.groupby("slot")["accesses"].idxmax(), "access_class"]
    lasting = [name for name, slots in itertools.groupby(busiest) if len(list(slots)) > 2]
    return [name for name, _ in itertools.groupby(lasting)]


@pytest.mark.sampling
@pytest.mark.parametrize("compiler", [["gcc"], [*HWCOUNT, "cc", "gcc"]], ids=["sampled", "exact"])
def test_three_phases(tmp_path, compiler):
    flags = ("-g", "-O2", "-pthread", f"-I{CORPUS}")
    run(*compiler, *flags, PROGRAMS / "phases.c", "-o", tmp_path / "phases")
    hwcount.sharing([tmp_path / "phases"]).save(tmp_path / "run.hwc")
    profile = hwcount.load(tmp_path / "run.hwc")
    phases = ["read_write_one", "read_only_few", "read_write_few"]
    assert classes_in_order(profile.timeline) == phases
    assert classes_in_order(profile.filter(function="read_together").timeline) == phases[1:2]
    assert profile.to_dict()["timeline"] == profile.timeline.to_dict("records")


def one_line(op, rare=False):
    def behaviour(thread, times, random):
        seldom = rare and thread > 0
        return np.where(np.arange(len(times)) % 50 == 0, 0, -seldom), op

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
        (2, one_line(UPDATE, rare=True), {}, "read_write_dominant"),
        (2, one_line(UPDATE, rare=True), {"dominant_share": 0.99}, "read_write_few"),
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
    timeline = analysed(recording(lambda *_: -1)).timeline
    assert timeline.empty
    assert {"slot", "start", "access_class", "lines", "accesses"} <= set(timeline)


def test_perf_data():
    profile = hwcount.load(shared_data("perf-data/memory/c2c-coffeelake-false-sharing.data"))
    assert profile.timeline["accesses"].sum() == profile.samples["address"].count()
    assert any(
        name in set(profile.timeline["access_class"])
        for name in ("read_write_few", "read_write_many")
    )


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
