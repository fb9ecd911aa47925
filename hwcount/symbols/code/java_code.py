"""The code that csrc/java/agent.c listed in a JVM.

Each line of its file has one of these forms, with tabs between the fields:

    method    ID  CLASS  NAME  FILE  BYTECODE:LINE ...
    compiled  START  SIZE  TIME  ID  END,ID:BYTECODE,ID:BYTECODE ...
    stub      START  SIZE  TIME  NAME

A scope gives the offset at which it ends, and then its methods, the innermost first.
"""

import re
from bisect import bisect_right
from collections.abc import Iterator
from functools import partial
from pathlib import Path, PurePath

from hwcount.data.code import Frame
from hwcount.symbols.code.jit import JitFunction

JAVA_MODULE = "[java]"
_JAVAS_OWN = re.compile(r"(javax?|jdk|sun|com\.sun|kotlin|scala)\.|.*\$\$Lambda")


def is_javas_own(method: str) -> bool:
    return bool(_JAVAS_OWN.match(method))


def _line_at(line_table: str, bytecode: int) -> int | None:
    """The entry into a method has a bytecode of -1."""
    entries = sorted(tuple(map(int, entry.split(":"))) for entry in line_table.split())
    lines = [line for start, line in entries if start <= max(bytecode, 0)]
    return lines[-1] if lines else None


def _frame(description: list[str], bytecode: int | None) -> Frame:
    signature, name, file_name, line_table = description
    class_path = signature.removeprefix("L").removesuffix(";")
    function = f"{class_path.replace('/', '.')}.{name}"
    file = str(PurePath(class_path).parent / file_name) if file_name else None
    line = _line_at(line_table, bytecode) if file and bytecode is not None else None
    return Frame(function, file, line, is_javas_own(function))


def _frames(methods: dict[str, list[str]], method: str, scopes: str, offset: int) -> list[Frame]:
    listed = scopes.split()
    index = bisect_right(listed, offset, key=lambda scope: int(scope.partition(",")[0]))
    calls = [call.split(":") for call in listed[index].split(",")[1:]] if listed[index:] else []
    frames = [_frame(methods[one], int(bytecode)) for one, bytecode in calls if one in methods]
    return frames or ([_frame(methods[method], None)] if method in methods else [])


def _stub_frames(name: str, offset: int) -> list[Frame]:
    return [Frame(name, None, None, True)]


def java_functions(listing: Path) -> Iterator[JitFunction]:
    methods: dict[str, list[str]] = {}
    # What follows the last newline was cut short.
    for line in listing.read_text("utf-8", "replace").split("\n")[:-1]:
        match line.split("\t"):
            case ["method", method, *description] if len(description) == 4:
                methods[method] = description
                continue
            case ["compiled", start, size, time, method, scopes]:
                frames = partial(_frames, methods, method, scopes)
            case ["stub", start, size, time, name]:
                frames = partial(_stub_frames, name)
            case _:
                continue
        address = int(start, 16)
        yield JitFunction(address, address + int(size), frames, JAVA_MODULE, int(time))
