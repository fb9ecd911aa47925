"""What the search for risks adds to the analysis of a million samples."""

import time

import pytest
from synthetic import analysed, recording, split_into_objects

from hwcount.analysis.risks.search import find_risks

SAMPLES = 1_000_000
OBJECT_BYTES = 1024


@pytest.mark.parametrize("lucky_objects", [0, 1, 12])
def test_a_million_samples(figure, lucky_objects):
    objects = max(lucky_objects, 1)

    def behaviour(thread, times, random):
        start = OBJECT_BYTES * random.integers(objects, size=len(times))
        return start + 48 + (16 if lucky_objects else 512) * thread

    made = recording(behaviour, samples=SAMPLES // 2)
    made = split_into_objects(made, [f"data{number}" for number in range(objects)], OBJECT_BYTES)
    start = time.process_time()
    view = analysed(made)._view
    analysed_at = time.process_time()
    assert len(find_risks(view)) == lucky_objects
    figure(f"risks: search, {lucky_objects} found", time.process_time() - analysed_at, "s")
    figure(f"risks: whole analysis, {lucky_objects} found", analysed_at - start, "s")
