"""The C code under AddressSanitizer and UBSan."""

import os
import sys
from pathlib import Path

import pytest
from support import CORPUS, HWCOUNT, PROGRAMS, TESTS, need_library, run, shared_data

from hwcount.elf import open_image
from hwcount.include import build_flags

HEAP = TESTS.parent / "csrc/heap"
SANITIZE = "-fsanitize=address,undefined -fno-sanitize-recover=all"


@pytest.mark.perf_events
def test_every_library(compiled, tmp_path):
    runtime, site = need_library("libasan.so"), tmp_path / "site"
    places = (f"--build-lib={site}", f"--build-temp={tmp_path}")
    flags = {"CFLAGS": SANITIZE, "LDFLAGS": SANITIZE}
    run(sys.executable, "setup.py", "build", *places, cwd=TESTS.parent, env=os.environ | flags)
    # AddressSanitizer calls malloc as it starts, so the library that wraps malloc has only UBSan.
    heap = [HEAP / name for name in ("malloc.c", "model_link.c", "track.c")]
    flags = ("-O2", "-shared", "-fPIC", "-fno-builtin", "-fvisibility=hidden", "-Wl,-z,now")
    library = site / "hwcount/kernel/libhwcount_heap.abi3.so"
    run("gcc", *flags, *SANITIZE.replace("address,", "").split(), *heap, "-o", library)
    reports = f"log_path={tmp_path}/report"
    environment = os.environ | {
        "PYTHONPATH": str(site),
        "CORPUS_SECONDS": "0.2",
        "ASAN_OPTIONS": f"detect_leaks=0:verify_asan_link_order=0:{reports}",
        "UBSAN_OPTIONS": reports,
    }
    options = {"env": environment, "cwd": tmp_path}
    source = CORPUS / "false_heap_blocks.c"
    early = (runtime, need_library("libasan_preinit.o"))
    run(*HWCOUNT, "cc", "gcc", "-O2", "-pthread", source, *early, "-o", "instrumented", **options)
    # Through the loader, so that the commands which Python starts do not inherit the runtime.
    (segment,) = open_image(Path(sys.executable).resolve()).elf.iter_segments("PT_INTERP")
    python = [segment.get_interp_name(), "--preload", runtime]
    result = run(
        *(*python, sys.executable, TESTS / "sanitized_uses.py"),
        *(runtime, shared_data("perf-data/memory")),
        compiled("clean_reused_heap.c", "-O2"),
        compiled(PROGRAMS / "regions.c", "-O2", *build_flags()),
        compiled(PROGRAMS / "own_signals.c", "-O2"),
        tmp_path / "instrumented",
        check=False,
        **options,
    )
    assert [report.read_text() for report in tmp_path.glob("report.*")] == []
    assert result.stdout.endswith("done\n"), result.stderr
