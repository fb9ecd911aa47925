"""The terminal report."""

from dataclasses import replace

import pytest
from synthetic import analysed, own_slot, recording, split_into_objects
from synthetic_model import page_words, words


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


def two_findings(*changes):
    """Each of `changes` has new fields for one finding."""

    def behaviour(thread, times, random):
        return 8 * thread + 64 * random.integers(2, size=len(times))

    profile = analysed(split_into_objects(recording(behaviour), ["a", "b"], size=64))
    for index, change in enumerate(changes):
        profile.findings[index] = replace(profile.findings[index], **change)
    return profile


def test_an_id_has_a_line_of_its_own():
    profile = two_findings({"id": "a.out:[bold]stats[].hits"}, {"id": "a.out:b"})
    lines = [line.strip() for line in repr(profile).splitlines() if "Id:" in line]
    assert lines == ["Id: a.out:[bold]stats[].hits", "Id: a.out:b"]
    assert page_words(profile).count("Id:") == 2
    assert "ccepted" not in repr(profile) + page_words(profile)


@pytest.mark.parametrize("shown", [lambda profile: words(repr(profile)), page_words])
def test_accepted_findings_are_marked_and_counted(shown):
    text = shown(two_findings({}, {"accepted": True, "accepted_reason": "It is cold."}))
    assert "on 2 objects. 1 of them is accepted." in text
    assert "2. False sharing (accepted)" in text and text.count("(accepted)") == 1
    assert "Accepted by the baseline: It is cold." in text and text.count("Advice:") == 2
    text = shown(two_findings({"accepted": True}, {"accepted": True}))
    assert "2 of them are accepted." in text and text.count("Accepted by the baseline.") == 2
