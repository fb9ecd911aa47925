"""Contention that is spread over objects, none of which has samples enough for a finding."""

from dataclasses import replace

import numpy as np
import pytest
from synthetic import BASE, analysed, recording

from hwcount.data.objects import Blocks, DataObject

SAMPLES_OF_EACH = 4  # for each thread


def scattered(objects):
    """Two threads work through some small objects together, and then each on its own line."""

    def behaviour(thread, times, random):
        which = np.arange(len(times)) // SAMPLES_OF_EACH
        return np.where(which < objects, 4096 * which + 8 * thread, 4096 * objects + 128 * thread)

    made = recording(behaviour)
    numbers, zeros = np.arange(objects + 1, dtype=np.int32), np.zeros(objects + 1, np.int32)
    starts, sizes = (BASE + 4096 * numbers).astype(np.uint64), np.full(objects + 1, 4096, np.uint64)
    named = [DataObject("global", f"data{number}", False) for number in numbers]
    return replace(
        made,
        catalogue=replace(made.catalogue, objects=named),
        blocks=Blocks(numbers, starts, sizes, zeros, starts, zeros),
        access_blocks=((made.accesses.address - BASE) // 4096).astype(np.int32),
    )


def test_many_thin_objects_are_a_doubt():
    profile = analysed(scattered(100))
    assert profile.verdict == "inconclusive"
    (doubt,) = profile.doubts
    assert doubt.cause == "too_few_samples" and "objects look contended" in doubt.message


@pytest.mark.parametrize(("objects", "options"), [(5, {}), (100, {"min_share": 0.5})])
def test_a_small_part_of_the_run_in_them_is_not(objects, options):
    assert analysed(scattered(objects), **options).verdict == "clean"
