"""What loads with an unknown address could hide, in made-up runs."""

from dataclasses import replace

import numpy as np
import pytest
from synthetic import analysed, recording, split_into_objects

import hwcount
from hwcount.data.access_ops import READ, WRITE
from hwcount.data.tables import PlacedLoads

SIZE = 4096 + 32  # so that each object shares a line with the next or the last
MIDDLE = 2048


def chase(offset, op=WRITE, placed=True, blocks=1, until=1000):
    """Thread 0 loads from `table` at unknown addresses, in samples 100 to 900 of its 1,000.

    Thread 1 uses the bytes at `offset`, in its samples up to `until`.
    """

    def behaviour(thread, times, random):
        return np.where((np.arange(len(times)) < until) & (thread == 1), offset, -1), op

    made = split_into_objects(recording(behaviour), ["table", "other"], SIZE)
    lost = np.flatnonzero(made.samples.thread == 0)[100:900]
    understood = ~np.isin(np.arange(len(made.samples)), lost)
    more_blocks = made.blocks.take(np.array([0, 1, *[0] * blocks]))
    return replace(
        made,
        samples=replace(made.samples, understood=understood),
        blocks=more_blocks,
        placed_loads=PlacedLoads(lost, 2 + np.arange(len(lost)) % blocks) if placed else None,
    )


@pytest.mark.parametrize(
    "details",
    [{"offset": SIZE + MIDDLE}, {"offset": MIDDLE, "op": READ}, {"offset": MIDDLE, "until": 50}],
    ids=["written elsewhere", "only read", "written before"],
)
def test_loads_from_a_block_without_a_writer_are_cleared(details):
    profile = analysed(chase(**details))
    assert (profile.verdict, profile.coverage) == ("clean", 1)


@pytest.mark.parametrize(
    ("offset", "line_size"), [(MIDDLE, None), (SIZE + 8, None), (SIZE + 40, 128)]
)
def test_a_writer_on_any_line_of_the_block_is_a_doubt(offset, line_size):
    profile = analysed(chase(offset), line_size)
    assert (profile.verdict, profile.coverage) == ("inconclusive", 0.6)
    assert "40% of the samples" in profile.notes[0] and "chiefly table" in profile.notes[0]


def test_blocks_with_few_samples_each_are_not_cleared():
    assert analysed(chase(SIZE + MIDDLE, blocks=100)).verdict == "inconclusive"


@pytest.mark.parametrize(("op", "verdict"), [(WRITE, "inconclusive"), (READ, "clean")])
def test_one_threads_loads_from_anywhere_need_only_some_writer(op, verdict):
    assert analysed(chase(SIZE + MIDDLE, op, placed=False)).verdict == verdict


def test_a_file_with_a_load_in_no_block_is_refused(tmp_path):
    made = chase(MIDDLE)
    profile = analysed(made)
    made.placed_loads.block[0] = len(made.blocks)
    profile.save(tmp_path / "run.hwc")
    with pytest.raises(hwcount.RecordingError, match="placed loads"):
        hwcount.load(tmp_path / "run.hwc")
