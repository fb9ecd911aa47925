"""The exact source's slowdown and memory, over native -O2, beside Valgrind's cachegrind."""

import json
import shutil
import sys
from statistics import geometric_mean, median

import pytest
from measuring import PROGRAMS, measure
from support import HWCOUNT, build, need_source, run

KERNELS = ("histogram", "kmeans", "regression", "multiply", "words", "particles")
SECONDS, CHECKSUM, MEGABYTES = range(3)
CACHE = "--cache=32K,8"
CACHEGRIND = ["valgrind", "--tool=cachegrind", "--cache-sim=yes", "--cachegrind-out-file=/dev/null"]


@pytest.fixture(scope="module")
def programs(tmp_path_factory):
    folder, source = tmp_path_factory.mktemp("kernels"), PROGRAMS / "kernels.c"
    run(*HWCOUNT, "cc", "gcc", "-O2", "-pthread", source, "-lm", "-o", folder / "compiled")
    return {
        "native": build(source, folder / "native", "-O2", "-lm"),
        "compiled": folder / "compiled",
    }


@pytest.fixture
def compare(programs, figure):
    """Notes the figures of a command, which takes a kernel's name, against the native program."""

    def note(name, command, target=None, pairs=5):
        slowdowns, memory = [], []
        for kernel in KERNELS:
            ratios = []
            for _ in range(pairs):  # they take turns, so that noise falls on both
                native = measure(programs["native"], kernel).output
                ours = measure(*command, kernel).output
                assert ours[CHECKSUM] == pytest.approx(native[CHECKSUM])
                ratios.append(ours[SECONDS] / native[SECONDS])
                memory.append(ours[MEGABYTES] / (3 * native[MEGABYTES] + 64))
            slowdowns.append(median(ratios))
        each = " ".join(f"{slowdown:.1f}" for slowdown in slowdowns)
        figure(f"exact: {name} ({each})", geometric_mean(slowdowns), "x", target)
        figure(f"exact: {name}, most memory over 3x native + 64 MB", max(memory), "x", target and 1)

    return note


@pytest.mark.parametrize(
    ("source", "options", "target"),
    [
        ("translated", [], 3.5),
        ("translated", [CACHE], 7),
        ("compiled", [], 3.5),
        ("compiled", [CACHE], 12),
        ("emulated", [], 20),
    ],
    ids=["translated", "translated-cache", "compiled", "compiled-cache", "emulated"],
)
def test_slowdown(programs, compare, source, options, target):
    need_source(source)
    program = programs["compiled" if source == "compiled" else "native"]
    command = [*HWCOUNT, "sharing", f"--source={source}", *options, program]
    compare(" ".join([source, *options]), command, target, pairs=3 if source == "emulated" else 5)


def test_empty_hooks(programs, compare, tmp_path):
    """No work on the model can bring the compiled source below this."""
    hooks = build(PROGRAMS / "empty_hooks.c", tmp_path / "hooks.so", "-O2", "-shared", "-fPIC")
    compare("compiled with empty hooks", ["env", f"LD_PRELOAD={hooks}", programs["compiled"]])


def test_cachegrind(programs, compare):
    if not shutil.which("valgrind"):
        pytest.skip("valgrind is not installed")
    compare("cachegrind", [*CACHEGRIND, programs["native"]], pairs=1)


def test_importing_numpy(figure, tmp_path):
    """Nearly all of this code runs once, so the time is that of translating it."""
    need_source("translated")
    report = tmp_path / "report.json"
    importing = [sys.executable, "-c", "import numpy"]
    run(*importing)  # which writes any missing bytecode
    own_seconds, whole_seconds = [], []
    for _ in range(5):
        outcome = measure(
            *HWCOUNT, "sharing", "--source=translated", "-o", tmp_path / "run.hwc", *importing
        )
        whole_seconds.append(outcome.ended - outcome.started)
        run(*HWCOUNT, "report", "--json", report, tmp_path / "run.hwc")
        own_seconds.append(json.loads(report.read_text())["seconds"])
    figure("exact: import numpy, translated", median(own_seconds), "s", 4)
    figure("exact: import numpy, with naming, saving and the report", median(whole_seconds), "s")
