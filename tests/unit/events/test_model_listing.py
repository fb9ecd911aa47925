"""What `hwcount events` says of the model."""

import json

import pytest
from support import cli_in_process

import hwcount
from hwcount.events import cores


def listed(*arguments):
    document = json.loads(cli_in_process("events", *arguments, "--json=-").stdout)
    return {
        row["name"]: (row["in_model"], row["model_formula"], row["model_reason"])
        for row in document["events"]
    }


@pytest.mark.parametrize("arguments", [[], ["--cpu=zen3"]])
def test_each_preset_has_a_formula_or_a_reason(arguments):
    rows = listed(*arguments)
    assert rows["L1_DCM"] == (True, "l1_load_misses + l1_store_misses", None)
    assert rows["TOT_CYC"] == (False, None, "cycles are not modelled")
    assert "the kernel counts it" in rows["PAGE_FAULTS"][2]
    for in_model, formula, reason in rows.values():
        assert in_model == bool(formula) != bool(reason)
        assert reason != "the model does not have it", "give the reason in events/model.toml"


def test_the_text_and_the_frame():
    text = cli_in_process("events", "--cpu=zen3").stdout
    cells = {line.split()[0]: line.split() for line in text.splitlines() if line}
    assert "yes" in cells["HITM"] and "no" in cells["TOT_CYC"]
    assert "in the model = loads_of_modified" in text and "cycles are not modelled" in text
    assert f"The model has {hwcount.list_events().in_model.sum()} presets" in text


def test_own_presets_are_modelled_if_they_are_made_of_presets(fake_machine, tmp_path, monkeypatch):
    fake_machine("zen4")
    monkeypatch.setattr(cores, "_loaded", [])
    (_, native), *_ = cores.core_named("zen4").preset("TOT_INS").terms
    (tmp_path / "mine.toml").write_text(
        f'''[preset]
        BOTH = {{ means = "Loads and branches", exact = "LD_INS + BR_INS" }}
        MINE = {{ means = "An event of the core", exact = "{native}" }}
        L2_DCM.exact = "{native}"'''
    )
    rows = listed("--table", tmp_path / "mine.toml")
    assert rows["BOTH"] == (True, "loads + branches", None)
    assert "the CPU's own" in rows["MINE"][2]
    assert rows["L2_DCM"] == (True, "l2_load_misses + l2_store_misses", None)


def test_the_model_is_no_core():
    assert cli_in_process("events", "--cpu=model").returncode == 2
