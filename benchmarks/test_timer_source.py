"""What sampling costs the program, and how soon the report follows."""

import json
import statistics
import sys
import sysconfig
from pathlib import Path

import pytest
from measuring import PROGRAMS, measure, median_ratio
from support import CORPUS, HWCOUNT, build, need

SHARING = [*HWCOUNT, "sharing", "--source=timer"]
SECONDS, ENDED, MEGABYTES = range(3)
RECORDS = 4_000_000  # none is freed, and so many take 512 MB


@pytest.fixture(scope="module")
def workloads(tmp_path_factory):
    return build(PROGRAMS / "workloads.c", tmp_path_factory.mktemp("build") / "workloads", "-O2")


def rounds_for(seconds, program, name):
    return int(1e7 * seconds / measure(program, name, 10**7).output[SECONDS])


@pytest.mark.parametrize(
    ("name", "target"), [("histogram", 2), ("strings", 15), ("trees", 15), ("records", 15)]
)
def test_slowdown(workloads, figure, name, target):
    rounds = RECORDS if name == "records" else rounds_for(1, workloads, name)
    command = [workloads, name, rounds]
    ratio = median_ratio(
        lambda: measure(*SHARING, *command).output[SECONDS],
        lambda: measure(*command).output[SECONDS],
        pairs=9,
    )
    figure(f"timer source: slowdown of {name}", 100 * (ratio - 1), "%", target)


def test_slowdown_under_perf_record(workloads, figure, tmp_path):
    """With the same samples, but no names for the heap."""
    perf = [need("perf"), "record", "-e", "cpu-clock:u", "-F997", "--call-graph=dwarf,16384", "-N"]
    command = [workloads, "histogram", rounds_for(1, workloads, "histogram")]
    ratio = median_ratio(
        lambda: measure(*perf, "-o", tmp_path / "perf.data", *command).output[SECONDS],
        lambda: measure(*command).output[SECONDS],
        pairs=9,
    )
    figure("perf record: slowdown of histogram", 100 * (ratio - 1), "%")


def test_memory_follows_live_blocks(workloads, figure):
    for calls in (10**6, 10**8):
        command = [workloads, "trees", calls]
        extra = measure(*SHARING, *command).output[MEGABYTES] - measure(*command).output[MEGABYTES]
        figure(f"timer source: memory added to a program of {2 * calls:,} mallocs", extra, "MB")


def delay(*command):
    outcome = measure(*SHARING, *command)
    return outcome.ended - outcome.output[ENDED]


def test_report_of_small_program(workloads, figure):
    command = [workloads, "strings", rounds_for(1, workloads, "strings")]
    seconds = statistics.median(delay(*command) for _ in range(5))
    figure("report: after a small program's end", seconds, "s", 1.5)


def test_report_of_large_binary(figure):
    shared = Path(*map(sysconfig.get_config_var, ("LIBDIR", "LDLIBRARY")))
    binary = shared if sysconfig.get_config_var("Py_ENABLE_SHARED") else Path(sys.executable)
    if (size := binary.stat().st_size) < 20e6:
        pytest.skip("this Python is not a 20 MB binary with DWARF; pyenv builds one")
    command = [sys.executable, PROGRAMS / "interpreter_load.py"]
    seconds = statistics.median(delay(*command) for _ in range(3))
    figure(f"report: after the end of a {size / 1e6:.0f} MB binary with DWARF", seconds, "s", 4)


@pytest.mark.parametrize("millions", [1, 10])
def test_many_samples(figure, tmp_path, monkeypatch, millions):
    program = build(CORPUS / "false_heap_blocks.c", tmp_path / "program", "-O2")
    seconds = 26 * millions
    monkeypatch.setenv("CORPUS_SECONDS", str(seconds))
    outputs = ("-o", tmp_path / "run.hwc", "--json", tmp_path / "run.json")
    live = measure(*SHARING, "--frequency=20000", *outputs, program)
    report = json.loads((tmp_path / "run.json").read_text())
    assert report["verdict"] == "false_sharing"
    what = f"{report['total'] / 1e6:.1f} million samples"
    later = measure(*HWCOUNT, "report", tmp_path / "run.hwc")
    figure(
        f"{what}: decoded, analysed and saved",
        live.ended - live.started - seconds,
        "s",
        5 * millions,
    )
    figure(f"{what}: peak memory for that", live.megabytes, "MB", 500 * millions)
    figure(f"{what}: analysed from the recording", later.ended - later.started, "s", 5 * millions)
    figure(f"{what}: peak memory for that", later.megabytes, "MB", 500 * millions)
