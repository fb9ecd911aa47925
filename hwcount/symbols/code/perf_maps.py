"""The functions in a perf map, as Java, Node and Python write them."""

import re
from collections.abc import Iterator
from functools import partial
from urllib.parse import unquote

from hwcount.data.code import LAST_LINE, Frame
from hwcount.symbols.code.java_code import is_javas_own
from hwcount.symbols.code.jit import JitFunction

_ENTRY = re.compile(r"^(?:0x)?([0-9a-f]+) (?:0x)?([0-9a-f]+) (.+)$", re.M | re.I)
_JAVA_METHOD = re.compile(r"\S+ ([^\s(]+\.[^\s.(]+)\(.*\)")
# The mark after the colon is the tier of V8's compiler. A function's name may have spaces.
_SCRIPT_FUNCTION = re.compile(
    r"(?:JS|LazyCompile|Function|InterpretedFunction|Script|Eval):[~^+*]?'?"
    r"(?P<name>(?:[gs]et )?.*?) (?P<file>.*?):(?P<line>\d+)(?::\d+)?"
)
_RUNTIMES_OWN = re.compile(r"(Builtin|BytecodeHandler|Handler|Stub):|Interpreter$|StubRoutines")
_PYTHON_FUNCTION = re.compile(r"py::([^:]+):(.*)")
_PYTHON_OWN = re.compile(r"<frozen |.*/lib/python[\d.t]+/")


def frame_named(name: str) -> Frame:
    if java := _JAVA_METHOD.fullmatch(name):
        return Frame(java[1], None, None, is_javas_own(java[1]))
    if script := _SCRIPT_FUNCTION.fullmatch(name):
        file, line = script["file"], int(script["line"])
        if file.startswith("file://"):
            file = unquote(file.removeprefix("file://"))
        has_line = file and 0 < line <= LAST_LINE
        function = script["name"] or "anonymous"
        return Frame(function, file or None, line if has_line else None, file.startswith("node:"))
    if python := _PYTHON_FUNCTION.fullmatch(name):
        return Frame(python[1], python[2], None, bool(_PYTHON_OWN.match(python[2])))
    return Frame(name, None, None, bool(_RUNTIMES_OWN.match(name)))


def _frames(name: str, offset: int) -> list[Frame]:
    return [frame_named(name)]


def perf_map_functions(text: str, module: str | None) -> Iterator[JitFunction]:
    """A process that still runs may have written only a part of the last line."""
    for entry in _ENTRY.finditer(text, 0, text.rfind("\n") + 1):
        start = int(entry[1], 16)
        yield JitFunction(start, start + int(entry[2], 16), partial(_frames, entry[3]), module)
