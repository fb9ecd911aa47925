"""The report on a real program with one thread."""

import pytest
from support import PROGRAMS, program_for, slow_unless
from synthetic_model import words

import hwcount
from hwcount.include import FOLDER


@pytest.mark.parametrize("source", ["compiled", "translated", slow_unless(False, "emulated")])
def test_the_line_with_the_misses_comes_first(tmp_path, source):
    program = program_for(source, PROGRAMS / "one_thread.c", tmp_path, f"-I{FOLDER}", "-ldl")
    profile = hwcount.sharing([program], source=source, cache="32K,8")
    assert profile.verdict == "inconclusive"
    text = profile.to_text(width=200)
    assert text.startswith(f"{profile.total:,} misses in ")
    first_row = words(text.partition("accesses  code\n")[2].splitlines()[0])
    assert first_row.startswith("12,288 ")
    assert first_row.endswith(" 4,096 8,192 0 12,288 main at one_thread.c:13")
    assert ("vectorisation" in text) == (source == "compiled")

    region = profile.filter(region="brief")
    assert region.total is None and repr(region).startswith("Not measured.")
