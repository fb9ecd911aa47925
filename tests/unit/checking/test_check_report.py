"""What `hwcount doctor --check` reports, and what it keeps private."""

import getpass
import json
import os
import platform
from pathlib import Path
from types import SimpleNamespace

import pytest

from hwcount.checking import facts, privacy, report
from hwcount.checking.results import CountCheck
from hwcount.cli import main


@pytest.mark.parametrize(("outcome", "status"), [("disagrees", 1), ("not_tried", 0)])
def test_the_status_and_the_json(monkeypatch, capsys, outcome, status):
    reason = f"{Path.home()}/lib/a.so of {getpass.getuser()} on {platform.node()}"
    found = report.CheckReport([CountCheck("TOT_INS", "count", outcome=outcome, reason=reason)], [])
    monkeypatch.setattr(report, "run_checks", lambda: found)
    monkeypatch.setattr("hwcount.cli.reclaim_sigchld", lambda: None)
    assert main(["doctor", "--check", "--json=-"]) == status
    document = json.loads(capsys.readouterr().out)
    assert (document["totals"][outcome], document["totals"]["agrees"]) == (1, 0)
    assert document["counts"][0]["reason"].startswith(".../a.so")


def test_names_and_folders_are_taken_out(monkeypatch):
    monkeypatch.setenv("HOME", "/users/Ada L")
    monkeypatch.setattr(getpass, "getuser", lambda: "ada")
    monkeypatch.setattr(os, "uname", lambda: SimpleNamespace(nodename="node7.example.org"))
    note = "ada ran /users/Ada L/bin/a.out and /scratch/lab/b on node7; see /sys/devices/cpu/rdpmc"
    assert privacy.anonymised({"notes": [note]})["notes"] == [
        "... ran .../a.out and .../b on ...; see /sys/devices/cpu/rdpmc"
    ]


def test_the_facts_have_caps_and_codes(fake_machine):
    fake_machine("cascade-lake")
    system, events = facts.system_facts(), {e["name"]: e for e in facts.event_facts()}
    assert system["pmus"][0]["caps"] == {"max_precise": "3"}
    assert system["sysctls"]["kernel.perf_event_paranoid"] == "2"
    assert [code["config"] for code in events["L1_DCM"]["codes"]] == ["0x151"]
