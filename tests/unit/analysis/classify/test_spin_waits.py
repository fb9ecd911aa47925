"""Threads that do little but spin, each on a word of its own."""

from dataclasses import replace

import numpy as np
import pytest
from synthetic import analysed, recording, with_catalogue

from hwcount.data.access_ops import READ

SIX = range(10, 70, 10)


def spinners(*samples_outside):
    """Each thread has 125 samples. The given ones of each are outside its loop."""

    def behaviour(thread, times, random):
        outside = np.isin(np.arange(len(times)), samples_outside[thread])
        return np.where(outside, -1, 256 * thread), READ, 2 * outside

    made = recording(behaviour, samples=125)
    loop, *others = made.catalogue.code
    return with_catalogue(made, code=[replace(loop, spin="loop"), *others])


@pytest.mark.parametrize(
    ("samples_outside", "verdict"),
    [((SIX, SIX), "true_sharing"), ((SIX, []), "inconclusive"), (([], []), "clean")],
)
def test_a_hand_over_is_not_ruled_out_for_want_of_samples(samples_outside, verdict):
    profile = analysed(spinners(*samples_outside))
    assert profile.verdict == verdict
    assert ("All but 6 of the samples" in "".join(profile.notes)) == (verdict == "inconclusive")


def test_a_starting_gate_is_one_long_wait():
    at_the_end = range(119, 125)
    assert analysed(spinners(at_the_end, at_the_end)).verdict == "clean"
