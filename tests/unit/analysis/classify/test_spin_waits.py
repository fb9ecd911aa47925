"""Threads that do little but spin, each on a word of its own."""

from dataclasses import replace

import numpy as np
import pytest
from synthetic import analysed, recording, with_catalogue

from hwcount.data.access_ops import READ


def spinners(samples_outside):
    """Each thread has 125 samples. This many of each are outside its loop, evenly spaced."""

    def behaviour(thread, times, random):
        outside = np.isin(np.arange(len(times)), 10 * np.arange(1, samples_outside[thread] + 1))
        return np.where(outside, -1, 256 * thread), READ, 2 * outside

    made = recording(behaviour, samples=125)
    loop, *others = made.catalogue.code
    return with_catalogue(made, code=[replace(loop, spin="loop"), *others])


@pytest.mark.parametrize(
    ("samples_outside", "verdict"),
    [((6, 6), "true_sharing"), ((6, 0), "inconclusive"), ((0, 0), "clean")],
)
def test_a_hand_over_is_not_ruled_out_for_want_of_samples(samples_outside, verdict):
    profile = analysed(spinners(samples_outside))
    assert profile.verdict == verdict
    assert ("All but 6 of the samples" in "".join(profile.notes)) == (verdict == "inconclusive")
