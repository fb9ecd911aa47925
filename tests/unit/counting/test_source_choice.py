"""Choosing between the hardware and the model. Nothing here runs the model."""

import os

import pytest

import hwcount
from hwcount.counting import plan
from hwcount.counting.backends import perf
from hwcount.counting.model import own_process
from hwcount.counting.model.request import SOURCE_VARIABLE, count_request
from hwcount.counting.probe import ProbeResult
from hwcount.events import cores
from hwcount.events.model import model_core, model_formula
from hwcount.kernel.shared.count_kinds import KINDS, Mix, Part


@pytest.fixture(autouse=True)
def where_blocks_can_be_modelled(monkeypatch):
    monkeypatch.setattr(own_process, "why_not_translated", lambda: None)
    monkeypatch.setattr(own_process.own_model, "has_translator", lambda: False)
    monkeypatch.delenv(SOURCE_VARIABLE, raising=False)


@pytest.fixture
def with_pmu(fake_machine, monkeypatch):
    fake_machine("zen4")
    monkeypatch.setattr(perf, "try_group", lambda group: ProbeResult(counted=True))


@pytest.fixture
def without_pmu(with_pmu, monkeypatch):
    def try_group(group):
        return ProbeResult(None if group[0].pmu.name == "software" else "no PMU", counted=True)

    monkeypatch.setattr(perf, "try_group", try_group)


def planned(*names, source, missing="skip", kernel=False, pid=0, cache=None):
    return plan.make_plan(names, missing, kernel, pid, count_request(source, cache))


def kinds_of(made):
    return [
        "missing" if event.absent else "model" if event.modelled else "kernel or PMU"
        for event in made.events
    ]


def test_auto_takes_a_pmu_that_has_every_event(with_pmu):
    made = planned("TOT_INS", "TOT_CYC", source="auto", cache="64K,4")
    assert (kinds_of(made), made.model) == (["kernel or PMU"] * 2, None)
    assert "cache that was given is ignored" in " ".join(made.notes)


def test_auto_otherwise_takes_no_event_from_the_pmu(with_pmu):
    made = planned("TOT_INS", "HITM", "TOT_CYC", "PAGE_FAULTS", source="auto")
    assert kinds_of(made) == ["model", "model", "missing", "kernel or PMU"]
    assert made.events[2].absent == "cycles are not modelled"


def test_auto_keeps_the_pmu_if_the_model_has_none_of_the_events(with_pmu):
    made = planned("TOT_CYC", "HITM_REMOTE", source="auto")
    assert kinds_of(made) == ["kernel or PMU", "missing"]


def test_the_model_is_never_a_quiet_substitute(without_pmu, monkeypatch):
    with pytest.raises(hwcount.EventUnavailable, match=r'source="auto".*counts L1_DCM without'):
        hwcount.count("L1_DCM", "TOT_CYC")
    assert not planned(source=None).model
    monkeypatch.setenv(SOURCE_VARIABLE, "auto")
    assert set(kinds_of(planned(source=None))) == {"model"}
    assert not planned("L1_DCM", source="hardware").model


def test_software_events_need_no_model(without_pmu):
    assert not planned("PAGE_FAULTS", source="model").model


@pytest.mark.parametrize(
    ("name", "options", "reason"),
    [
        ("BR_MSP", {}, "mispredictions are not modelled"),
        ("RES_STL", {}, "stalls are not modelled"),
        ("r00c0", {}, "an event of the CPU's own"),
        ("TOT_INS:k", {}, "only user mode"),
        ("TOT_INS", {"kernel": True}, "only user mode"),
        ("TOT_INS", {"pid": os.getppid()}, "hwcount stat --source model"),
    ],
)
@pytest.mark.parametrize("source", ["model", "auto"])
def test_what_the_model_cannot_count(without_pmu, source, name, options, reason):
    with pytest.raises(hwcount.EventUnavailable, match=reason):
        planned(name, source=source, missing="raise", **options)


@pytest.mark.parametrize("source", ["model", "auto"])
def test_a_block_that_cannot_be_modelled_says_what_to_run(without_pmu, monkeypatch, source):
    monkeypatch.setattr(own_process, "why_not_translated", lambda: "this is aarch64")
    with pytest.raises(hwcount.EventUnavailable, match=r"aarch64.*`hwcount stat --source model`"):
        hwcount.count("L1_DCM", source=source)


@pytest.mark.parametrize(
    ("names", "parts"),
    [
        (["instructions", "papi_fp_ops:u", "BR_UCN"], Part.NONE),
        (["BR_TKN"], Part.BRANCHES),
        (["L1_DCM", "L2_DCA"], Part.L1),
        (["TLB_DM", "cache-line transfers"], Part.L1 | Part.TLB | Part.L2),
    ],
)
def test_only_the_parts_that_are_needed_run(names, parts):
    assert planned(*names, source="model", missing="raise").model.settings.parts == parts


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"source": "pmu"}, "hardware, model or auto, not 'pmu'"),
        ({"cache": "32K,8"}, "the source must be model or auto"),
        ({"by": "line"}, "only the model counts by line"),
        ({"source": "model", "by": "file"}, "by function or by line"),
        ({"source": "model", "cache": "32K"}, "SIZE,WAYS"),
        ({"source": "model", "cache": "32K,8:"}, "SIZE,WAYS"),
        ({"source": "model", "cache": "32K,8:1M,16:8M,16"}, "SIZE,WAYS"),
        ({"source": "model", "cache": "32K,7"}, "whole number of sets"),
        ({"source": "model", "cache": "32K,8:1M,16384"}, "1,024 ways at most"),
    ],
)
def test_bad_arguments(options, message):
    with pytest.raises(hwcount.UsageError, match=message):
        hwcount.stat(["true"], **options)


def test_a_bad_default_names_its_variable(monkeypatch):
    monkeypatch.setenv(SOURCE_VARIABLE, "simulated")
    with pytest.raises(hwcount.UsageError, match=SOURCE_VARIABLE):
        hwcount.count()


def test_the_table_uses_all_that_the_model_counts():
    formulas = [model_formula(name) for name in model_core().meanings]
    assert {term for formula in formulas for _, term in formula.terms} == set(KINDS)
    assert sum(not formula.absent for formula in formulas) >= 36
    assert list(Mix._fields) == KINDS[: len(Mix._fields)]


def test_a_user_s_table_may_combine_presets_but_not_change_the_model(tmp_path, monkeypatch):
    monkeypatch.setattr(cores, "_loaded", [])
    table = tmp_path / "own.toml"
    table.write_text(
        'native.MINE = 2\n[preset]\nL1_DCM.exact = "MINE"\nOWN_CODE.exact = "MINE"\n'
        'ALL_MISSES.exact = "L1_DCM + TLB_DM"'
    )
    monkeypatch.setenv("HWCOUNT_EVENTS", str(table))
    assert str(model_formula("ALL_MISSES")) == "l1_load_misses + l1_store_misses + tlb_misses"
    assert "of the CPU's own" in model_formula("OWN_CODE").absent
