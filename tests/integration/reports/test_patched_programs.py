"""A patch for a real program applies, builds, and removes the false sharing that it is for."""

import shutil
import tomllib

import pytest
from support import TESTS, build, need, run, slow_unless

import hwcount

pytestmark = pytest.mark.sampling
QUICK = ("false_struct_fields.c", "false_atomic_members.cpp")
PATCHED = {
    "corpus": [*QUICK, "false_reader_writer.c", "false_heap_blocks.c"],
    "layouts": [],
}
GO_PROGRAM = TESTS / "programs/counters.go"


def profile_of(source, flags):
    program = source.with_suffix("")
    if source.suffix == ".rs":
        run(need("rustc"), "--edition=2021", "-g", "-O", source, "-o", program)
    elif source.suffix == ".go":
        run(need("go"), "build", "-o", program, source)
    else:
        build(source, program, "-O2", *flags)
    profile = hwcount.sharing([program])
    assert profile.status == 0, profile
    return profile


def check_patch(source, flags=()):
    before = profile_of(source, flags)
    before.save("run.hwc")
    assert "Finding 1" in (text := hwcount.load("run.hwc").to_patch("fix.patch")), before
    assert "\n+++ " in text, text
    run(need("patch"), "-p1", "--fuzz=0", "-i", "fix.patch")
    after = profile_of(source, flags)
    left = sum(finding.false_share for finding in after.findings)
    assert left < 0.1 * before.findings[0].false_share, after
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
