"""The user's source files, as text that can be searched and given back byte for byte."""

import re
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

_MAX_FILE_BYTES = 16 << 20
_COMMENT = r"//[^\n]*|/\*.*?\*/"
_STRING = r'"(?:\\.|[^"\\\n])*"'
_CHARACTER = r"'(?:\\[^\n][^'\n]{0,8}|[^'\\\n])'"  # and not a lifetime of Rust
_NOT_C_CODE = (
    rf"{_COMMENT}|^[ \t\ufeff]*\#(?:\\\r?\n|/\*.*?\*/|[^\n])*"
    rf'|R"(\w*)\(.*?\)\1"|{_STRING}|(?<![0-9a-fA-F]){_CHARACTER}'
)
_NOT_CODE = {
    ".rs": rf'{_COMMENT}|\bb?r(\#*)".*?"\1|"(?:\\.|[^"\\])*"|{_CHARACTER}',
    ".go": rf"{_COMMENT}|`[^`]*`|{_STRING}|{_CHARACTER}",
}
_CLOSERS = {"(": ")", "{": "}", "[": "]"}


class NoPatch(Exception):
    """The fix cannot be written safely. The message ends a sentence that says so."""


@dataclass(frozen=True)
class Source:
    name: str  # its path from the current folder
    text: str = field(compare=False)

    @cached_property
    def code(self) -> str:
        """The text with comments, literals and preprocessor lines blanked out."""
        pattern = _NOT_CODE.get(Path(self.name).suffix, _NOT_C_CODE)
        return re.sub(f"(?ms){pattern}", lambda found: re.sub(r"[^\r\n]", " ", found[0]), self.text)

    @property
    def newline(self) -> str:
        return "\r\n" if 2 * self.text.count("\r\n") > self.text.count("\n") else "\n"

    def line_at(self, position: int) -> int:
        return self.text.count("\n", 0, position) + 1

    def line_start(self, position: int) -> int:
        return self.text.rfind("\n", 0, position) + 1

    def indent_at(self, position: int) -> str:
        before = self.text[self.line_start(position) : position]
        return before[: len(before) - len(before.lstrip(" \t"))]

    def matches_on_line(self, pattern: str, line: int) -> list[re.Match[str]]:
        matches = re.finditer(pattern, self.code)
        return [found for found in matches if self.line_at(found.start()) == line]

    def closer_of(self, position: int) -> int:
        """Returns where the bracket that opens at `position` closes."""
        opener, depth = self.code[position], 0
        brackets = re.compile(f"[{re.escape(opener + _CLOSERS[opener])}]")
        for found in brackets.finditer(self.code, position):
            depth += 1 if found[0] == opener else -1
            if not depth:
                return found.start()
        raise NoPatch(f"the bracket at {self.place(position)} does not close")

    def place(self, position: int) -> str:
        return f"{self.name}:{self.line_at(position)}"


class Replacement(NamedTuple):
    source: Source
    start: int
    end: int
    text: str


def insertion(source: Source, position: int, text: str) -> Replacement:
    return Replacement(source, position, position, text)


class Folder:
    """Reads the files under the folder in which the patch is to be applied."""

    def __init__(self, root: Path) -> None:
        self.root = root.resolve()
        self._sources: dict[Path, Source] = {}

    def read(self, file: str | Path) -> Source:
        try:
            path = (self.root / file).resolve()
            if path not in self._sources:
                self._sources[path] = self._load(path)
        except (OSError, ValueError, RuntimeError) as error:
            raise NoPatch(f"{file} cannot be read ({getattr(error, 'strerror', error)})") from None
        return self._sources[path]

    def _load(self, path: Path) -> Source:
        if not path.is_relative_to(self.root):
            raise NoPatch(f"{path} is outside the current folder")
        name = str(path.relative_to(self.root))
        if not name.isprintable():
            raise NoPatch(f"a patch cannot name the file {name!r}")
        if path.stat().st_size > _MAX_FILE_BYTES or not path.is_file():
            raise NoPatch(f"{name} is too large, or is not a plain file")
        return Source(name, path.read_bytes().decode(errors="surrogateescape"))
