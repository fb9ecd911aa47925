"""What a fix is worth, judged from made-up runs. A benchmark tests the accuracy."""

from dataclasses import replace

import numpy as np
import pytest
from synthetic import MS, analysed, own_slot, recording, split_into_objects, with_catalogue

from hwcount.data.access_ops import UPDATE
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
        (
            {"escaped": {0: 600}, "samples_by_function": {0: [600, 600]}},
            "could not be kept on one CPU",
        ),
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


def pinned_with(samples_each, **changes):
    """The time outside function 0 is the same as in FREE."""
    by_function = {0: [samples_each] * 2}
    usual = replace(PINNED, samples=500 + 2 * samples_each, samples_by_function=by_function)
    return replace(usual, **changes)


def test_steady_runs_give_a_narrow_range_and_no_note():
    profile = profile_with([FREE, PINNED] * 3)
    speedup = profile.findings[0].speedup
    assert 2 < speedup.low < 2.4 and 2.6 < speedup.high < 3.1
    assert profile.notes == []


def test_the_range_allows_for_no_gain_or_a_small_loss():
    speedup = profile_with([FREE, pinned_with(760, seconds=2)] * 3).findings[0].speedup
    assert speedup.low < speedup.estimate == 1 < speedup.high


def test_noise_widens_the_range():
    profile = profile_with([FREE, PINNED, FREE, pinned_with(750)])
    speedup = profile.findings[0].speedup
    assert speedup.low <= 1 and speedup.high > 2.5
    assert "noisy, and gave 1.0x to 2.5x" in profile.notes[0]


def test_the_first_run_counts_towards_the_noise():
    """It has 2,000 samples in the function, and the further runs have 1,000."""
    free = replace(FREE, samples=1000, samples_by_function={0: [500, 500]}, period_ns=MS)
    profile = profile_with([free, pinned_with(250, samples=500)] * 3)
    assert profile.findings[0].speedup.estimate == pytest.approx(2)
    assert "2.0x to 4.0x" in profile.notes[0]


def test_one_bad_pair_of_three_is_left_out():
    runs = [FREE, PINNED, FREE, pinned_with(2000), FREE, PINNED]
    assert profile_with(runs).findings[0].speedup.estimate == pytest.approx(2.5)


def test_work_before_the_pinning_is_allowed_for():
    """A fifth of the work took 300 samples, as it does when free, and the rest took 240."""
    late = pinned_with(270, escaped={0: 150})
    assert profile_with([FREE, late] * 3).findings[0].speedup.estimate == pytest.approx(2.5)


def test_a_gain_of_two_on_two_threads_is_no_deadline():
    runs = [replace(run, seconds=seconds) for seconds in (1, 1.1, 0.9) for run in (FREE, PINNED)]
    assert profile_with(runs).findings[0].speedup


def test_time_that_is_saved_in_the_kernel_raises_only_the_top():
    free = replace(FREE, cpu_seconds=4.0, period_ns=MS)
    profile = profile_with([free, replace(PINNED, cpu_seconds=0.8, period_ns=MS)] * 3)
    speedup = profile.findings[0].speedup
    assert speedup.estimate == pytest.approx(4000 / 2800) and speedup.high > 5
    assert "outside its functions" in profile.notes[0]


def test_the_fix_of_a_mixed_finding_may_gain_nothing():
    def behaviour(thread, times, random):
        shared = random.random(len(times)) < 0.3
        return np.where(shared, 32, 8 * thread), UPDATE, shared

    profile = profile_with([FREE, PINNED] * 3, behaviour)
    (finding,) = profile.findings
    assert finding.kind == "mixed" and finding.speedup.low <= 1 < finding.speedup.estimate < 2.5
    assert "other sharing" in profile.notes[0]


def test_either_of_two_objects_on_a_line_is_worth_the_whole_gain():
    made = split_into_objects(recording(own_slot), ["left", "right"], size=8)
    profile = analysed(with_catalogue(made, confirm_runs=[FREE, PINNED] * 3))
    assert [one.speedup.estimate for one in profile.findings] == pytest.approx([2.5, 2.5])


def test_true_sharing_has_none():
    profile = profile_with([FREE, PINNED], lambda thread, times, random: 0)
    assert (profile.verdict, profile.findings[0].speedup) == ("true_sharing", None)
    assert "no speed-up for true sharing" in profile.notes[0]
