"""Many threads and many processes."""

import json

import pytest
from support import CORPUS, PROGRAMS, cli, need, program_for, sharing_json

pytestmark = [pytest.mark.sampling, pytest.mark.slow]
CROWD = PROGRAMS / "crowd.c"


# Only the timer source can tell that the threads of one CPU never use its slot at the same time.
@pytest.mark.parametrize(
    ("source", "how", "rounds", "verdict"),
    [
        ("timer", "many", 400_000, "false_sharing"),
        ("timer", "together", 400_000, "true_sharing"),
        ("signal", "together", 400_000, "true_sharing"),
        ("compiled", "together", 10_000, "true_sharing"),
    ],
)
def test_a_thousand_threads(tmp_path, source, how, rounds, verdict):
    program = program_for(source, CROWD, tmp_path)
    result, report = sharing_json(tmp_path, f"--source={source}", program, how, rounds)
    assert (result.returncode, result.stdout) == (0, f"{1000 * rounds}\n")
    assert report["threads"] > 200
    assert report["verdict"] == verdict, result.stderr
    assert report["findings"][0]["object"]["name"] == "per_cpu"


@pytest.mark.parametrize("source", ["auto", "signal", "compiled"])
def test_ten_thousand_short_threads(tmp_path, source):
    program = program_for(source, CROWD, tmp_path)
    result, report = sharing_json(tmp_path, f"--source={source}", program, "brief", 20_000)
    assert (result.returncode, result.stdout) == (0, "10000\n")
    assert report["findings"] == [], result.stderr
    if source == "compiled":
        assert report["threads"] == 10_001
        assert report["misses"]["accesses"] >= 10_000 * 2 * 20_000
    else:  # each ends long before its first sample is due
        assert report["verdict"] == "inconclusive", result.stderr


@pytest.mark.perf_events
def test_each_short_thread_is_counted(compiled, tmp_path):
    command = (compiled(CROWD, "-O2"), "brief", 1)
    cli("stat", "--per-thread", "-e", "TASK_CLOCK", "--json", tmp_path / "out", *command)
    assert len(json.loads((tmp_path / "out").read_text())["threads"]) == 10_001


@pytest.mark.parametrize("source", ["auto", "signal"])
def test_a_build_of_thousands_of_processes(tmp_path, source):
    (tmp_path / "Makefile").write_text(
        f"run: program\n\tCORPUS_SECONDS=1 ./program\n"
        f"program: $(shell seq 3000)\n\tgcc -g -O2 -pthread {CORPUS}/false_bytes.c -o $@\n"
        f"$(shell seq 3000):\n\t@touch $@\n"
    )
    command = (need("make"), "-s", "-j2", "-C", tmp_path)
    result, report = sharing_json(tmp_path, f"--source={source}", *command)
    assert result.returncode == 0 and (tmp_path / "3000").exists()
    assert report["verdict"] == "false_sharing", result.stderr
    assert report["findings"][0]["accesses"][0]["file"] == str(CORPUS / "false_bytes.c")
