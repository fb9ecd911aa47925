"""What the counting model costs, and how its misses compare with those of Valgrind's cachegrind."""

import re
import time
from statistics import geometric_mean, median

import pytest
from measuring import PROGRAMS, measure
from support import build, need, output_of, python, run
from translated_support import needs_translator

import hwcount

pytestmark = needs_translator
KERNELS = ("histogram", "kmeans", "regression", "multiply", "words", "particles")
CACHEGRIND_OPTIONS = ["--tool=cachegrind", "--cache-sim=yes", "--cachegrind-out-file=/dev/null"]
SAME_CACHES = ["--D1=32768,8,64", "--LL=1048576,16,64"]


@pytest.fixture(scope="module")
def program(tmp_path_factory):
    return build(PROGRAMS / "kernels.c", tmp_path_factory.mktemp("kernels") / "a", "-O2", "-lm")


def modelled(program, kernel, events):
    """Returns the counts, and the seconds that the kernel gives for itself."""
    counts, printed = output_of(hwcount.stat, program, kernel, events=events, source="model")
    return counts, float(printed.split()[0])


def listed(values, form):
    return " ".join(format(value, form) for value in values)


@pytest.mark.parametrize(
    ("name", "events", "target"),
    [
        ("the mix", ["TOT_INS", "LD_INS", "SR_INS", "BR_INS", "FP_OPS", "VEC_INS"], 2),
        ("L1", ["L1_DCM"], None),
        ("everything", ["BR_TKN", "L2_DCM", "TLB_DM", "HITM"], None),
    ],
)
def test_slowdown(program, figure, name, events, target):
    slowdowns = []
    for kernel in KERNELS:
        pairs = [(modelled(program, kernel, events)[1], measure(program, kernel)) for _ in range(5)]
        slowdowns.append(median(ours / native.output[0] for ours, native in pairs))
    figure(f"model: {name} ({listed(slowdowns, '.1f')})", geometric_mean(slowdowns), "x", target)


def test_beside_cachegrind(program, figure):
    errors, kernel_times, whole_times = [], [], []
    for kernel in KERNELS:
        started = time.monotonic()
        theirs = run(need("valgrind"), *CACHEGRIND_OPTIONS, *SAME_CACHES, program, kernel)
        between = time.monotonic()
        counts, seconds = modelled(program, kernel, ["L1_DCM"])
        whole_times.append((time.monotonic() - between) / (between - started))
        kernel_times.append(seconds / float(theirs.stdout.split()[0]))
        misses = int(re.search(r"D1  misses: +([\d,]+)", theirs.stderr)[1].replace(",", ""))
        errors.append(100 * abs(counts["L1_DCM"] / misses - 1))
    figure(f"model: L1_DCM from cachegrind's ({listed(errors, '.2f')})", max(errors), "%", 1)
    for name, ratios in (("kernel", kernel_times), ("whole run", whole_times)):
        what = f"model: {name} over cachegrind's ({listed(ratios, '.2f')})"
        figure(what, geometric_mean(ratios), "x", round(1 / 6, 3))


def test_blocks(figure):
    first, later, instructions, visit = python("""
        import statistics, time
        import numpy  # which starts a thread
        seconds, instructions = [], []
        for _ in range(1001):
            started = time.perf_counter()
            with hwcount.count("TOT_INS", "L1_DCM", "HITM", source="auto") as counts:
                pass
            seconds.append(time.perf_counter() - started)
            instructions.append(counts["TOT_INS"])
        regions = hwcount.Regions("TOT_INS", "L1_DCM", source="model")
        for _ in range(2):
            started = time.perf_counter()
            for _ in range(1000):
                with regions("empty"):
                    pass
        visit = (time.perf_counter() - started) / 1000
        print(json.dumps([seconds[0], sorted(seconds[1:]), statistics.median(instructions), visit]))
    """)
    figure("model: the first empty block", first, "s")
    figure("model: a later empty block, median", 1000 * median(later), "ms", 5)
    figure("model: a later empty block, 99th percentile", 1000 * later[990], "ms")
    figure("model: the instructions of an empty block", instructions, "", 2000)
    figure("model: a visit to a region in a loop", 1e6 * visit, "us")
