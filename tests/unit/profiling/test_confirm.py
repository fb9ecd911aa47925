"""What a fix is worth, judged from made-up runs. A benchmark tests the accuracy."""

from dataclasses import replace

import pytest
from synthetic import analysed, own_slot, recording

from hwcount.data.recording import ConfirmRun

FREE = ConfirmRun(
    pinned=False,
    status=0,
    timed_out=False,
    seconds=1.0,
    samples=2000,
    samples_by_function={0: [750, 750]},
    escaped={0: 0},
)
PINNED = replace(FREE, pinned=True, seconds=0.8, samples=800, samples_by_function={0: [150, 150]})


def profile_with(confirm_runs, behaviour=own_slot):
    made = recording(behaviour)
    return analysed(replace(made, catalogue=replace(made.catalogue, confirm_runs=confirm_runs)))


def test_only_the_time_in_the_findings_code_counts():
    speedup = profile_with([FREE, replace(PINNED, samples=5000)] * 3).findings[0].speedup
    assert speedup.estimate == pytest.approx(2000 / (2000 - 1500 + 300))
    assert speedup.low < speedup.estimate < speedup.high


@pytest.mark.parametrize(
    ("pinned", "words"),
    [
        ({"timed_out": True}, "spin-wait"),
        ({"samples_by_function": {0: [2000, 2000]}}, "spin-wait"),
        ({"samples_by_function": {0: [300]}}, "thread count changed from 2 to 1"),
        ({"escaped": {0: 150}}, "could not be kept on one CPU"),
        ({"status": 1}, "ended with status 1"),
        ({"seconds": 1.001}, "deadline"),
    ],
)
def test_unknown(pinned, words):
    profile = profile_with([FREE, replace(PINNED, **pinned)])
    assert profile.findings[0].speedup is None
    assert words in profile.notes[0]


def test_rerun_that_does_less_work():
    profile = profile_with([replace(FREE, seconds=0.1), replace(PINNED, seconds=0.05)])
    assert profile.findings[0].speedup is None
    assert "much sooner" in profile.notes[0]


def test_noise():
    profile = profile_with(
        [FREE, PINNED, FREE, replace(PINNED, samples_by_function={0: [750, 750]})]
    )
    assert profile.findings[0].speedup is None
    assert "noisy" in profile.notes[0]


def test_true_sharing_has_none():
    profile = profile_with([FREE, PINNED], lambda thread, times, random: 0)
    assert profile.verdict == "true_sharing"
    assert (profile.findings[0].speedup, profile.notes) == (None, [])
