"""The tutorial's commands and its fix do what its text says."""

import os
import re
import shutil
import sys
from pathlib import Path

import pytest
from support import PROJECT, build, need, run

GUIDE = PROJECT / "docs/guide"
BLOCKS = re.findall(r"(?ms)^```(sh|diff)\n(.*?)^```", (GUIDE / "tutorial.md").read_text())
(FIX,) = (text for language, text in BLOCKS if language == "diff")


@pytest.fixture
def source(folder):
    return shutil.copy(GUIDE / "tutorial/wordstat.c", folder)


def test_the_fix_applies_and_keeps_the_output(source, folder):
    (folder / "text").write_text("The quick brown fox jumps over 13 lazy dogs.\n" * 1000)
    before = run(build(source, folder / "before"), 2, "text").stdout
    run(need("patch"), "-p1", "--fuzz=0", input=FIX)
    assert run(build(source, folder / "after"), 2, "text").stdout == before
    assert before.startswith("1000 lines, 9000 words")


@pytest.mark.slow
@pytest.mark.sampling
def test_the_verdicts_the_patch_and_the_comparison(source, monkeypatch):
    monkeypatch.setenv("PATH", str(Path(sys.executable).parent), prepend=os.pathsep)
    need("patch")
    results = [run("bash", "-ec", text) for language, text in BLOCKS if language == "sh"]
    reports = "".join(result.stderr for result in results)
    verdicts = re.findall(r"(?m)^(False sharing|Clean):", reports)
    assert verdicts == ["False sharing", "False sharing", "Clean", "Clean"]
    assert Path("fix.patch").read_text().endswith(FIX)
    assert any(re.search(r"(?m)^fixed +wordstat:counts ", result.stdout) for result in results)
