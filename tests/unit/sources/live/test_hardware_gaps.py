"""When what the hardware's events missed is a note, and when it is a doubt."""

from dataclasses import replace

import pytest
from support import TESTS

import hwcount
from hwcount.sources.live.hardware_gaps import with_multiplexing, with_unwatched_time


@pytest.fixture(scope="module")
def run():
    recorded = hwcount.load(TESTS / "recordings/1/pebs.hwc")._view.recording.catalogue.run
    return replace(recorded, notes=[], doubts=[])


@pytest.mark.parametrize(
    ("watched", "user", "notes", "doubts"),
    [
        (2.5, 2, 0, 0),  # the rest was in the kernel
        (1.9, 2, 0, 0),
        (1.4, 2, 1, 0),
        (0.9, 2, 0, 1),
        (0.001, 0.02, 0, 0),  # two ticks
        (0, None, 0, 0),
    ],
)
def test_unwatched_time(run, watched, user, notes, doubts):
    found = with_unwatched_time(replace(run, user_seconds=user), watched)
    assert (len(found.notes), len(found.doubts)) == (notes, doubts)


@pytest.mark.parametrize(("part", "notes", "doubts"), [(0.99, 0, 0), (0.3, 1, 0), (0.2, 0, 1)])
def test_an_event_that_shared_its_counter(run, part, notes, doubts):
    found = with_multiplexing(run, {(4, 0x1CD): part, (4, 0x2CD): 1})
    assert (len(found.notes), len(found.doubts)) == (notes, doubts)
