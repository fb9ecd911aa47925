"""`--confirm`, on real programs."""

import json
import os
from dataclasses import replace

import pytest
from source_support import without_system_debug_files  # noqa: F401
from support import CORPUS, PROGRAMS, cli
from synthetic import analysed

import hwcount


@pytest.mark.sampling
def test_command_is_rerun_in_silence(compiled, tmp_path):
    program, saved = compiled(PROGRAMS / "rerun.c", "-O2"), tmp_path / "run.hwc"
    result = cli("sharing", "--confirm", "-o", saved, "--json", tmp_path / "run.json", program)
    assert result.stdout == "done\n"
    profile = hwcount.load(saved)
    assert profile.to_dict() == json.loads((tmp_path / "run.json").read_text())
    confirm_runs = profile._view.recording.catalogue.confirm_runs
    assert [run.pinned for run in confirm_runs[:4]] == [False, True] * 2
    for run in confirm_runs:
        assert sum(map(sum, run.samples_by_function.values())) > run.samples / 2
        assert run.cpu_seconds > 0 and run.period_ns > 0
    # Whether the pairs agree with each other is up to the machine, so each is judged by itself.
    made = profile._view.recording
    for free, pinned in zip(confirm_runs[::2], confirm_runs[1::2], strict=True):
        # So is whether the two take equally long, which would pass for a program with a deadline.
        pair = [free, replace(pinned, seconds=2 * free.seconds)]
        alone = analysed(replace(made, catalogue=replace(made.catalogue, confirm_runs=pair)))
        assert alone.findings[0].speedup, alone


@pytest.mark.sampling
def test_true_sharing_is_not_rerun_and_a_note_says_why(compiled, tmp_path):
    program, saved = compiled(CORPUS / "true_counter.c", "-O2"), tmp_path / "run.hwc"
    hwcount.sharing([program], confirm=True, output=saved)
    profile = hwcount.load(saved)
    assert profile._view.recording.catalogue.confirm_runs == []
    assert sum("no speed-up for true sharing" in note for note in profile.notes) == 1


@pytest.mark.sampling
def test_spin_wait_is_cut_short(compiled):
    profile = hwcount.sharing([compiled(PROGRAMS / "rerun.c", "-O2"), "spin"], confirm=True)
    assert profile.findings[0].speedup is None
    assert any("spin-wait" in note for note in profile.notes), profile


@pytest.mark.slow
@pytest.mark.sampling
def test_openmp_barriers_do_not_stall_the_pinned_run(compiled, monkeypatch):
    monkeypatch.delenv("OMP_WAIT_POLICY", raising=False)
    profile = hwcount.sharing(
        [compiled(PROGRAMS / "many_barriers.c", "-O2", "-fopenmp")], confirm=True
    )
    runs = profile._view.recording.catalogue.confirm_runs
    assert [run.timed_out for run in runs] == [False] * 6
    assert "OMP_WAIT_POLICY" not in os.environ
