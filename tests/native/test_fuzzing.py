"""The C parsers, fuzzed under AddressSanitizer and UBSan."""

import os
import re
import struct

import pytest
from support import PROGRAMS, PROJECT, build, need_library, run, slow_unless

from hwcount.kernel._native import ffi
from hwcount.kernel.perf.attr import Sample

NATIVE = PROJECT / "csrc/native"
SOURCES = ("records", "spe", "stack_changes", "unwinder", "number_table")
QUICK_RUNS = 150_000
SLOW_RUNS = int(os.environ.get("HWCOUNT_FUZZ_RUNS", 1_000_000))
SEED_TYPES = {"sample": 9, "mmap2": 10, "switch": 14, "tracing_data": 66, "auxtrace": 71}


@pytest.fixture(scope="module")
def fuzzer(tmp_path_factory):
    need_library(f"libclang_rt.fuzzer-{os.uname().machine}.a", "clang")
    flags = ["-O1", "-fsanitize=fuzzer,address,undefined", "-fno-sanitize-recover=all"]
    sources = [f"-I{NATIVE}", *(NATIVE / f"{name}.c" for name in SOURCES)]
    output = tmp_path_factory.mktemp("fuzzer") / "fuzz"
    return build(PROGRAMS / "fuzz_parsers.c", output, *flags, *sources, compiler="clang")


def seed_input(record_type):
    """Returns two blank formats of events, and then one blank record of that type."""
    formats = bytes(2 * ffi.sizeof("struct hwc_event_format"))
    size = 200
    return formats + struct.pack("=IHH", record_type, 0, size).ljust(size, b"\0")


def sample_with_stack():
    event = struct.pack("=5Q", Sample.REGS_USER | Sample.STACK_USER, 0, 0, 0, 1 << 7)
    body = struct.pack("=3Q800sQ", 2, 4096, 800, bytes(range(256)) * 4, 800)
    return 2 * event + struct.pack("=IHH", SEED_TYPES["sample"], 0, 8 + len(body)) + body


@pytest.mark.parametrize("runs", [QUICK_RUNS, slow_unless(False, SLOW_RUNS)])
def test_parsers(fuzzer, runs, tmp_path):
    corpus = tmp_path / "corpus"
    corpus.mkdir()
    for name, record_type in SEED_TYPES.items():
        (corpus / name).write_bytes(seed_input(record_type))
    (corpus / "stack").write_bytes(sample_with_stack())
    options = ["-seed=1", f"-runs={runs}", "-max_len=1200"]
    log = run(fuzzer, *options, corpus, cwd=tmp_path, timeout=3600).stderr
    assert f"Done {runs} runs" in log
    assert int(re.findall(r"cov: (\d+)", log)[-1]) > 100  # it got past the headers
