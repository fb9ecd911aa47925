"""The script in the guide to CI passes a fix, and fails its reversal."""

import os
import re
import shutil
import sys
from pathlib import Path

import pytest
from support import PROJECT, need, need_source, run

GUIDE = PROJECT / "docs/guide"
(SCRIPT,) = re.findall(r"(?ms)^```sh\n(#!/bin/sh.*?)^```", (GUIDE / "ci.md").read_text())
(FIX,) = re.findall(r"(?ms)^```diff\n(.*?)^```", (GUIDE / "tutorial.md").read_text())


@pytest.mark.slow
@pytest.mark.sampling
def test_the_script(folder, monkeypatch):
    need_source("translated")
    monkeypatch.setenv("PATH", str(Path(sys.executable).parent), prepend=os.pathsep)
    monkeypatch.setenv("TMPDIR", str(folder))
    git = (need("git"), "-c", "user.name=test", "-c", "user.email=test@example.invalid")
    shutil.copy(GUIDE / "tutorial/wordstat.c", folder)
    (folder / "compare.sh").write_text(SCRIPT)
    run(*git, "init")
    run(*git, "add", "wordstat.c")
    run(*git, "commit", "-m", "Count words")

    run(need("patch"), "-p1", input=FIX)
    printed = run("sh", "compare.sh", "HEAD").stdout
    assert "| fixed | `wordstat:counts` |" in printed and "Events: 3 same." in printed

    run(*git, "commit", "-am", "Pad the counts")
    run("patch", "-p1", "--reverse", input=FIX)
    result = run("sh", "compare.sh", "HEAD", check=False)
    assert result.returncode == 1 and "| **new** | `wordstat:counts` |" in result.stdout
