"""A unit's line table: the files that it numbers, and the line of each address."""

import os
from bisect import bisect_right
from collections.abc import Callable
from functools import cached_property
from typing import Any

import numpy as np

from hwcount.elf.damage import Damaged
from hwcount.elf.dwarf.entry import FORM_NAMES
from hwcount.kernel import dwarf_scanner


class LineTable:
    """`value_of` reads a string that stands in another section, given its form and its offset."""

    def __init__(
        self,
        content: memoryview,
        build_folder: bytes,
        value_of: Callable[[str, int, int], Any],
        code_start: int,
    ) -> None:
        self._content = content
        self._build_folder = build_folder
        self._value_of = value_of
        self._code_start = code_start
        paths = dwarf_scanner.paths(content)
        is_folder = paths["is_folder"] != 0
        self._folders, self._files = paths[is_folder], paths[~is_folder]
        self._paths: dict[int, str | None] = {}

    def _name(self, row: Any) -> bytes:
        form, value, size, _, _ = row.tolist()
        if FORM_NAMES[form] == "DW_FORM_string":
            return bytes(self._content[value : value + size])
        name = self._value_of(FORM_NAMES[form], value, size)
        if not isinstance(name, bytes):
            raise Damaged("a line table has a path that is not a string")
        return name

    def _read_path(self, number: int) -> str | None:
        if number >= len(self._files) or not (name := self._name(self._files[number])):
            return None
        folder_number = int(self._files[number]["folder"])
        if folder_number >= len(self._folders):
            return None
        folder = self._name(self._folders[folder_number])
        # Folder 0 is the build's own, and the others are relative to it.
        base = b"" if folder_number == 0 and folder == self._build_folder else self._build_folder
        return os.fsdecode(os.path.normpath(os.path.join(base, folder, name)))  # noqa: PTH118

    def path(self, number: int) -> str | None:
        if number not in self._paths:
            self._paths[number] = self._read_path(number)
        return self._paths[number]

    @cached_property
    def _columns(self) -> list[memoryview]:
        rows = dwarf_scanner.lines(self._content, self._code_start)
        order = np.argsort(rows["start"], kind="stable")
        return [rows[name][order].data for name in ("start", "end", "file", "line")]

    def line_at(self, address: int) -> tuple[str | None, int]:
        """Returns a file and a line. Code that belongs to no line has 0."""
        starts, ends, files, lines = self._columns
        row = bisect_right(starts, address) - 1
        if row < 0 or address >= ends[row]:
            return None, 0
        return self.path(files[row]), lines[row]
