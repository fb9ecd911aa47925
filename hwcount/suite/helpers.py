"""Sources without a main program, which the tests beside them may need."""

import re
from contextlib import suppress
from graphlib import CycleError, TopologicalSorter
from pathlib import Path

from hwcount.suite.compilers import FORTRAN, language_of

_FORTRAN_UNIT = r"(?im)^\s*(module|submodule|[\w ()*=]*(subroutine|function))\b"


def _text(source: Path) -> str:
    return source.read_text(errors="replace")


def is_helper(path: Path) -> bool:
    if not (language := language_of(path)):
        return False
    if language is not FORTRAN:
        return not re.search(r"\bmain\s*\(", _text(path))
    text = _text(path)
    return not re.search(r"(?im)^\s*program\b", text) and bool(re.search(_FORTRAN_UNIT, text))


def helpers_of(test: Path) -> list[Path]:
    """A Fortran module comes before those that use it."""
    beside = (p for p in sorted(test.parent.iterdir()) if language_of(p) is language_of(test))
    texts = {
        p: _text(p).lower() for p in beside if p.name != test.name and p.is_file() and is_helper(p)
    }
    homes = {m: p for p, text in texts.items() for m in re.findall(r"(?m)^\s*module\s+(\w+)", text)}
    needs = {
        path: {homes.get(m, path) for m in re.findall(r"(?m)^\s*use[\s:]+(\w+)", text)} - {path}
        for path, text in texts.items()
    }
    with suppress(CycleError):
        return list(TopologicalSorter(needs).static_order())
    return list(texts)
