"""Real loads that overwrite their own address are cleared only if nobody else writes there."""

import platform

import pytest
from support import PROGRAMS

import hwcount

pytestmark = [
    pytest.mark.sampling,
    pytest.mark.skipif(platform.machine() != "x86_64", reason="the loads are in x86-64 assembly"),
]


@pytest.mark.parametrize("name", ["own", "read"])
def test_a_chase_through_data_that_no_other_thread_writes(compiled, name, tmp_path):
    saved = tmp_path / "run.hwc"
    profile = hwcount.sharing([compiled(PROGRAMS / "chase.c", "-O2"), name], output=saved)
    assert profile._view.recording.samples.understood.mean() < 0.5
    assert profile.verdict == "clean", profile
    assert hwcount.load(saved).to_dict() == profile.to_dict()


@pytest.mark.parametrize("name", ["inside", "beside", "pointer"])
def test_a_chase_through_falsely_shared_data_is_never_clean(compiled, name):
    profile = hwcount.sharing([compiled(PROGRAMS / "chase.c", "-O2"), name])
    assert profile.verdict in ("inconclusive", "false_sharing"), profile
    if name != "pointer":
        assert "chiefly table" in str(profile.notes), profile


@pytest.mark.parametrize(("stride", "is_clean"), [("1", False), ("32", True)])
def test_an_update_before_a_join_is_clean_only_if_its_line_is_unshared(compiled, stride, is_clean):
    program = compiled(PROGRAMS / "update_before_join.c", "-O2")
    assert (hwcount.sharing([program, stride, "hidden"]).verdict == "clean") == is_clean


@pytest.mark.parametrize(("how", "verdict"), [("shown", "false_sharing"), ("skipped", "clean")])
def test_registers_show_whether_an_update_before_a_join_ran(compiled, how, verdict):
    program = compiled(PROGRAMS / "update_before_join.c", "-O2")
    assert hwcount.sharing([program, "1", how]).verdict == verdict


def test_a_way_through_the_cold_part_is_not_taken_for_the_update(compiled):
    profile = hwcount.sharing([compiled(PROGRAMS / "cold_part.c", "-O2")])
    assert (profile.status, profile.verdict) == (0, "clean"), profile
