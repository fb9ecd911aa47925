"""The exact source, when a hypervisor runs the threads in turns."""

from dataclasses import replace

import numpy as np
import pytest
from support import TESTS
from synthetic import analysed, with_catalogue

from hwcount.storage.container import reading
from hwcount.storage.recording_file import read_recording

PATH = TESTS / "recordings/1/compiled.hwc"


def false_sharing_run(stolen_part, misses_kept=None, is_heavy=True):
    """Returns a real run, as it would be if its line had changed hands only so often."""
    with reading(PATH) as archive:
        made = read_recording(archive, PATH)
    rows = made.model.miss_rows
    if misses_kept is not None:
        misses = np.zeros_like(rows.misses)
        misses[np.flatnonzero(rows.misses)[:misses_kept]] = 1
        rows = replace(rows, misses=misses, invalidations=misses)
    if not is_heavy:
        rows = replace(rows, reads=rows.reads.clip(0, 1), writes=rows.writes.clip(0, 1))
    made = replace(made, model=made.model._replace(miss_rows=rows))
    return with_catalogue(made, run=replace(made.catalogue.run, stolen_part=stolen_part))


@pytest.mark.parametrize(
    ("stolen_part", "changes", "verdict"),
    [
        (0.5, {"misses_kept": 20}, "inconclusive"),
        (0.1, {"misses_kept": 20}, "clean"),
        (None, {"misses_kept": 20}, "clean"),
        (0.5, {"misses_kept": 20, "is_heavy": False}, "clean"),
        (0.5, {}, "false_sharing"),
    ],
)
def test_turns_are_a_doubt_only_if_time_was_stolen(stolen_part, changes, verdict):
    profile = analysed(false_sharing_run(stolen_part, **changes))
    assert profile.verdict == verdict
    assert ("hypervisor took 50%" in str(profile.notes)) == (verdict == "inconclusive")
