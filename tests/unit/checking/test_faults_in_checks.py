"""A fault in one of `hwcount doctor`'s checks fails that check, and the others go on."""

import os

import pytest

from hwcount import diagnosis
from hwcount.checking import counters, expectations, facts, report, sources, text
from hwcount.checking.results import CountCheck
from hwcount.kernel.host import topology


def fail(*_):
    raise ValueError("unforeseen")


@pytest.fixture(autouse=True)
def _as_for_a_user(monkeypatch):
    monkeypatch.delenv("HWCOUNT_STRICT")


@pytest.fixture
def odd_pmu(fake_machine, monkeypatch):
    fake_machine("zen3")
    (topology.ROOT / "sys/bus/event_source/devices/ibs_op/format/cnt_ctl").unlink()
    monkeypatch.setattr(sources, "pair_of_cpus", lambda: (0, 1))


def test_in_a_feature(odd_pmu, caplog):
    checks = {check.name: check for check in diagnosis.diagnose()}
    assert checks["hardware source"].ok is False and checks["signal source"].ok
    assert "ValueError at pmus.py" in checks["hardware source"].detail
    assert "Traceback" in caplog.text


def test_in_a_source(odd_pmu):
    checks = list(sources.check_source("hardware"))
    assert [check.outcome for check in checks] == ["disagrees"] * 3
    assert "cnt_ctl" in " ".join(text.render([], checks))


def test_strictness_raises_it(odd_pmu, monkeypatch):
    monkeypatch.setenv("HWCOUNT_STRICT", "1")
    with pytest.raises(ValueError, match="cnt_ctl"):
        diagnosis.diagnose()
    with pytest.raises(ValueError, match="cnt_ctl"):
        next(sources.check_source("hardware"))


@pytest.mark.parametrize("step", ["probe_event", "_net_count"])
def test_in_a_count(monkeypatch, step):
    monkeypatch.setattr(counters, step, fail)
    cpu = min(os.sched_getaffinity(0))
    check = counters.compare("PAGE_FAULTS", expectations.PAGES, "count", cpu)
    assert check.outcome == "disagrees" and "unforeseen" in check.reason


def test_between_checks(monkeypatch):
    def one_check_and_a_fault():
        yield CountCheck("TOT_INS", "count", outcome="agrees")
        fail()

    monkeypatch.setattr(counters, "check_counters", one_check_and_a_fault)
    monkeypatch.setattr(counters, "one_cpu_of_each_kind", fail)
    monkeypatch.setattr(sources, "pair_of_cpus", fail)
    found = report.run_checks()
    assert [check.outcome for check in found.counts] == ["agrees", "disagrees", "disagrees"]
    assert [check.source for check in found.sources] == list(sources.SOURCES)


def test_in_the_facts(monkeypatch):
    monkeypatch.setattr(facts, "system_facts", fail)
    document = report.CheckReport([], []).to_dict()
    assert document["system"] is None and document["events"]
    assert "unforeseen" in document["faults"][0]
