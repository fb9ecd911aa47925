"""The README's examples. Those that set things up are run by .ci/run."""

import os
import re
import sys
from pathlib import Path

import pytest
from support import CORPUS, PROJECT, build, need_source, run

BLOCKS = re.findall(r"```(sh|python)\n(.*?)```", (PROJECT / "README.md").read_text(), re.S)
EXAMPLES = [(language, code) for language, code in BLOCKS if not code.startswith("make ")]


@pytest.mark.sampling
@pytest.mark.parametrize(("language", "code"), EXAMPLES, ids=range(len(EXAMPLES)))
def test_example(language, code, tmp_path):
    build(CORPUS / "false_struct_fields.c", tmp_path / "a.out", "-O2")
    environment = os.environ | {"PATH": f"{Path(sys.executable).parent}:{os.environ['PATH']}"}
    runner = ("sh", "-ec") if language == "sh" else (sys.executable, "-c")
    is_counting = "hwcount.count" in code
    if is_counting or "--source model" in code:
        need_source("translated")
    printed = run(*runner, code, cwd=tmp_path, env=environment).stdout
    if is_counting:
        by_rows, by_columns = map(int, re.findall(r"(\d+) misses", printed))
        assert by_columns > 3 * by_rows
    else:
        assert "false_sharing" in printed
    if "hwcount diff" in code:
        assert re.search(r"(?m)^Findings: 1 ", printed)
