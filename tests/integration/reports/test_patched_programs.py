"""A patch for a real program applies, builds, and removes the false sharing that it is for."""

import shutil
import tomllib

import pytest
from support import TESTS, build, need, run, slow_unless

import hwcount

pytestmark = pytest.mark.sampling
QUICK = ("false_struct_fields.c", "false_atomic_members.cpp")
# false_heap_blocks.c is left out, since it refuses to run once no two blocks share a line.
PATCHED = {
    "corpus": [*QUICK, "false_reader_writer.c"],
    "layouts": [
        *("counters_struct.c", "counters_heap.c", "counters_vector.cpp", "counters_moments.c"),
        *("counters_locked.c", "counters_rust.rs", "fields_pipeline.c", "fields_connection.cpp"),
        *("read_mostly_limits.c", "read_mostly_table.cpp", "globals_counters.c"),
        *("blocks_accounts.c", "blocks_generators.cpp", "shards_atomic.c", "ring_cached.c"),
        *("harmless_chain.c", "harmless_total.cpp"),
    ],
}
# A program of tests/layouts does a fixed amount of work. Once it is fixed, it needs more of that
# to give enough samples.
MORE_WORK = "10"
GO_PROGRAM = TESTS / "programs/counters.go"


def profile_of(source, flags, *arguments):
    program = source.with_suffix("")
    if source.suffix == ".rs":
        run(need("rustc"), "--edition=2021", "-g", "-O", source, "-o", program)
    elif source.suffix == ".go":
        run(need("go"), "build", "-o", program, source)
    else:
        build(source, program, "-O2", *flags)
    profile = hwcount.sharing([program, *arguments])
    assert profile.status == 0, profile
    return profile


def check_patch(source, flags=()):
    before = profile_of(source, flags)
    before.save("run.hwc")
    text = hwcount.load("run.hwc").to_patch("fix.patch")
    assert "\n+++ " in text, f"{text}\n{before}"
    run(need("patch"), "-p1", "--fuzz=0", "-i", "fix.patch")
    after = profile_of(source, flags, MORE_WORK)
    left = sum(finding.false_share for finding in after.findings)
    assert left < 0.1 * max(finding.false_share for finding in before.findings), after
    assert after.verdict != "inconclusive", after


@pytest.mark.parametrize(
    ("corpus", "name"),
    [slow_unless(name in QUICK, corpus, name) for corpus in PATCHED for name in PATCHED[corpus]],
)
def test_patch_removes_the_finding(folder, corpus, name):
    shutil.copytree(TESTS / corpus, folder, dirs_exist_ok=True)
    label = tomllib.loads((folder / "labels.toml").read_text())[name]
    check_patch(folder / name, label.get("flags", []))


@pytest.mark.slow
def test_go(folder):
    shutil.copy(GO_PROGRAM, folder)
    check_patch(folder / GO_PROGRAM.name)
