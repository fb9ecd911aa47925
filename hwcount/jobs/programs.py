"""Whether the files that are being added up come from one program."""

import shlex
from collections.abc import Sequence
from pathlib import PurePath

from hwcount.data.recording import Catalogue

_MAX_COMMAND_CHARACTERS = 60


def _shown(words: Sequence[str]) -> str:
    text = shlex.join(words)
    return text if len(text) <= _MAX_COMMAND_CHARACTERS else f"{text[:_MAX_COMMAND_CHARACTERS]}..."


class Programs:
    """It keeps the first difference that it finds between two files."""

    def __init__(self) -> None:
        self._first: tuple[str, Sequence[str]] | None = None  # a file, and its command
        # For a module and an offset in it: the instruction there, and the file that shows it.
        self._instructions: dict[tuple[str, int], tuple[str, str]] = {}
        self._difference: tuple[str, str, str] | None = None  # what differs, and in which files

    def add_command(self, file: str, command: Sequence[str] | None, rank: int | None) -> None:
        if not command or self._difference:
            return
        self._first = self._first or (file, command)
        first_file, first = self._first
        if PurePath(command[0]).name != PurePath(first[0]).name:
            what = f"different programs, such as {first[0]} and {command[0]}"
        elif rank is None and command[1:] != first[1:]:  # a job's ranks may have their own
            what = f"different commands, such as `{_shown(first)}` and `{_shown(command)}`"
        else:
            return
        self._difference = what, first_file, file

    def add_code(self, file: str, catalogue: Catalogue) -> None:
        """Libraries are left out, since the hosts of a job may have different ones."""
        own = (code for code in catalogue.code if code.module and not code.frames[-1].library)
        modules = {code.function_id: PurePath(code.module or "").name for code in own}
        for function_id, module in modules.items():
            for instruction in catalogue.disassembly.get(function_id, ()):
                seen = instruction.text, file
                text, first_file = self._instructions.setdefault((module, instruction.offset), seen)
                if text != instruction.text and first_file != file and not self._difference:
                    self._difference = f"different builds of {module}", first_file, file

    def warning(self) -> str | None:
        if not self._difference:
            return None
        what, *files = self._difference
        return (
            f"These files come from {what}, and this report adds them up. To compare two runs, "
            f"use `hwcount diff {shlex.join(files)}`."
        )
