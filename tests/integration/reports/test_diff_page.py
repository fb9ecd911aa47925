"""The page of a comparison, as headless Chromium shows it."""

import pytest
from page_reading import column, texts
from synthetic_diffs import counts_of, run_with

import hwcount

MARKUP = "<img src=x>" + "std::vector<int>" * 6


@pytest.fixture(scope="module")
def diff():
    return hwcount.diff(run_with({"old": 400, "kept": 400}), run_with({MARKUP: 400, "kept": 400}))


def test_findings(show, diff):
    page = show(diff)
    assert page.inner_text("h1") == "Findings: 1 new, 1 fixed, 1 same."
    assert column(page, "#findings") == ["new", "fixed", "same"]
    assert column(page, "#findings", 2) == [f"app:{MARKUP}", "app:old", "app:kept"]
    assert texts(page, "#findings .note code")[0] == f"app:{MARKUP}"
    assert page.locator("img").count() == 0


@pytest.mark.parametrize("width", [390, 640])
def test_a_narrow_window_shows_every_figure(show, diff, width):
    page = show(diff, width=width)
    assert page.evaluate("document.documentElement.scrollWidth") <= width
    boxes = [cell.bounding_box() for cell in page.locator("td").all()]
    assert len(boxes) == 15 and all(box["x"] + box["width"] <= width for box in boxes)
    assert max(cell.bounding_box()["height"] for cell in page.locator("td.n").all()) < 30


def test_counts(show):
    def run(count):
        values = {"TOT_INS": count}
        return counts_of(values, regions={"solve": values}, functions={"main": values})

    page = show(hwcount.diff(run(1000), run(1500)))
    assert texts(page, "h2") == ["Events", "Regions", "Functions"]
    assert texts(page, "#regions td") == ["worse", "solve", "TOT_INS*", "1,000", "1,500", "1.500"]
