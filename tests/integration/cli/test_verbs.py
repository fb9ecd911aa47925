"""The verbs, on real runs."""

import json
import os
import pty
import subprocess

import pytest
from support import HWCOUNT, PROGRAMS, TESTS, cli, cli_in_process, run

import hwcount
from hwcount.cli import main

sampling = pytest.mark.sampling
RECORDING = TESTS / "recordings/1/timer.hwc"


@pytest.fixture(scope="module")
def saved(compiled, tmp_path_factory):
    folder = tmp_path_factory.mktemp("saved")
    program = compiled("false_struct_fields.c", "-O2")
    result = cli("sharing", "-o", "run.hwc", "--json", "run.json", "--", program, cwd=folder)
    assert (result.returncode, result.stdout) == (0, "")
    return folder / "run.hwc", json.loads((folder / "run.json").read_text()), result.stderr


@sampling
def test_report_leads_with_the_verdict_draws_the_line_and_quotes_the_source(saved):
    text = saved[2]
    assert text.startswith("False sharing: ")
    drawings = [line.split()[-1] for line in text.splitlines() if line.strip().startswith("tid ")]
    assert [len(drawing) for drawing in drawings] == [64, 64]
    assert all("W" in drawing for drawing in drawings)
    assert ("W", "W") not in zip(*drawings, strict=True)
    assert "/* contended */" in text


@sampling
@pytest.mark.perf_events
def test_json_has_the_documented_shape(saved):
    document = saved[1]
    assert [document[key] for key in ("schema", "source", "unit")] == [1, "timer", "samples"]
    finding = document["findings"][0]
    access, instruction = finding["accesses"][0], document["instructions"][0]
    assert finding["share"] == sum(a["count"] for a in finding["accesses"]) / document["total"]
    assert finding["cache_lines"] == [hex(int(access["address"], 16) // 64 * 64)]
    assert (finding["speedup"], finding["object"]["allocated_at"]) == (None, None)
    assert [access[key] for key in ("latency", "hitm_local", "hitm_remote")] == [None] * 3
    assert (access["op"], access["size"], access["callers"]) == ("update", 8, [])
    assert set(access["cpus"]) <= os.sched_getaffinity(0)
    assert all(instruction[k] is None for k in ("accesses", "cold", "capacity", "conflict", "hitm"))
    assert sum(row["false"] for row in document["instructions"]) == finding["count"]
    assert sum(row["samples"] for row in document["instructions"]) == document["total"]


@sampling
def test_report_repeats_the_run(saved):
    path, document, text = saved
    assert json.loads(cli_in_process("report", path, "--json", "-").stdout) == document
    assert text.startswith(cli("report", path).stdout)


@sampling
def test_report_options(saved):
    path = saved[0]
    assert cli_in_process("report", path, "--fail-on", "false").returncode == 1
    assert cli_in_process("report", path, "--fail-on", "true,inconclusive").returncode == 0
    assert "contended" not in cli_in_process("report", path, "--no-source-text").stdout
    hidden = json.loads(cli_in_process("report", path, "--min-share", "1", "--json", "-").stdout)
    assert hidden["findings"] == []
    assert hidden["instructions"] == saved[1]["instructions"]
    assert "minimum share" in hidden["notes"][-1]
    assert cli_in_process("report", path, "--json", path).returncode == 2


@sampling
def test_data_frames(saved):
    profile = hwcount.load(saved[0])
    assert len(profile.samples) == profile.total
    contended = profile.samples[profile.samples.kind == "false"]
    assert len(contended) == profile.instructions["false"].sum() == profile.findings[0].count
    assert set(contended.object) == {"stats"}


def test_command_keeps_its_streams_arguments_and_status():
    script = 'cat; printf "[%s]" "$@"; exit 7'
    result = cli("sharing", "sh", "-c", script, "sh", "a b", "--json", "--", "$X", input="in")
    assert (result.stdout, result.returncode) == ("in[a b][--json][--][$X]", 7)


def test_command_inherits_no_descriptor_or_signal_setting_of_ours():
    command = ["sh", "-c", "ls /proc/self/fd; grep '^Sig[BI]' /proc/self/status"]
    assert cli("sharing", "--", *command).stdout == run(*command).stdout


def test_short_run_is_inconclusive():
    result = cli("sharing", "--fail-on", "inconclusive", "--", "true")
    assert result.returncode == 1
    assert result.stderr.startswith("Inconclusive.")
    assert "too short" in result.stderr


@sampling
def test_script_is_followed_into_its_programs(compiled, tmp_path):
    script = tmp_path / "run.sh"
    script.write_text(f"#!/bin/sh\n{compiled('false_heap_blocks.c', '-O2')}\n")
    script.chmod(0o755)
    profile = hwcount.sharing(script)
    assert "false_heap_blocks.c:" in profile.findings[0].object.allocated_at
    assert any("is a script" in note for note in profile.notes)


def test_one_failed_output_does_not_lose_the_other(tmp_path):
    result = cli("sharing", "-o", "/dev/full", "--json", tmp_path / "out.json", "--", "true")
    assert result.returncode == 125
    assert "No space left" in result.stderr
    assert json.loads((tmp_path / "out.json").read_text())["verdict"] == "inconclusive"


def test_rank_and_host_in_the_output_name(tmp_path):
    environment = {**os.environ, "OMPI_COMM_WORLD_RANK": "3"}
    cli("sharing", "-o", "run.%h.%r.hwc", "--", "true", cwd=tmp_path, env=environment)
    assert [path.name for path in tmp_path.iterdir()] == [f"run.{os.uname().nodename}.3.hwc"]


def test_denied_perf_event_open(compiled, tmp_path):
    deny = [compiled(PROGRAMS / "deny.c"), "perf"]
    result = cli("sharing", "--source", "timer", "touch", "ran", wrapper=deny, cwd=tmp_path)
    assert (result.returncode, len(result.stderr.splitlines())) == (125, 1)
    assert "seccomp" in result.stderr
    assert not list(tmp_path.iterdir())


def test_progress_on_a_terminal():
    ours, theirs = pty.openpty()
    subprocess.run([*HWCOUNT, "report", RECORDING], stdout=subprocess.DEVNULL, stderr=theirs)
    assert b"hwcount: Reading the recording" in os.read(ours, 4096)
    os.close(ours)
    os.close(theirs)


@sampling
def test_demo():
    result = cli("demo")
    assert result.returncode == 0
    for words in ("False sharing: ", "stats[1].hits", "stats[me].hits++;", "x as fast"):
        assert words in result.stdout


@pytest.mark.parametrize(
    "command",
    [
        ["stat", "-o", "a.sh", "--json", "b.sh", "true"],
        ["report", "--html", "a.sh", "--json", "b.sh", str(RECORDING)],
        [
            *("suite", "-o", "a.sh", "--junit", "b.sh", "--json", "c.sh"),
            *("-k", "atomic", "--threads=1", "--repeats=1"),
        ],
    ],
    ids=lambda command: command[0],
)
def test_each_output_is_known_again_whatever_its_name(command, folder, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(folder))
    assert main(command) == 0
    first = (folder / "a.sh").stat().st_ino
    assert main(command) == 0
    assert (folder / "a.sh").stat().st_ino != first
