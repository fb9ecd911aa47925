"""The C scanner of DWARF, fuzzed under AddressSanitizer and UBSan."""

import os
import re
import struct

import pytest
from support import PROGRAMS, PROJECT, build, need_library, run, slow_unless

from hwcount.elf import open_image

NATIVE = PROJECT / "csrc/native"
QUICK_RUNS = 6_000
SLOW_RUNS = int(os.environ.get("HWCOUNT_FUZZ_RUNS", 100_000))
PROGRAM = """
long total;
int puts(const char *);
static inline void add(long amount) { if (amount < 0) __builtin_abort(); total += amount; }
int main(int count, char **words) { while (count--) add(puts(words[count])); }
"""


@pytest.fixture(scope="module")
def fuzzer(tmp_path_factory):
    need_library(f"libclang_rt.fuzzer-{os.uname().machine}.a", "clang")
    flags = ["-fsanitize=fuzzer,address,undefined", "-fno-sanitize-recover=all"]
    sources = [f"-I{NATIVE}", *NATIVE.glob("dwarf_*.c")]
    output = tmp_path_factory.mktemp("fuzzer") / "fuzz"
    return build(PROGRAMS / "fuzz_dwarf.c", output, *flags, *sources, compiler="clang")


def seed_input(program, version):
    sections = open_image(program).dwarf.sections
    lists = ("rnglists", "loclists") if version == 5 else ("ranges", "loc")
    parts = [sections[name] for name in ("abbrev", "info", "line", *lists, "addr")]
    top_entry = 12 if version == 5 else 11
    return struct.pack("=6H4B", *map(len, parts), version, 0, 0, top_entry) + b"".join(parts)


@pytest.mark.parametrize("runs", [QUICK_RUNS, slow_unless(False, SLOW_RUNS)])
def test_scanner(fuzzer, runs, tmp_path):
    (corpus := tmp_path / "corpus").mkdir()
    (source := tmp_path / "seed.c").write_text(PROGRAM)
    for compiler, version in (("gcc", 4), ("gcc", 5), ("clang", 5)):
        name = f"{compiler}-{version}"
        program = build(source, tmp_path / name, "-O2", f"-gdwarf-{version}", compiler=compiler)
        (corpus / name).write_bytes(seed_input(program, version))
    log = run(fuzzer, "-seed=1", f"-runs={runs}", corpus, cwd=tmp_path, timeout=3600).stderr
    assert f"Done {runs} runs" in log
    assert int(re.findall(r"cov: (\d+)", log)[-1]) > 300  # it got past the headers
