"""What `no_false_sharing` makes of each verdict, on made-up profiles."""

from contextlib import nullcontext
from types import SimpleNamespace

import pytest

import hwcount
from hwcount.pytest_plugin.baselines import Baselines
from hwcount.pytest_plugin.markers import check_sharing


def item_with_no_baseline():
    config = SimpleNamespace(
        invocation_params=SimpleNamespace(dir=None),
        getoption=lambda name: None,
        pluginmanager=SimpleNamespace(get_plugin=lambda name: Baselines(config)),
    )
    return SimpleNamespace(obj=lambda: None, config=config)


def outcome_of(inconclusive):
    reasons_to_skip = []
    item = item_with_no_baseline()
    try:
        with check_sharing(item, reasons_to_skip, inconclusive=inconclusive):
            item.obj()
    except pytest.fail.Exception as failure:
        return f"failed: {failure}"
    return f"skipped: {reasons_to_skip[0]}" if reasons_to_skip else "passed"


@pytest.mark.parametrize(
    ("verdict", "inconclusive", "outcome"),
    [
        ("clean", "fail", "passed"),
        ("true_sharing", "fail", "passed"),
        ("false_sharing", "pass", "failed: The report."),
        ("inconclusive", "skip", "skipped: False sharing was not ruled out. A doubt."),
        ("inconclusive", "fail", "failed: The report."),
        ("inconclusive", "pass", "passed"),
    ],
)
def test_a_verdict_decides_the_outcome(monkeypatch, verdict, inconclusive, outcome):
    profile = SimpleNamespace(
        verdict=verdict,
        notes=["A doubt."],
        to_text=lambda: "The report.",
        findings=[],
        baseline=None,
    )
    monkeypatch.setattr(hwcount, "sharing", lambda **options: nullcontext(profile))
    assert outcome_of(inconclusive) == outcome
