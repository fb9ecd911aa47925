"""What `hwcount doctor` says of the counting model."""

import json

from support import cli
from translated_support import needs_translator

from hwcount import diagnosis
from hwcount.counting.model import feeds, own_process


@needs_translator
def test_the_model_is_tried_and_never_passes_for_a_pmu(monkeypatch):
    without_variable = {check.name: check.ok for check in diagnosis.diagnose()}
    monkeypatch.setenv("HWCOUNT_COUNT_SOURCE", "model")
    checks = {
        one["name"]: one["ok"] for one in json.loads(cli("doctor", "--json=-").stdout)["checks"]
    }
    assert checks["modelled blocks"] and checks["modelled commands"]
    for name in ("hardware counters", "user-space reads"):
        assert checks[name] == without_variable[name]


def test_an_obstacle_is_named(monkeypatch):
    monkeypatch.setattr(own_process, "why_not_modelled", lambda _: "no blocks here")
    monkeypatch.setattr(feeds, "why_not_modelled", lambda _: "no commands here")
    blocks, commands = diagnosis.diagnose_model()
    assert (blocks.ok, commands.ok) == (False, False)
    assert "no blocks here" in blocks.detail and "no commands here" in commands.detail


@needs_translator
def test_a_command_that_fails_under_the_model_is_no_success(tmp_path, monkeypatch):
    (tmp_path / "true").write_text("#!/bin/sh\nexit 3\n")
    (tmp_path / "true").chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.setattr(own_process, "why_not_modelled", lambda _: "not this one")
    _, commands = diagnosis.diagnose_model()
    assert commands.ok is False and "status 3" in commands.detail
