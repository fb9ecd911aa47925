"""Whether `diff` keeps quiet about an unchanged binary, and sees each fix of tests/layouts."""

from collections import Counter
from pathlib import Path

import pytest
from layout_corpus import LAYOUTS, build_layout, profile_layout
from support import output_of

import hwcount

PAIRS = 20
# One each of false, true and mixed sharing, a lock with waits, a small finding, and a barrier.
UNCHANGED = (
    "counters_struct.c",
    "shared_counter.c",
    "shards_mutex.cpp",
    "lock_mutex.c",
    "mixed_mostly_true.c",
    "counters_moments.c",
)
# A fix makes some programs ten times quicker, and the later run must still be long enough to judge.
TWIN_SCALE = 5
TRIES = 3  # while a run says that the machine kept its threads apart


@pytest.mark.parametrize("source", ["timer", "exact"])
def test_an_unchanged_binary(figure, tmp_path, source):
    for name in UNCHANGED:
        program, changes = build_layout(name, tmp_path), Counter()
        for _ in range(PAIRS):
            diff = hwcount.diff(*(profile_layout(name, program, source) for _ in range(2)))
            changes.update(one.change for one in (*diff.findings, *diff.waits))
        alarms = changes["new"] + changes["fixed"] + changes["worse"] + changes["better"]
        rest = f"{changes['same']} same, {changes['unknown']} unknown"
        figure(f"diff, {source}, {Path(name).stem}: changes ({rest})", alarms, "", 0)


def undisturbed_run(program):
    for _ in range(TRIES):
        profile, _ = output_of(hwcount.sharing, program, TWIN_SCALE)
        if not any(doubt.cause == "not_parallel" for doubt in profile.doubts):
            break
    return profile


def test_padded_twins(figure, tmp_path):
    twins, others = 0, []
    for name, label in LAYOUTS.items():
        changes = [change for change in label["changes"] if change != "none"]
        before = undisturbed_run(build_layout(name, tmp_path)) if changes else None
        for change in changes:
            twins += 1
            diff = hwcount.diff(before, undisturbed_run(build_layout(name, tmp_path, change)))
            false = [
                one for one in diff.findings if one.before and one.before.kind in ("false", "mixed")
            ]
            if {one.change for one in false} != {"fixed"}:
                left = [
                    f"{one.change}, {one.after.kind if one.after else one.why}" for one in false
                ]
                others.append(f"    {Path(name).stem}, {change}: {left}")
    figure(f"diff: of {twins} twins, those that do not read as fixed", len(others), "", 0)
    for line in others:
        figure(line, 1, "")
