"""What can be told of the HTML report without a browser."""

import re
from dataclasses import replace

import pytest
from synthetic import analysed, crowded, three_phases, with_catalogue
from synthetic_waits import often, profile_of, with_pauses

from hwcount._util.progress import silent
from hwcount.analysis.classified import classify_recording
from hwcount.analysis.explore.timeline import timeline
from hwcount.analysis.options import Options
from hwcount.analysis.results import Speedup
from hwcount.analysis.summary import summarise
from hwcount.reports.page import limits, render_page


def test_a_speedup_and_notes_are_given():
    view = classify_recording(three_phases(), Options(), silent)
    summary = summarise(view)
    findings = [replace(summary.findings[0], speedup=Speedup(1.5, 1.25, 1.75))]
    page = render_page(view, replace(summary, findings=findings), timeline(view))
    assert "1.50x as fast in CPU time (1.25x to 1.75x)" in page
    assert "</b> noted" in page


@pytest.mark.parametrize("source", ["ibs", "signal"])
def test_other_sampled_sources(source):
    made = three_phases()
    made = with_catalogue(made, run=replace(made.catalogue.run, source=source))
    assert f"{source} source" in analysed(made).to_html()


def assert_says_what_it_left_out(page):
    assert set(re.findall(r"Left out: [\d,]+ ([a-z ]+)", page)) >= {
        "smaller findings",
        "more threads",
        "quieter source lines",
        "less contended threads",
        "less contended functions",
        "less contended instructions",
        "less contended cache lines",
    }


def test_a_crowded_page_is_cut_to_fit(monkeypatch):
    """The limits are scaled down, so that a short run overfills the page."""
    monkeypatch.setattr(limits, "MAX_FINDINGS", 2)
    monkeypatch.setattr(limits, "MAX_THREADS", 4)
    monkeypatch.setattr(limits, "MAX_CHART_COLUMNS", 10)
    monkeypatch.setattr(limits, "MAX_LISTINGS", 3)
    monkeypatch.setattr(limits, "MAX_ALL_LISTING_ROWS", 150)
    profile = analysed(crowded(12_000, threads=8, objects=100, instructions=800), slot=0.032)
    max_bytes = len(profile.to_html().encode()) - 1
    monkeypatch.setattr(limits, "MAX_PAGE_BYTES", max_bytes)
    page = profile.to_html()
    assert len(page.encode()) <= max_bytes
    assert_says_what_it_left_out(page)
    assert "Each column joins 5 slots" in page


@pytest.mark.slow
def test_a_million_samples_fit_in_5_mb():
    page = analysed(crowded(10**6), slot=0.0129).to_html()
    assert len(page.encode()) <= 5_000_000
    assert_says_what_it_left_out(page)
    assert "Each column joins 5 slots" in page


@pytest.mark.parametrize(
    ("milliseconds", "opening"),
    [(6, ["waiting", "findings", "timeline"]), (1, ["findings", "timeline", "waiting"])],
)
def test_a_wait_that_leads_the_report_leads_the_page(milliseconds, opening):
    page = profile_of(with_pauses("pthread_mutex_lock", often(milliseconds))).to_html()
    assert re.findall(r'<section id="(\w+)"', page)[:3] == opening
