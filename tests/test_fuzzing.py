"""The C parsers, fuzzed under AddressSanitizer and UBSan."""

import os
import re

from support import PROGRAMS, TESTS, build, need_library, run

NATIVE = TESTS.parent / "csrc/native"
RUNS = int(os.environ.get("HWCOUNT_FUZZ_RUNS", 1_000_000))


def test_parsers(tmp_path):
    need_library(f"libclang_rt.fuzzer-{os.uname().machine}.a", "clang")
    flags = [
        "-O1",
        "-fsanitize=fuzzer,address,undefined",
        "-fno-sanitize-recover=all",
        f"-I{NATIVE}",
    ]
    sources = [NATIVE / "records.c", NATIVE / "spe.c"]
    fuzzer = build(
        PROGRAMS / "fuzz_parsers.c", tmp_path / "fuzz", *flags, *sources, compiler="clang"
    )
    (corpus := tmp_path / "corpus").mkdir()
    for kind in (9, 10, 14, 66, 71):
        (corpus / str(kind)).write_bytes(
            bytes(80) + bytes([kind, 0, 0, 0, 0, 0, 200, 0]) + bytes(192)
        )
    log = run(
        fuzzer, "-seed=1", f"-runs={RUNS}", "-max_len=600", corpus, cwd=tmp_path, timeout=3600
    ).stderr
    assert f"Done {RUNS} runs" in log
    assert int(re.findall(r"cov: (\d+)", log)[-1]) > 100  # it got past the headers
