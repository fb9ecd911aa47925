"""The kind, the share and the logged reasons of findings."""

import logging

import numpy as np
import pytest
from synthetic import analysed, own_slot, recording

from hwcount.analysis.classify.reasons import Reason
from hwcount.analysis.verdict import selection
from hwcount.data.access_ops import UPDATE


@pytest.mark.parametrize(("true_part", "kind"), [(0.03, "false"), (0.3, "mixed"), (0.97, "true")])
def test_mixed_needs_a_tenth_of_the_lesser_kind(true_part, kind):
    def behaviour(thread, times, random):
        common = random.random(len(times)) < true_part
        return np.where(common, 32, 8 * thread), UPDATE, np.where(common, 2, 0)

    profile = analysed(recording(behaviour))
    assert [finding.kind for finding in profile.findings] == [kind]
    assert profile.verdict == ("true_sharing" if kind == "true" else "false_sharing")
    if kind == "mixed":
        by_line = profile.instructions.set_index("line")
        assert (by_line["true"][1], by_line["false"][3]) == (0, 0)


def test_share_is_the_part_of_all_samples():
    def a_fifth_of_the_time(thread, times, random):
        return np.where(random.random(len(times)) < 0.2, 8 * thread, -1)

    (finding,) = analysed(recording(a_fifth_of_the_time)).findings
    assert finding.share == pytest.approx(0.2, abs=0.04)


def test_reasons_are_logged_at_debug_level(caplog):
    with caplog.at_level(logging.DEBUG, logger="hwcount"):
        (finding,) = analysed(recording(own_slot)).findings
    assert "The false sharing of data" in caplog.text
    assert f"{finding.count:,} OTHER_BYTES: {Reason.OTHER_BYTES.sentence}" in caplog.text


def test_reasons_are_not_tallied_at_other_levels(caplog, monkeypatch):
    monkeypatch.delattr(selection, "tally_reasons")
    with caplog.at_level(logging.INFO, logger="hwcount"):
        assert analysed(recording(own_slot)).findings
