"""`hwcount doctor --check`: that it agrees with what is right, and with nothing else."""

import errno
import getpass
import json
import os
import platform
import re
from pathlib import Path
from types import SimpleNamespace

import pytest
from support import PROGRAMS, PROJECT, cli, need, run

import hwcount
from hwcount.checking import counters, expectations, facts, privacy, report, sources, ways
from hwcount.checking.results import CountCheck
from hwcount.cli import main
from hwcount.counting.listing import presets_of
from hwcount.kernel import known_work

CPU = min(os.sched_getaffinity(0))


def page_faults(through="count"):
    return counters.compare("PAGE_FAULTS", expectations.PAGES, through, CPU)


@pytest.mark.parametrize(
    "through", ["count", "count of the process", "EventSet", "Regions", "stat"]
)
def test_page_faults_agree(through):
    assert page_faults(through).outcome == "agrees"


@pytest.mark.parametrize("factor", [0, 0.5, 2])
def test_a_counter_that_is_off_disagrees(monkeypatch, factor):
    monkeypatch.setattr(ways, "_value", lambda counts, event: int(factor * counts[event]))
    assert page_faults().outcome == "disagrees"


def test_what_cannot_be_counted_is_not_tried(fake_machine):
    fake_machine("neoverse-n1")
    check = counters.compare("BR_CN", expectations.MIX, "count", CPU)
    assert (check.outcome, check.measured) == ("not_tried", None)
    assert "conditional branches" in check.reason


def test_all_work_runs_and_names_real_presets():
    presets, allowed = {preset.name for preset in presets_of("zen3")}, os.sched_getaffinity(0)
    try:
        for work in expectations.all_work(CPU):
            assert work.known.keys() <= presets
            if work.known.keys() - work.obstacles.keys():
                work.prepare()
                work.run(0)
                work.run(min(work.rounds, 512))
    finally:
        os.sched_setaffinity(0, allowed)


@pytest.mark.slow
def test_the_integer_loop_is_as_long_as_is_claimed(tmp_path):
    """QEMU logs each instruction that it runs."""
    source = tmp_path / "loop.c"
    loops = PROJECT / "csrc/native/known_loops.c"
    source.write_text(
        f'#include "{loops}"\n#include <stdlib.h>\n'
        "int main(int n, char **v) { return hwc_known_loop(HWC_LOOP_MIX, atol(v[1])); }\n"
    )
    run(need("gcc"), "-O2", "-static", source, "-o", tmp_path / "loop")
    qemu = need(f"qemu-{platform.machine()}")
    single = "-one-insn-per-tb" if "one-insn" in run(qemu, "-h").stdout else "-singlestep"
    short, long = (
        run(qemu, single, "-d", "exec,nochain", tmp_path / "loop", n).stderr.count("Trace")
        for n in (1000, 2000)
    )
    assert long - short == 1000 * expectations.MIX.known["TOT_INS"].each


def pretend_source(monkeypatch, verdict, name=known_work.SHARED_OBJECT, status=0, total=900):
    findings = [SimpleNamespace(object=SimpleNamespace(name=name))]
    profile = SimpleNamespace(
        **{"verdict": verdict, "source": "pebs", "status": status, "total": total, "lost": 0},
        **{"findings": findings, "coverage": 1, "notes": ["A note."], "doubts": []},
        to_dict=lambda: {"memory": {}, "seconds": 1},
    )
    monkeypatch.setattr(hwcount, "sharing", lambda *words, **options: profile)
    monkeypatch.setattr(sources, "pair_of_cpus", lambda: (0, 1))


@pytest.mark.parametrize(
    ("verdict", "changes", "outcomes"),
    [
        ("clean", {}, ["disagrees", "agrees"]),
        ("false_sharing", {}, ["agrees", "disagrees"]),
        ("false_sharing", {"name": "another"}, ["disagrees"] * 2),
        ("inconclusive", {}, ["inconclusive"] * 2),
        ("inconclusive", {"total": 0}, ["disagrees"] * 2),
        ("clean", {"status": errno.EBUSY}, ["inconclusive", "agrees"]),
        ("clean", {"status": 1}, ["inconclusive"] * 2),
    ],
)
def test_a_source_is_held_to_both_twins(monkeypatch, verdict, changes, outcomes):
    pretend_source(monkeypatch, verdict, **changes)
    assert [check.outcome for check in sources.check_source("hardware")] == outcomes


def test_the_compiled_source_is_not_tried_without_a_compiler(monkeypatch):
    monkeypatch.setenv("CC", "no-such-compiler")
    monkeypatch.setattr(sources, "pair_of_cpus", lambda: (0, 1))
    for check in sources.check_source("compiled"):
        assert (check.outcome, "C compiler" in check.reason) == ("not_tried", True)


@pytest.mark.parametrize(("outcome", "status"), [("disagrees", 1), ("not_tried", 0)])
def test_the_status_and_the_json(monkeypatch, capsys, outcome, status):
    reason = f"{Path.home()}/lib/a.so of {getpass.getuser()} on {platform.node()}"
    found = report.Report([CountCheck("TOT_INS", "count", outcome=outcome, reason=reason)], [])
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


@pytest.mark.slow
@pytest.mark.sampling
@pytest.mark.parametrize("bare", [False, True], ids=["as it is", "no perf and no compiler"])
def test_the_whole_check(compiled, bare):
    wrapper = ["env", "CC=no-such-compiler", compiled(PROGRAMS / "deny.c"), "perf"] if bare else []
    result = cli("doctor", "--check", "--json=-", wrapper=wrapper)
    document = json.loads(result.stdout)
    assert result.returncode == 0, result.stdout
    signal = [check["outcome"] for check in document["sources"] if check["source"] == "signal"]
    assert signal == ["agrees"] * 2
    assert not re.search(rf"{re.escape(str(Path.home()))}/", result.stdout)
