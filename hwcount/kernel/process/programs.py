"""Whether hwcount's libraries can go into a program. See csrc/common/program.h."""

import os
from collections.abc import Mapping, MutableMapping
from enum import IntEnum
from pathlib import Path
from typing import NamedTuple

from hwcount.kernel._native import ffi, lib
from hwcount.kernel.calls import checked, text_of
from hwcount.kernel.process.procfs import path_for_others

FOLDER_VARIABLE = text_of(lib.FOLDER_VARIABLE)  # csrc/launch/launch.h says what it is for
TRANSLATOR_VARIABLE = text_of(lib.TRANSLATOR_VARIABLE)
COUNTING_VARIABLE = text_of(lib.COUNTING_VARIABLE)
# The variables whose presence asks for a library.
_EXTRAS = {
    text_of(lib.SIGNAL_RING_VARIABLE): lib.HWC_WITH_SIGNALS,
    TRANSLATOR_VARIABLE: lib.HWC_WITH_TRANSLATOR,
    COUNTING_VARIABLE: lib.HWC_WITH_COUNTING,
}


class Obstacle(IntEnum):
    NONE = lib.HWC_NO_OBSTACLE
    NOT_A_PROGRAM = lib.HWC_NOT_A_PROGRAM
    UNKNOWN_KIND = lib.HWC_UNKNOWN_KIND
    STATIC = lib.HWC_STATIC
    OTHER_LIBC = lib.HWC_OTHER_LIBC
    SANITIZER = lib.HWC_SANITIZER
    MEMORY_LIMIT = lib.HWC_MEMORY_LIMIT
    CLEARED_ENVIRONMENT = lib.HWC_CLEARED_ENVIRONMENT
    HIDDEN_LIBRARIES = lib.HWC_HIDDEN_LIBRARIES
    HIDDEN_FILES = lib.HWC_HIDDEN_FILES
    PID_NAMESPACE = lib.HWC_PID_NAMESPACE


class Program:
    """What a program's file says of it. For a script, this describes the interpreter."""

    def __init__(self, path: str, users_preload: str = "") -> None:
        self.path = path
        self._facts = ffi.new("struct hwc_program *")
        lib.hwc_program_read(os.fsencode(path), os.fsencode(users_preload), self._facts)
        self.obstacle = Obstacle(self._facts.obstacle)
        self.sanitized = bool(self._facts.sanitized)
        self.instrumented = bool(self._facts.instrumented)
        self.is_java = bool(self._facts.is_java)

    def preload_list(self, folder: str, environment: Mapping[str, str]) -> str:
        """Returns the value of LD_PRELOAD that gives it the libraries in that folder."""
        encoded = os.fsencode(folder)
        text = ffi.new("char[]", lib.hwc_preload_room(encoded))
        extras = sum(bit for variable, bit in _EXTRAS.items() if variable in environment)
        lib.hwc_preload_list(self._facts, encoded, extras, text)
        return text_of(text)

    def uses_ptrace(self) -> bool:
        """Returns whether it may call ptrace. LeakSanitizer does, to stop threads at the end."""
        with Path(self.path).open("rb") as file:
            size = os.fstat(file.fileno()).st_size
            file.seek(min(self._facts.names_offset, size))
            symbol_names = file.read(min(self._facts.names_size, size))
        return self.sanitized or b"ptrace\0" in symbol_names


class MissedPrograms(NamedTuple):
    obstacle: Obstacle
    first: str  # its name
    total: int


class LaunchLog:
    """The file in which a command's processes report the programs that met an obstacle."""

    def __init__(self, environment: MutableMapping[str, str]) -> None:
        self._log = ffi.new("struct hwc_launch_log *")
        if (namespace := Path("/proc/self/ns/pid")).exists():
            self._log.pid_namespace = namespace.stat().st_ino
        self._file = checked(lib.hwc_memory_file(len(ffi.buffer(self._log)), True))
        os.pwrite(self._file, ffi.buffer(self._log), 0)
        self.inode = os.fstat(self._file).st_ino
        environment[text_of(lib.LAUNCH_LOG_VARIABLE)] = path_for_others(self._file)

    def read(self) -> list[MissedPrograms]:
        os.preadv(self._file, [ffi.buffer(self._log)], 0)
        found = []
        for obstacle in Obstacle:
            missed = self._log.missed[obstacle]
            if missed.count:
                found.append(MissedPrograms(obstacle, text_of(missed.first), missed.count))
        return found

    def close(self) -> None:
        os.close(self._file)
