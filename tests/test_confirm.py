"""What a fix is worth. The judging is tested on made-up trials, and its accuracy in a benchmark."""

import json
import os
from dataclasses import replace

import pytest
from support import PROGRAMS, cli
from synthetic import analysed, own_slot, recording

import hwcount
from hwcount.data.recording import ConfirmRun

FREE = ConfirmRun(False, 0, False, 1.0, 2000, {0: [750, 750]}, {0: 0})
PINNED = ConfirmRun(True, 0, False, 0.8, 800, {0: [150, 150]}, {0: 0})


def classify_recording(confirm_runs, behaviour=own_slot):
    made = recording(behaviour)
    return analysed(replace(made, catalogue=replace(made.catalogue, confirm_runs=confirm_runs)))


def test_only_the_time_in_the_findings_code_counts():
    speedup = classify_recording([FREE, replace(PINNED, samples=5000)] * 3).findings[0].speedup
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
    profile = classify_recording([FREE, replace(PINNED, **pinned)])
    assert profile.findings[0].speedup is None
    assert words in profile.notes[0]


def test_rerun_that_does_less_work():
    profile = classify_recording([replace(FREE, seconds=0.1), replace(PINNED, seconds=0.05)])
    assert profile.findings[0].speedup is None
    assert "much sooner" in profile.notes[0]


def test_noise():
    profile = classify_recording(
        [FREE, PINNED, FREE, replace(PINNED, samples_by_function={0: [750, 750]})]
    )
    assert profile.findings[0].speedup is None
    assert "noisy" in profile.notes[0]


def test_true_sharing_has_none():
    profile = classify_recording([FREE, PINNED], lambda thread, times, random: 0)
    assert (profile.verdict, profile.findings[0].speedup, profile.notes) == (
        "true_sharing",
        None,
        [],
    )


@pytest.mark.sampling
def test_command_is_rerun_in_silence(compiled, tmp_path):
    program, saved = compiled(PROGRAMS / "rerun.c", "-O2"), tmp_path / "run.hwc"
    result = cli("sharing", "--confirm", "-o", saved, "--json", tmp_path / "run.json", program)
    assert result.stdout == "done\n"
    profile = hwcount.load(saved)
    assert profile.to_dict() == json.loads((tmp_path / "run.json").read_text())
    confirm_runs = profile._view.recording.catalogue.confirm_runs
    assert [trial.pinned for trial in confirm_runs[:4]] == [False, True] * 2
    assert all(
        sum(map(sum, trial.samples_by_function.values())) > trial.samples / 2
        for trial in confirm_runs
    )
    # Whether the pairs agree with each other is up to the machine, so each is judged by itself.
    made = profile._view.recording
    for pair in zip(confirm_runs[::2], confirm_runs[1::2], strict=True):
        alone = analysed(replace(made, catalogue=replace(made.catalogue, confirm_runs=list(pair))))
        assert alone.findings[0].speedup, alone


@pytest.mark.sampling
def test_spin_wait_is_cut_short(compiled):
    profile = hwcount.sharing([compiled(PROGRAMS / "rerun.c", "-O2"), "spin"], confirm=True)
    assert profile.findings[0].speedup is None
    assert any("spin-wait" in note for note in profile.notes), profile


@pytest.mark.sampling
def test_openmp_barriers_do_not_stall_the_pinned_run(compiled, monkeypatch):
    monkeypatch.delenv("OMP_WAIT_POLICY", raising=False)
    profile = hwcount.sharing(
        [compiled(PROGRAMS / "many_barriers.c", "-O2", "-fopenmp")], confirm=True
    )
    assert [trial.timed_out for trial in profile._view.recording.catalogue.confirm_runs] == [
        False
    ] * 6
    assert "OMP_WAIT_POLICY" not in os.environ
