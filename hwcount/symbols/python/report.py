"""What the watcher reports. It travels as tuples, since the program may have no hwcount."""

import ast
from pathlib import Path
from typing import Any, Generic, NamedTuple, TypeVar

import msgspec

Thing = TypeVar("Thing")


class SeenArray(NamedTuple):
    name: str
    first_element: int
    shape: tuple[int, ...]
    strides: tuple[int, ...]
    format: Any  # of its dtype
    owns_memory: bool


class SeenObject(NamedTuple):
    path: str
    address: int
    size: int
    type: str
    words: tuple[str, ...]  # the variables and attributes by which code asks for it


class Sighting(msgspec.Struct, Generic[Thing], array_like=True, frozen=True):
    """The times are those of the looks just before, at the first and last sight, and just after."""

    thing: Thing
    before: int
    first: int
    last: int
    after: int
    was_late: bool  # the watcher could not run for long before the first


class Position(NamedTuple):
    """Where a thread was in the user's code."""

    function: str
    file: str
    first_line: int
    last_line: int
    line: int | None


class Visits(NamedTuple):
    tid: int
    position: Position | None  # None in a library
    looks: int


class NumbaSource(NamedTuple):
    function: str
    file: str
    line: int


class NumbaSymbol(NamedTuple):
    address: int
    name: str
    source: NumbaSource | None


class Report(msgspec.Struct):
    arrays: list[Sighting[SeenArray]] = []
    objects: list[Sighting[SeenObject]] = []
    places: list[Visits] = []
    numba: list[NumbaSymbol] | None = []  # None if its code cannot be listed
    thread_names: dict[int, str] = {}
    watcher_tid: int = 0  # if it had a thread
    problems: list[str] = []


def report_from(plain: object) -> Report:
    return msgspec.convert(plain, Report)


def read_report(path: Path) -> Report | None:
    """Returns None if the program did not write all of it."""
    try:
        return report_from(ast.literal_eval(path.read_text("ascii")))
    except SyntaxError:
        return None
