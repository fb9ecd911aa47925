"""What --confirm predicts, beside what padding gains."""

import timeit
from statistics import median

import numpy as np
import pytest
from measuring import PROGRAMS, measure, median_ratio
from support import build

import hwcount

NAMES = (
    *("atomics", "increments", "regression", "histogram", "own_locks", "reader_writer"),
    *("sparse", "hidden", "small_part", "half"),
)


def test_error(figure, tmp_path):
    packed = build(PROGRAMS / "twins.c", tmp_path / "packed", "-O2")
    padded = build(PROGRAMS / "twins.c", tmp_path / "padded", "-O2", "-DPADDED")
    errors = []
    for name in NAMES:
        words = [name, str(int(4e6 / measure(packed, name, 4 * 10**6).output[0]))]
        gain = median_ratio(
            lambda words=words: measure(packed, *words).output[0],
            lambda words=words: measure(padded, *words).output[0],
            pairs=5,
        )
        profile = hwcount.sharing([packed, *words], confirm=True)
        if speedup := profile.findings and profile.findings[0].speedup:
            errors.append(100 * abs(speedup.estimate / gain - 1))
            said = f"{speedup.estimate:.2f}, {speedup.low:.2f} to {speedup.high:.2f}"
        else:
            said = profile.notes[0] if profile.findings else profile.verdict
        figure(f"confirm: gain of {name} (it said {said})", gain, "x")
    figure(f"confirm: median error of {len(errors)} estimates", median(errors), "%", 15)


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
