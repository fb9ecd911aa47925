"""The Python line at which a thread uses an object."""

import pytest

from hwcount.symbols.python.object_lines import frame_using
from hwcount.symbols.python.report import Position, Visits

SOURCE = """def accrue(settings):
    first = settings.rate
    for _ in range(9):
        latest = settings.rate
        latest += 1  # at that rate
"""


@pytest.mark.parametrize(
    ("word", "looks_elsewhere", "line"),
    [("rate", 50, 4), ("rate", 5000, None), ("fee", 0, 1), ("fee", 50, None)],
)
def test_the_line_names_the_object_or_is_that_of_the_def(tmp_path, word, looks_elsewhere, line):
    (file := tmp_path / "a.py").write_text(SOURCE)
    visits = [
        Visits(1, Position("accrue", str(file), 1, 5, 5), 50),
        Visits(1, None, looks_elsewhere),
    ]
    frame = frame_using([word], visits)
    assert (frame and frame.line) == line
