"""The exact source's slowdown and memory, over native -O2, beside Valgrind's cachegrind."""

import json
import os
import sys
from pathlib import Path
from statistics import geometric_mean, median

import pytest
from measuring import PROGRAMS, measure, median_ratio
from support import HWCOUNT, build, need, need_library, need_source, output_of, run

import hwcount

KERNELS = ("histogram", "kmeans", "regression", "multiply", "words", "particles")
SECONDS, CHECKSUM, MEGABYTES = range(3)
CACHE = "32K,8"
CACHEGRIND_OPTIONS = ["--tool=cachegrind", "--cache-sim=yes", "--cachegrind-out-file=/dev/null"]
DICTIONARY_LOOP = "table = {}\nfor n in range(3_000_000): table[str(n % 50_000)] = [n, n * 2.0]"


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
    """Notes the figures of one way to run a kernel, against those of the native program."""

    def note(name, run_kernel, target=None, pairs=5):
        slowdowns, memory = [], []
        for kernel in KERNELS:
            ratios = []
            for _ in range(pairs):  # they take turns, so that noise falls on both
                native = measure(programs["native"], kernel).output
                ours = run_kernel(kernel)
                assert ours[CHECKSUM] == pytest.approx(native[CHECKSUM])
                ratios.append(ours[SECONDS] / native[SECONDS])
                memory.append(ours[MEGABYTES] / (3 * native[MEGABYTES] + 64))
            slowdowns.append(median(ratios))
        each = " ".join(f"{slowdown:.1f}" for slowdown in slowdowns)
        figure(f"exact: {name} ({each})", geometric_mean(slowdowns), "x", target)
        figure(f"exact: {name}, most memory over 3x native + 64 MB", max(memory), "x", target and 1)

    return note


@pytest.mark.parametrize(
    ("source", "cache", "target"),
    [
        ("translated", None, 3.5),
        ("translated", CACHE, 7),
        ("compiled", None, 3.5),
        ("compiled", CACHE, 12),
        ("emulated", None, 20),
    ],
)
def test_slowdown(programs, compare, source, cache, target):
    need_source(source)
    program = programs["compiled" if source == "compiled" else "native"]

    def run_kernel(kernel):
        options = {"source": source, "cache": cache, "symbols_only": True}
        _, printed = output_of(hwcount.sharing, program, kernel, **options)
        return list(map(float, printed.split()))

    name = f"{source} with --cache" if cache else source
    compare(name, run_kernel, target, pairs=3 if source == "emulated" else 5)


def test_empty_hooks(programs, compare, tmp_path):
    """No work on the model can bring the compiled source below this."""
    hooks = build(PROGRAMS / "empty_hooks.c", tmp_path / "hooks.so", "-O2", "-shared", "-fPIC")
    command = ["env", f"LD_PRELOAD={hooks}", programs["compiled"]]
    compare("compiled with empty hooks", lambda kernel: measure(*command, kernel).output)


def test_cachegrind(programs, compare):
    command = [need("valgrind"), *CACHEGRIND_OPTIONS, programs["native"]]
    compare("cachegrind", lambda kernel: measure(*command, kernel).output, pairs=1)


@pytest.mark.parametrize("name", ["gzip", "xz", "Python"])
def test_whole_programs(figure, name):
    """These have more calls and branches than the kernels, and their time includes translating."""
    need_source("translated")
    library = need_library("libstdc++.so.6")
    command = {
        "gzip": [need("gzip"), "-9", "--stdout", library],
        "xz": [need("xz"), "-T1", "--stdout", library],
        "Python": [sys.executable, "-c", DICTIONARY_LOOP],
    }[name]

    def translated_seconds():
        with Path(os.devnull).open("r+") as nothing:
            options = {"streams": [nothing.fileno()] * 3, "symbols_only": True}
            return hwcount.sharing(command, source="translated", **options).to_dict()["seconds"]

    def native_seconds():
        outcome = measure(*command)
        return outcome.ended - outcome.started

    figure(f"exact: {name}, translated", median_ratio(translated_seconds, native_seconds, 3), "x")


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
