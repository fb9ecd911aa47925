"""`hwcount doctor --check` agrees with a counter that is right, and with no other."""

import os
from contextlib import suppress

import pytest

import hwcount
from hwcount.checking import counters, expectations, methods
from hwcount.counting import plan
from hwcount.counting.listing import presets_of

CPU = min(os.sched_getaffinity(0))


def check_page_faults(through="count"):
    return counters.compare("PAGE_FAULTS", expectations.PAGES, through, CPU)


@pytest.mark.parametrize(
    "through", ["count", "count of the process", "EventSet", "Regions", "stat"]
)
def test_page_faults_agree(through):
    assert check_page_faults(through).outcome == "agrees"


@pytest.mark.parametrize("factor", [0, 0.5, 2])
def test_a_counter_that_is_off_disagrees(monkeypatch, factor):
    monkeypatch.setattr(methods, "_value", lambda counts, event: int(factor * counts[event]))
    assert check_page_faults().outcome == "disagrees"


def test_what_cannot_be_counted_is_not_tried(fake_machine):
    fake_machine("neoverse-n1")
    check = counters.compare("BR_CN", expectations.MIX, "count", CPU)
    assert (check.outcome, check.measured) == ("not_tried", None)
    assert "conditional branches" in check.reason


@pytest.mark.parametrize("through", counters._METHODS)
def test_the_default_source_cannot_put_the_model_in_place_of_the_pmu(monkeypatch, through):
    monkeypatch.setenv("HWCOUNT_COUNT_SOURCE", "model")
    monkeypatch.setattr(plan, "ModelBackend", lambda *_: pytest.fail("the model was asked"))
    with suppress(hwcount.EventUnavailable):
        counters._METHODS[through]("TOT_INS", expectations.MIX, 10)


def test_all_work_runs_and_names_real_presets():
    presets, allowed = {preset.name for preset in presets_of("zen3")}, os.sched_getaffinity(0)
    try:
        for work in expectations.all_workloads(CPU):
            assert work.expected.keys() <= presets
            if work.expected.keys() - work.obstacles.keys():
                work.prepare()
                work.run(0)
                work.run(min(work.rounds, 512))
    finally:
        os.sched_setaffinity(0, allowed)
