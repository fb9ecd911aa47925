"""Sources without a main program, which the tests beside them may need."""

import re
from contextlib import suppress
from graphlib import CycleError, TopologicalSorter
from pathlib import Path

from hwcount.suite.compilers import FORTRAN, language_of

_C_MAIN = re.compile(r"\bmain\s*\(")
_FORTRAN_MAIN = re.compile(r"(?im)^\s*program\b")
_FORTRAN_UNIT = re.compile(r"(?im)^\s*(module|submodule|[\w ()*=]*(subroutine|function))\b")
_MODULE_DEFINITION = re.compile(r"(?m)^\s*module\s+(\w+)")
_MODULE_USE = re.compile(r"(?m)^\s*use[\s:]+(\w+)")


def _text(source: Path) -> str:
    return source.read_text(errors="replace")


def is_helper(path: Path) -> bool:
    language = language_of(path)
    if not language:
        return False
    text = _text(path)
    if language is FORTRAN:  # a main program need not have a `program` statement
        return not _FORTRAN_MAIN.search(text) and bool(_FORTRAN_UNIT.search(text))
    return not _C_MAIN.search(text)


def helpers_of(test: Path) -> list[Path]:
    """Returns the helpers beside a test. A Fortran module comes before those that use it."""
    texts = {}
    for path in sorted(test.parent.iterdir()):
        is_sibling = language_of(path) is language_of(test) and path.name != test.name
        if is_sibling and path.is_file() and is_helper(path):
            texts[path] = _text(path).lower()
    module_files: dict[str, Path] = {}
    for path, text in texts.items():
        module_files |= dict.fromkeys(_MODULE_DEFINITION.findall(text), path)
    dependencies = {}
    for path, text in texts.items():
        used = [module for module in _MODULE_USE.findall(text) if module in module_files]
        dependencies[path] = {module_files[module] for module in used} - {path}
    with suppress(CycleError):
        return list(TopologicalSorter(dependencies).static_order())
    return list(texts)
