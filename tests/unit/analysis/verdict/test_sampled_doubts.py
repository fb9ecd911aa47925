"""A sampled run that saw too little is never clean."""

from dataclasses import replace

import numpy as np
import pytest
from synthetic import (
    FOR_EVER,
    analysed,
    no_access,
    own_line,
    own_slot,
    random_elements,
    recording,
    split_into_objects,
)

from hwcount.data.tables import RunIntervals


def test_threads_that_are_never_on_a_cpu_together():
    never = RunIntervals(np.arange(2), np.full(2, FOR_EVER), np.full(2, FOR_EVER))
    profile = analysed(replace(recording(own_slot), run_intervals=never))
    assert profile.verdict == "inconclusive"
    assert "never ran at the same time" in profile.notes[0]


@pytest.mark.parametrize(
    ("details", "reason"),
    [
        ({"samples": 99}, "too short"),
        ({"samples": 1, "threads": 1}, "It gave 1 sample,"),
        ({"threads": 1}, "Only one thread"),
        ({"lost": 30}, "30 samples or other records were lost"),
        ({"user_seconds": 10.0}, "Coverage is 20%"),
    ],
)
def test_too_little_is_never_clean(details, reason):
    profile = analysed(recording(own_line, **details))
    assert profile.verdict == "inconclusive"
    assert reason in profile.notes[0]


def test_undecoded_samples_are_never_clean():
    made = recording(no_access)
    samples = replace(made.samples, understood=np.arange(len(made.samples)) % 4 == 0)
    profile = analysed(replace(made, samples=samples))
    assert (profile.verdict, profile.coverage) == ("inconclusive", 0.25)


@pytest.mark.parametrize(
    ("count", "expected"), [(1, ["too_few_samples"]), (20, ["low_coverage", "too_few_samples"])]
)
def test_one_undecoded_sample_says_nothing_of_coverage(count, expected):
    made = recording(no_access, samples=count, threads=1)
    samples = replace(made.samples, understood=np.zeros(count, bool))
    profile = analysed(replace(made, samples=samples))
    assert [doubt.cause for doubt in profile.doubts] == expected


@pytest.mark.parametrize(
    ("instructions", "threads", "verdict"),
    [(1, [0, 1], "inconclusive"), (1, [1], "clean"), (7, [0, 1], "clean")],
)
def test_a_hot_instruction_with_an_unknown_address(instructions, threads, verdict):
    def behaviour(thread, times, random):
        return -1, 0, random.integers(instructions, size=len(times))

    made = recording(behaviour)
    unknown = (np.arange(len(made.samples)) % 3 == 0) & np.isin(made.samples.thread, threads)
    profile = analysed(replace(made, samples=replace(made.samples, understood=~unknown)))
    assert profile.verdict == verdict
    assert ("one instruction of work at w.c:1" in str(profile.notes)) == (verdict != "clean")


def test_thinly_sampled_shared_table_is_never_clean():
    profile = analysed(recording(random_elements(lambda thread, index: 32 * index)))
    assert profile.verdict == "inconclusive"
    assert "too few on each cache line" in profile.notes[0]


def test_throttling_is_reported():
    document = analysed(recording(own_slot, throttled=3)).to_dict()
    assert document["throttled"] == 3
    assert "throttled sampling 3 times" in document["notes"][0]


def test_contention_that_is_too_seldom_sampled_is_not_clean():
    """Two threads hand a message over, and mostly wait."""

    def mostly_waiting(thread, times, random):
        return np.where(np.arange(len(times)) % 30 == 15, 0, 64 + 64 * thread)

    short = analysed(recording(mostly_waiting, samples=130))
    assert short.verdict == "inconclusive"
    assert "look contended" in short.notes[0]
    assert analysed(recording(mostly_waiting, samples=1000)).verdict == "true_sharing"


def small_contended_objects(count):
    """Two threads work through some objects together, and then each on its own line.

    Each thread has four samples in each of those objects, which is too few for a finding.
    """

    def behaviour(thread, times, random):
        number = np.arange(len(times)) // 4
        return np.where(number < count, 4096 * number + 8 * thread, 4096 * count + 128 * thread)

    names = [f"data{number}" for number in range(count + 1)]
    return split_into_objects(recording(behaviour), names, size=4096)


def test_many_small_objects_are_a_doubt():
    profile = analysed(small_contended_objects(100))
    assert profile.verdict == "inconclusive"
    (doubt,) = profile.doubts
    assert doubt.cause == "too_few_samples"
    assert "objects look contended" in doubt.message


@pytest.mark.parametrize(("count", "options"), [(5, {}), (100, {"min_share": 0.5})])
def test_a_small_part_of_the_run_in_them_is_not(count, options):
    assert analysed(small_contended_objects(count), **options).verdict == "clean"
