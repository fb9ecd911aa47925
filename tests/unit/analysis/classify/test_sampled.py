"""The classifier for samples, on made-up recordings whose truth is known."""

import numpy as np
import pytest
from support import slow_unless
from synthetic import MS, analysed, own_line, own_slot, random_elements, recording

from hwcount.analysis.classify import sampled
from hwcount.analysis.classify.reasons import Reason, tally_reasons
from hwcount.data.access_ops import READ, UPDATE


def kinds(profile):
    return [finding.kind for finding in profile.findings]


def one_word(thread, times, random):
    return 0


def one_word_only_read(thread, times, random):
    return 0, READ


def reader_beside_writer(thread, times, random):
    return (8, UPDATE, 2) if thread else (0, READ, 0)


def reader_of_the_written_word(thread, times, random):
    return 0, UPDATE if thread else READ


def half_overlapping(thread, times, random):
    return 4 * thread


def straddling_into_the_others_line(thread, times, random):
    return 60 + 20 * thread


def turns(length_ns):
    def behaviour(thread, times, random):
        return np.where(times // length_ns % 2 == thread, 8 * thread, -1)

    return behaviour


def dynamic_schedule(thread, times, random):
    task = times // (3 * MS)
    return 8 * ((task + 3 * thread) % 8)


def lock_with_a_word_that_is_only_read(thread, times, random):
    reads = random.random(len(times)) < 0.8
    return np.where(reads, 16, 0), np.where(reads, READ, UPDATE), reads.astype(int)


def shared_table(thread, times, random):
    return 8 * random.integers(128, size=len(times))


def alternate_nodes(thread, times, random):
    """Each thread has one half of each of some lines, and no period tells which half."""
    lines = np.cumsum(np.random.default_rng(0).integers(1, 4, 1500))
    line = lines[random.integers(1500, size=len(times))]
    scrambled = (line * 2654435761) >> 13
    return 64 * line + 32 * ((scrambled ^ thread) & 1)


# Each has a behaviour, and the kinds of its findings.
CASES = {
    "own slots": (own_slot, ["false"]),
    "one word": (one_word, ["true"]),
    "padded slots": (own_line, []),
    "only read": (one_word_only_read, []),
    "reader beside writer": (reader_beside_writer, ["false"]),
    "reader of the written word": (reader_of_the_written_word, ["true"]),
    "half overlapping": (half_overlapping, ["true"]),
    "straddling into the other's line": (straddling_into_the_others_line, ["false"]),
    "long turns": (turns(50 * MS), []),
    "short turns": (turns(2 * MS), []),
    "turns shorter than a period": (turns(MS * 7 // 10), []),
    "dynamic schedule": (dynamic_schedule, ["false"]),
    "lock": (lock_with_a_word_that_is_only_read, ["true"]),
    "shared table": (shared_table, ["true"]),
    "interleaved": (random_elements(lambda thread, n: 16 * n + 8 * thread), ["false"]),
    "interleaved by 24 bytes": (random_elements(lambda thread, n: 48 * n + 24 * thread), ["false"]),
    "alternate nodes": (alternate_nodes, ["false"]),
    "halves": (random_elements(lambda thread, n: 8 * n + 65536 * thread), []),
    "alternate lines": (random_elements(lambda thread, n: 128 * n + 72 * thread), []),
}


@pytest.mark.parametrize("seed", [slow_unless(seed < 2, seed) for seed in range(5)])
@pytest.mark.parametrize("case", CASES)
def test_classes(case, seed):
    behaviour, expected = CASES[case]
    profile = analysed(recording(behaviour, seed=seed))
    assert kinds(profile) == expected
    assert expected or profile.verdict == "clean"


@pytest.mark.parametrize(
    ("case", "reason"),
    [
        ("own slots", Reason.OTHER_BYTES),
        ("one word", Reason.SAME_BYTES),
        ("padded slots", Reason.FEW_CONTENDERS),
        ("straddling into the other's line", Reason.OTHER_BYTES),
        ("short turns", Reason.TAKING_TURNS),
        ("dynamic schedule", Reason.SAME_BYTES_AT_OTHER_TIMES),
        ("lock", Reason.READ_AHEAD_OF_TRUE),
        ("interleaved", Reason.PERIODIC_OTHER_BYTES),
        ("alternate nodes", Reason.IRREGULAR_OTHER_BYTES),
    ],
)
def test_commonest_reason(case, reason):
    behaviour, _ = CASES[case]
    reasons = analysed(recording(behaviour))._view.classes.reasons
    assert next(iter(tally_reasons(reasons))) is reason


def own_byte(thread, times, random):
    return thread


@pytest.mark.parametrize(("behaviour", "kind"), [(own_byte, "false"), (one_word, "true")])
def test_two_hundred_threads(behaviour, kind):
    (finding,) = analysed(recording(behaviour, threads=200, samples=100, size=1)).findings
    assert finding.kind == kind
    assert len({tid for access in finding.accesses for tid in access.tids}) == 200


def test_line_size():
    made = recording(own_line)
    assert kinds(analysed(made, line_size=64)) == []
    assert kinds(analysed(made, line_size=128)) == ["false"]


def test_windows_do_not_change_the_result(monkeypatch):
    made = recording(own_slot)
    in_one_window = analysed(made).findings[0].count
    monkeypatch.setattr(sampled, "WINDOW_SAMPLES", 300)
    assert analysed(made).findings[0].count == pytest.approx(in_one_window, rel=0.02)
