"""What --confirm predicts, beside what padding gains."""

import timeit
from statistics import median
from typing import NamedTuple

import numpy as np
import pytest
from layout_corpus import LAYOUTS, build_layout
from measuring import PROGRAMS, measure, median_ratio
from support import build

import hwcount
from hwcount.analysis.results import Speedup

NAMES = (
    *("atomics", "increments", "regression", "histogram", "own_locks", "reader_writer"),
    *("sparse", "hidden", "small_part", "half", "beside_true", "mixed", "two_blocks", "calls"),
    *("phases", "random_shards", "own_mutexes"),
)


class Trial(NamedTuple):
    name: str
    said: str
    speedup: Speedup | None
    gain: float | None  # None if there is no false sharing to estimate


def trial(name, command, fixed_command, object_name=None):
    """Confirms a command, and measures the CPU time that its fixed twin saves."""
    profile = hwcount.sharing(command, confirm=True)
    findings = [finding for finding in profile.findings if finding.kind != "true"]
    if not findings:
        return Trial(name, profile.verdict, None, None)
    speedup = next((one for one in findings if one.object.name == object_name), findings[0]).speedup
    gain = median_ratio(
        lambda: measure(*command).cpu_seconds, lambda: measure(*fixed_command).cpu_seconds, pairs=5
    )
    if speedup:
        said = f"{speedup.estimate:.2f}, {speedup.low:.2f} to {speedup.high:.2f}"
    else:
        said = " ".join(note for note in profile.notes if "is unknown" in note)
    return Trial(name, said, speedup, gain)


def report(figure, title, trials):
    found = [one for one in trials if one.gain]
    for one in found:
        figure(f"confirm: gain of {one.name} (it said {one.said})", one.gain, "x")
    ranges = [(one.speedup, one.gain) for one in found if one.speedup]
    outside = sum(not speedup.low <= gain <= speedup.high for speedup, gain in ranges)
    width = median(speedup.high / speedup.low for speedup, _ in ranges)
    error = median(abs(speedup.estimate / gain - 1) for speedup, gain in ranges)
    figure(f"{title}: of {len(trials)} programs, with false sharing found", len(found), "")
    figure(f"{title}: of those, with no estimate", len(found) - len(ranges), "")
    figure(f"{title}: gains outside {len(ranges)} ranges", 100 * outside / len(ranges), "%", 10)
    figure(f"{title}: median of a range's top over its bottom", width, "x")
    figure(f"{title}: median error of the estimates", 100 * error, "%", 15)


def test_programs_that_the_range_was_tuned_on(figure, tmp_path):
    packed = build(PROGRAMS / "twins.c", tmp_path / "packed", "-O2")
    padded = build(PROGRAMS / "twins.c", tmp_path / "padded", "-O2", "-DPADDED")
    trials = []
    for name in NAMES:
        words = [name, str(int(4e6 / measure(packed, name, 4 * 10**6).output[0]))]
        trials.append(trial(name, [packed, *words], [padded, *words]))
    report(figure, "confirm, tuned", trials)


def layout_trial(name, folder):
    """The fix is the first change that is labelled as right, or else the first twin."""
    labels = LAYOUTS[name]
    change = next(one for one in (*labels["changes"], *labels["twins"]) if one in labels["twins"])
    packed, fixed = build_layout(name, folder), build_layout(name, folder, change)
    return trial(name, [packed], [fixed], labels.get("name"))


def test_other_programs(figure, tmp_path):
    names = [name for name, labels in LAYOUTS.items() if labels.get("twins")]
    report(figure, "confirm, not tuned", [layout_trial(name, tmp_path) for name in names])


def test_numba_histogram(figure):
    """Each thread counts in a column of a small array, or in a padded row."""
    numba = pytest.importorskip("numba")

    @numba.njit(parallel=True)
    def histogram(values, counts):
        for thread in numba.prange(2):
            for value in values:
                counts[value, thread] += 1

    def seconds(counts):
        return timeit.timeit(lambda: histogram(values, counts), number=5)

    values = np.random.default_rng(0).integers(4, size=10**7, dtype=np.int8)
    packed, padded = np.zeros((4, 2), np.int64), np.zeros((2, 32), np.int64).T[:4]
    seconds(packed), seconds(padded)
    gain = median_ratio(lambda: seconds(packed), lambda: seconds(padded), pairs=7)
    figure("Numba: a histogram in columns, over one in padded rows", gain, "x")
