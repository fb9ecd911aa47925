"""The rules, on made-up recordings whose truth is known."""

from dataclasses import replace

import numpy as np
import pytest
from synthetic import FOR_EVER, MS, analysed, own_slot, recording

from hwcount.analysis.classify import sampled as classification
from hwcount.data.access_ops import READ, UPDATE
from hwcount.data.tables import RunIntervals


def kinds(profile):
    return [finding.kind for finding in profile.findings]


def turns(length):
    return lambda thread, times, _: np.where(times // length % 2 == thread, 8 * thread, -1)


def dynamic_schedule(thread, times, _):
    task = times // (3 * MS)
    return 8 * ((task + 3 * thread) % 8)


def lock_with_a_word_that_is_only_read(thread, times, random):
    reads = random.random(len(times)) < 0.8
    return np.where(reads, 16, 0), np.where(reads, READ, UPDATE), reads.astype(int)


def scattered(place):
    return lambda thread, times, random: place(thread, random.integers(8192, size=len(times)))


def alternate_nodes(thread, times, random):
    gaps = np.cumsum(np.random.default_rng(0).integers(1, 4, 1500))
    node = random.integers(1500, size=len(times))
    return 64 * gaps[node] + 32 * ((gaps[node] * 2654435761 >> 13 ^ thread) & 1)


CASES = {
    "own slots": (own_slot, ["false"]),
    "one word": (lambda *_: 0, ["true"]),
    "padded slots": (lambda thread, *_: 64 * thread, []),
    "only read": (lambda *_: (0, READ), []),
    "reader beside writer": (lambda t, *_: (8 * t, UPDATE if t else READ, 2 * t), ["false"]),
    "reader of the written word": (lambda t, *_: (0, UPDATE if t else READ), ["true"]),
    "half overlapping": (lambda thread, *_: 4 * thread, ["true"]),
    "straddling into the other's line": (lambda thread, *_: 60 + 20 * thread, ["false"]),
    "long turns": (turns(50 * MS), []),
    "short turns": (turns(2 * MS), []),
    "turns shorter than a period": (turns(MS * 7 // 10), []),
    "dynamic schedule": (dynamic_schedule, ["false"]),
    "lock": (lock_with_a_word_that_is_only_read, ["true"]),
    "shared table": (lambda _, times, r: 8 * r.integers(128, size=len(times)), ["true"]),
    "interleaved": (scattered(lambda t, n: 16 * n + 8 * t), ["false"]),
    "interleaved 24-byte elements": (scattered(lambda t, n: 48 * n + 24 * t), ["false"]),
    "alternate nodes": (alternate_nodes, ["false"]),
    "halves": (scattered(lambda t, n: 8 * n + 65536 * t), []),
    "alternate lines": (scattered(lambda t, n: 128 * n + 72 * t), []),
}


@pytest.mark.parametrize("seed", range(5))
@pytest.mark.parametrize("case", CASES)
def test_classes(case, seed):
    behaviour, expected = CASES[case]
    profile = analysed(recording(behaviour, seed=seed))
    assert kinds(profile) == expected
    assert expected or profile.verdict == "clean"


@pytest.mark.parametrize(("true_part", "kind"), [(0.03, "false"), (0.3, "mixed"), (0.97, "true")])
def test_mixed_needs_a_tenth_of_the_lesser_kind(true_part, kind):
    def behaviour(thread, times, random):
        common = random.random(len(times)) < true_part
        return np.where(common, 32, 8 * thread), UPDATE, 2 * common

    profile = analysed(recording(behaviour))
    assert kinds(profile) == [kind]
    assert profile.verdict == ("true_sharing" if kind == "true" else "false_sharing")
    if kind == "mixed":
        by_line = profile.instructions.set_index("line")
        assert (by_line["true"][1], by_line["false"][3]) == (0, 0)


def test_share_is_the_part_of_all_samples():
    made = recording(lambda t, times, random: np.where(random.random(len(times)) < 0.2, 8 * t, -1))
    assert analysed(made).findings[0].share == pytest.approx(0.2, abs=0.04)


@pytest.mark.parametrize(
    ("behaviour", "kind"), [(lambda t, *_: t, "false"), (lambda *_: 0, "true")]
)
def test_two_hundred_threads(behaviour, kind):
    (finding,) = analysed(recording(behaviour, threads=200, samples=100, size=1)).findings
    assert finding.kind == kind
    assert len({tid for access in finding.accesses for tid in access.tids}) == 200


def test_line_size():
    made = recording(lambda thread, *_: 64 * thread)
    assert (kinds(analysed(made, 64)), kinds(analysed(made, 128))) == ([], ["false"])


def test_windows_do_not_change_the_result(monkeypatch):
    made = recording(own_slot)
    whole = analysed(made).findings[0].count
    monkeypatch.setattr(classification, "WINDOW_SAMPLES", 300)
    assert analysed(made).findings[0].count == pytest.approx(whole, rel=0.02)


def test_threads_that_are_never_on_a_cpu_together():
    made = recording(own_slot)
    never = RunIntervals(np.arange(2), np.full(2, FOR_EVER), np.full(2, FOR_EVER))
    profile = analysed(replace(made, run_intervals=never))
    assert profile.verdict == "inconclusive"
    assert "never ran at the same time" in profile.notes[0]


@pytest.mark.parametrize(
    ("details", "reason"),
    [
        ({"samples": 99}, "too short"),
        ({"threads": 1}, "Only one thread"),
        ({"lost": 30}, "30 samples or other records were lost"),
        ({"user_seconds": 10.0}, "Coverage is 20%"),
    ],
)
def test_too_little_is_never_clean(details, reason):
    profile = analysed(recording(lambda thread, *_: 64 * thread, **details))
    assert profile.verdict == "inconclusive"
    assert reason in profile.notes[0]


def test_undecoded_samples_are_never_clean():
    made = recording(lambda *_: -1)
    samples = replace(made.samples, understood=np.arange(len(made.samples)) % 4 == 0)
    profile = analysed(replace(made, samples=samples))
    assert (profile.verdict, profile.coverage) == ("inconclusive", 0.25)


def test_thinly_sampled_shared_table_is_never_clean():
    profile = analysed(recording(scattered(lambda _, n: 32 * n)))
    assert profile.verdict == "inconclusive"
    assert "too few on each cache line" in profile.notes[0]


def test_throttling_is_reported():
    document = analysed(recording(own_slot, throttled=3)).to_dict()
    assert document["throttled"] == 3
    assert "throttled sampling 3 times" in document["notes"][0]


def test_source_text_stays_text():
    text = str(analysed(recording(own_slot)))
    assert "data[i]++; // [red]?[2J" in text


def test_contention_that_is_too_seldom_sampled_is_not_clean():
    """Two threads hand a message over, and mostly wait."""

    def mostly_waiting(thread, times, _):
        return np.where(np.arange(len(times)) % 30 == 15, 0, 64 + 64 * thread)

    short = analysed(recording(mostly_waiting, samples=130))
    assert short.verdict == "inconclusive" and "look contended" in short.notes[0]
    assert analysed(recording(mostly_waiting, samples=1000)).verdict == "true_sharing"
