"""What a notebook shows of counts."""

import pytest
from html_text import ParsedHtml

import hwcount

MARKUP = '<script>"&</script>'


def test_a_missing_event_is_shown_with_its_reason(fake_machine):
    fake_machine("no-pmu")
    with hwcount.count("HITM", missing="skip") as counts:
        pass
    texts = ParsedHtml(counts._repr_html_()).texts
    assert texts[texts.index("HITM") + 1] == "missing"
    assert any(counts.missing["HITM"] in text for text in texts)


@pytest.mark.perf_events
def test_names_and_commands_stay_text():
    regions = hwcount.Regions("PAGE_FAULTS")
    assert "No region has ended." in ParsedHtml(regions._repr_html_()).texts
    with regions(MARKUP):
        pass
    for result in (regions, regions[MARKUP], hwcount.stat(["true", MARKUP])):
        page = ParsedHtml(result._repr_html_())
        assert "script" not in page.tags and any(MARKUP in text for text in page.texts)
