"""The page for a million samples."""

import time

import pytest
import synthetic


@pytest.mark.parametrize(("slots", "slot"), [("50", None), ("10,000", 0.00129)])
def test_million_samples(figure, tmp_path, slots, slot):
    """80 threads, 2,000 objects, 20,000 instructions and 30 findings."""
    made, path = synthetic.crowded(10**6), tmp_path / "report.html"
    started = time.monotonic()
    profile = synthetic.analysed(made, slot=slot)
    analysed = time.monotonic()
    profile.to_html(path)
    what = f"page: a million samples in {slots} slots"
    figure(f"{what}, time to write", time.monotonic() - analysed, "s", 10)
    figure(f"{what}, analysis before that", analysed - started, "s")
    figure(f"{what}, size", path.stat().st_size / 1e6, "MB", 5)
