"""`stat`, on commands and running processes."""

import json
import re
import subprocess
import sys

import pytest
from page_faults import about
from support import PROGRAMS, cli_in_process, need, python, run

import hwcount
from hwcount.kernel.perf.pmus import core_pmus

pytestmark = pytest.mark.perf_events


def test_ignored_sigchld_costs_only_the_status():
    found = python("""
        import signal
        signal.signal(signal.SIGCHLD, signal.SIG_IGN)
        counts = hwcount.stat(["true"], events="PAGE_FAULTS")
        print(json.dumps([counts.status, counts["PAGE_FAULTS"] > 0]))
    """)
    assert found == [None, True]


def test_on_a_pmu(compiled):
    if not core_pmus():
        pytest.skip("this machine has no PMU")
    program = compiled(PROGRAMS / "toucher.c", "-O2")
    short, long = (hwcount.stat([program, "0", n], events="TOT_INS") for n in ("1", "50000001"))
    assert long["TOT_INS"] - short["TOT_INS"] == pytest.approx(100_000_000, rel=0.001)


def test_stat_agrees_with_perf(compiled, tmp_path):
    command = ["sh", "-c", f"{compiled(PROGRAMS / 'toucher.c', '-O2')} 5000 1; exit 3"]
    theirs = run(need("perf"), "stat", "-x,", "-e", "page-faults:u", *command, check=False).stderr
    saved = tmp_path / "run.hwc"
    options = ("-e", "PAGE_FAULTS", "--per-thread", "--json", "-", "-o", saved)
    result = cli_in_process("stat", *options, *command)
    document = json.loads(result.stdout)
    total = document["events"][0]["value"]
    assert total == pytest.approx(int(re.search(r"^\d+", theirs, re.M)[0]), abs=25)
    assert result.returncode == document["status"] == 3
    rows = [row["values"]["PAGE_FAULTS"] for row in document["threads"]]
    assert (sum(rows), rows) == (total, [about(0), about(0), about(5000)])
    assert hwcount.load(saved).to_dict() == document
    assert f"{total:,}" in cli_in_process("report", saved).stdout


def test_stat_of_a_running_process():
    code = "import time\nwhile True: bytearray(1 << 26); time.sleep(0.01)"
    with subprocess.Popen([sys.executable, "-c", code]) as process:
        result = cli_in_process("stat", "-p", process.pid, "--duration", "0.3", "--json", "-")
        process.kill()
    values = {event["name"]: event["value"] for event in json.loads(result.stdout)["events"]}
    assert values["CTX_SWITCHES"] > 0


@pytest.mark.parametrize(
    ("arguments", "status", "words"),
    [
        (["-e", "PAGE_FALTS", "true"], 125, "did you mean PAGE_FAULTS"),
        (["no-such-command"], 127, "not found"),
        (["-p", "999999999"], 125, "no process"),
        (["--json", "/no/folder", "true"], 125, "no folder"),
    ],
)
def test_stat_refusals(arguments, status, words):
    result = cli_in_process("stat", *arguments)
    assert (result.returncode, words in result.stderr) == (status, True), result.stderr


@pytest.mark.parametrize("measure", [hwcount.stat, hwcount.sharing])
def test_a_commands_surroundings_can_be_chosen(measure, tmp_path):
    with (tmp_path / "out").open("w+") as file:
        streams = [file.fileno()] * 3
        measure(["/bin/sh", "-c", "echo $WORD"], environment={"WORD": "given"}, streams=streams)
    assert (tmp_path / "out").read_text() == "given\n"
    with pytest.raises(hwcount.TimedOut):
        measure(["sleep", "600"], timeout=0.1)
