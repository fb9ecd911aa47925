"""The exact source's slowdown and memory, over native -O2, beside Valgrind's cachegrind."""

import shutil
from statistics import geometric_mean, median

import pytest
from measuring import PROGRAMS, measure
from support import HWCOUNT, build, run

KERNELS = ("histogram", "kmeans", "regression", "multiply", "words", "particles")
SECONDS, CHECKSUM, MEGABYTES = range(3)
SHARING = [*HWCOUNT, "sharing", "--source=exact"]


@pytest.fixture(scope="module")
def programs(tmp_path_factory):
    folder, source = tmp_path_factory.mktemp("kernels"), PROGRAMS / "kernels.c"
    run(*HWCOUNT, "cc", "gcc", "-O2", "-pthread", source, "-lm", "-o", folder / "compiled")
    return {
        "native": build(source, folder / "native", "-O2", "-lm"),
        "compiled": folder / "compiled",
    }


@pytest.mark.parametrize(
    ("name", "prefix", "program", "target"),
    [
        ("compiled", SHARING, "compiled", 4),
        ("compiled with --cache", [*SHARING, "--cache=32K,8"], "compiled", 12),
        ("emulated", SHARING, "native", 30),
        (
            "cachegrind",
            ["valgrind", "--tool=cachegrind", "--cache-sim=yes", "--cachegrind-out-file=/dev/null"],
            "native",
            None,
        ),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_slowdown(programs, figure, name, prefix, program, target):
    if not shutil.which(prefix[0]):
        pytest.skip(f"{prefix[0]} is not installed")
    slowdowns, memory = [], []
    for kernel in KERNELS:
        natives = [measure(programs["native"], kernel).output for _ in range(3)]
        ours = measure(*prefix, programs[program], kernel).output
        assert ours[CHECKSUM] == pytest.approx(natives[0][CHECKSUM])
        slowdowns.append(ours[SECONDS] / median(native[SECONDS] for native in natives))
        memory.append(ours[MEGABYTES] / (3 * natives[0][MEGABYTES] + 64))
    each = " ".join(f"{slowdown:.1f}" for slowdown in slowdowns)
    figure(f"exact: {name} ({each})", geometric_mean(slowdowns), "x", target)
    figure(f"exact: {name}, most memory over 3x native + 64 MB", max(memory), "x", target and 1)
