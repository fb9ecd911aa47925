"""The suite's judging, on made-up counts."""

from dataclasses import replace

import pytest

import hwcount
from hwcount.events import cores
from hwcount.events.host import core_kinds
from hwcount.suite import modelling
from hwcount.suite.catalogue import kernels_named
from hwcount.suite.judging import judge
from hwcount.suite.junit import to_junit
from hwcount.suite.mapping import mapping_table, try_candidates
from hwcount.suite.measuring import Repeat, Twins
from hwcount.suite.placement import Cpu, Team, in_binding_order
from hwcount.suite.results import SuiteReport
from hwcount.suite.text import to_text

FALSE, QUIET, UNEVEN = kernels_named(["false_sharing", "read_sharing", "imbalance"])
OPERATIONS = 100_000


def repeats(counts, seconds, events=("HITM",), running=1.0):
    """A count is that of both threads, or a pair."""
    pairs = (count if isinstance(count, tuple) else (count, count) for count in counts)
    clock = {"TASK_CLOCK": seconds * running * 1e9}
    return [
        Repeat(OPERATIONS, [seconds] * 2, [dict.fromkeys(events, n) | clock for n in pair])
        for pair in pairs
    ]


def twins(kernel, control, slowdown=4, **options):
    return Twins(repeats(kernel, 0.01 * slowdown, **options), repeats(control, 0.01, **options))


@pytest.mark.parametrize(
    ("kernel", "counted", "verdict", "words"),
    [
        (FALSE, twins([9000, 9500, 8000], [10, 0, 30]), "detects", None),
        (FALSE, twins([9000, 20, 9500, 8000, 9100], [10, 0, 30, 9000, 5]), "detects", None),
        (FALSE, twins([0, 0, 0], [0, 0, 0]), "does_not_detect", "does not show"),
        (FALSE, twins([9000, 9100, 9050], [8800, 9000, 8900]), "does_not_detect", "does not show"),
        (FALSE, twins([12, 15, 11], [1, 0, 2]), "does_not_detect", "does not show"),
        (FALSE, twins([10, 10, 10], [9000, 9000, 9000]), "does_not_detect", "does not show"),
        (FALSE, twins([9000, 100, 9000], [200, 200, 200]), "inconclusive", "disagree"),
        (FALSE, twins([9000, 9000], [0, 0]), "inconclusive", "3 counted repeats"),
        (FALSE, twins([9000, None, 9000], [0, 0, 0]), "inconclusive", "3 counted repeats"),
        (FALSE, twins([0, 0, 0], [0, 0, 0], slowdown=1), "inconclusive", "not clearly slower"),
        (FALSE, twins([0, 0, 0], [0, 0, 0], running=0.5), "inconclusive", "other work"),
        (QUIET, twins([10, 12, 9], [11, 10, 9], slowdown=1), "detects", None),
        (QUIET, twins([9000] * 3, [10] * 3, slowdown=1), "does_not_detect", "harmless"),
        (UNEVEN, twins([(1000, 3000)] * 3, [(2000, 2010)] * 3), "detects", None),
        (UNEVEN, twins([(9000, 9000)] * 3, [(2000, 2010)] * 3), "does_not_detect", "not show"),
    ],
)
def test_verdicts(kernel, counted, verdict, words):
    found = judge("HITM", kernel, counted)
    assert found.verdict == verdict
    if words:
        assert words in found.reason
    else:
        assert found.reason is None


def test_an_event_that_cannot_count_is_unavailable():
    counted = twins([None] * 3, [None] * 3)
    counted.missing["HITM"] = "there is no PMU"
    found = judge("HITM", FALSE, counted)
    assert (found.verdict, found.reason) == ("unavailable", "there is no PMU")


@pytest.mark.parametrize(
    ("under_model", "natively", "verdict"), [(1, 4, "does_not_detect"), (4, 1, "inconclusive")]
)
def test_only_native_times_say_that_a_kernel_is_slower(under_model, natively, verdict):
    modelled, native = (twins([0] * 3, [0] * 3, slowdown) for slowdown in (under_model, natively))
    assert judge("HITM", FALSE, modelled, native=native).verdict == verdict


def test_a_failing_modelled_preset_is_labelled_and_gets_no_event_of_a_core(fake_machine):
    fake_machine("coffee-lake")
    dead = twins([0] * 3, [0] * 3, events=["CL_XFER"])
    failed = [replace(judge("CL_XFER", FALSE, dead), modelled=True)]
    assert try_candidates(core_kinds()[0].core, failed, lambda *_: pytest.fail("counted")) == []
    report = SuiteReport([], "gcc", {FALSE.name: ""}, failed)
    assert "CL_XFER (modelled) fails on false_sharing" in to_text(report)
    assert "core's table" not in to_text(report)
    assert 'name="CL_XFER (modelled)"' in to_junit(report)


@pytest.mark.parametrize(
    ("counted", "source"),
    [(["TOT_CYC", "TOT_INS"], "hardware"), (["TOT_CYC"], "hardware"), ([], "model")],
)
def test_the_model_is_the_default_only_without_a_pmu(monkeypatch, counted, source):
    def probe(event):
        return replace(event, absent=None if event.name in counted else "it does not count")

    monkeypatch.setattr(modelling, "probe_event", probe)
    assert modelling.usual_count_source() == source


def test_a_failing_preset_gets_a_mapping_that_loads(fake_machine, tmp_path, monkeypatch):
    fake_machine("coffee-lake")
    core = core_kinds()[0].core
    dead, good, *_ = core.candidates("CL_XFER")

    def count(kernel, events):
        alive = events == [event for _, event in good.terms]
        return twins([9000 if alive else 0] * 3, [0] * 3, events=events)

    failed = [judge("CL_XFER", FALSE, count(FALSE, ["CL_XFER"]))]
    tried = try_candidates(core, failed, count)
    assert [(c.formula, c.chosen) for c in tried] == [(str(dead), False), (str(good), True)]
    table = mapping_table(core, tried)
    report = SuiteReport([], "gcc", {FALSE.name: ""}, failed, tried, table)
    assert "CL_XFER fails on false_sharing" in to_text(report) and table in to_text(report)

    (tmp_path / "better.toml").write_text(table)
    monkeypatch.setattr(cores, "_loaded", [])
    hwcount.load_events(tmp_path / "better.toml")
    assert core_kinds()[0].core.preset("CL_XFER").terms == good.terms


def test_staying_quiet_is_not_enough_to_be_chosen(fake_machine):
    fake_machine("coffee-lake")
    core = core_kinds()[0].core
    failed = [judge("RFO", QUIET, twins([9000] * 3, [0] * 3, events=["RFO"]))]
    tried = try_candidates(core, failed, lambda _, events: twins([0] * 3, [0] * 3, events=events))
    assert tried and mapping_table(core, tried) is None


def test_threads_are_spread_over_nodes_and_then_cores():
    cpus = [Cpu(number, number % 4, number % 4 // 2) for number in range(8)]
    assert [cpu.number for cpu in in_binding_order(cpus)] == [0, 2, 1, 3, 4, 6, 5, 7]
    assert "two cores" in Team(2, [cpus[0], cpus[4]], False).obstacle("cores")
    assert Team(2, in_binding_order(cpus)[:2], False).obstacle("nodes") is None
