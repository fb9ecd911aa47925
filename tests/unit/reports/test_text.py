"""The terminal report."""

from synthetic import analysed, own_slot, recording


def test_source_text_stays_text():
    profile = analysed(recording(own_slot))
    assert "data[i]++; // [red]?[2J" in str(profile)
    assert "[red]?[2J" in profile.annotate()


def test_a_count_of_one_is_singular():
    profile = analysed(recording(own_slot, threads=1, samples=1, lost=1, throttled=1))
    text = profile.to_text(width=1000)
    assert "1 sample of 1 thread in" in text
    assert "1 sample or other record was lost" in text
    assert "throttled sampling 1 time." in text


def test_a_hidden_finding_is_noted():
    profile = analysed(recording(own_slot), min_share=1)
    assert profile.notes[-1].startswith("1 small finding is hidden")
