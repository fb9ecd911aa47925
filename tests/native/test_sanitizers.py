"""The C code under AddressSanitizer and UBSan."""

import os
import sys
from pathlib import Path

import pytest
from support import (
    CORPUS,
    HWCOUNT,
    PROGRAMS,
    PROJECT,
    TESTS,
    need_library,
    run,
    shared_data,
    slow_unless,
)

from hwcount.elf import open_image
from hwcount.include import build_flags

SANITIZE = "-fsanitize=address,undefined -fno-sanitize-recover=all"


def build_sanitized(folder, level):
    """Builds all of hwcount with the sanitizers, and returns the folder to import it from."""
    site = folder / "site"
    compiler = folder / "cc"  # which puts the level after that of setup.py
    compiler.write_text(f'#!/bin/sh\nexec gcc "$@" {level}\n')
    compiler.chmod(0o755)
    places = [f"--build-lib={site}", f"--build-temp={folder}"]
    environment = os.environ | {"CC": str(compiler), "CFLAGS": SANITIZE, "LDFLAGS": SANITIZE}
    run(sys.executable, "setup.py", "build", *places, cwd=PROJECT, env=environment, timeout=600)

    # AddressSanitizer calls malloc as it starts, so the library that wraps malloc has only UBSan.
    sources = [path for path in PROJECT.glob("csrc/heap/*.c") if path.stem != "operator_new"]
    flags = ["-O2", "-shared", "-fPIC", "-fno-builtin", "-fvisibility=hidden", "-Wl,-z,now"]
    only_ubsan = SANITIZE.replace("address,", "").split()
    run("gcc", *flags, *only_ubsan, *sources, "-o", site / "hwcount/kernel/libhwcount_heap.abi3.so")
    return site


def python_with(runtime):
    """Returns a command for a Python that has the runtime. It goes through the loader, so that the
    commands which Python starts do not inherit it."""
    (segment,) = open_image(Path(sys.executable).resolve()).elf.iter_segments("PT_INTERP")
    return [segment.get_interp_name(), "--preload", runtime, sys.executable]


@pytest.mark.perf_events
@pytest.mark.parametrize("level", ["-O0", slow_unless(False, "-O2")])
def test_every_library(compiled, level, tmp_path):
    runtime = need_library("libasan.so")
    reports = f"log_path={tmp_path}/report"
    environment = os.environ | {
        "PYTHONPATH": str(build_sanitized(tmp_path, level)),
        "CORPUS_SECONDS": "0.2",
        "ASAN_OPTIONS": f"detect_leaks=0:verify_asan_link_order=0:{reports}",
        "UBSAN_OPTIONS": reports,
    }
    options = {"env": environment, "cwd": tmp_path}
    instrumented = tmp_path / "instrumented"
    inputs = [CORPUS / "false_heap_blocks.c", runtime, need_library("libasan_preinit.o")]
    run(*HWCOUNT, "cc", "gcc", "-O2", "-pthread", *inputs, "-o", instrumented, **options)
    result = run(
        *python_with(runtime),
        TESTS / "native/sanitized_uses.py",
        runtime,
        shared_data("perf-data/memory"),
        compiled("clean_reused_heap.c", "-O2"),
        compiled(PROGRAMS / "regions.c", "-O2", *build_flags()),
        compiled(PROGRAMS / "own_signals.c", "-O2"),
        instrumented,
        check=False,
        **options,
    )
    assert [report.read_text() for report in tmp_path.glob("report.*")] == []
    assert result.stdout.endswith("done\n"), result.stderr
