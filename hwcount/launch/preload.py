"""Putting hwcount's libraries into a command, and learning which of its programs went without."""

import os
import re
from contextlib import ExitStack, closing
from pathlib import PurePath

from hwcount.kernel.libraries import FOLDER
from hwcount.kernel.process.descendants import BackgroundProcesses
from hwcount.kernel.process.procfs import path_for_others
from hwcount.kernel.process.programs import (
    COUNTING_VARIABLE,
    FOLDER_VARIABLE,
    LaunchLog,
    MissedPrograms,
    Obstacle,
    Program,
)
from hwcount.kernel.shared.region_log import RegionLog

# Each completes "because it ...".
_REASONS = {
    Obstacle.UNKNOWN_KIND: "could not be read as a 64-bit program for this machine",
    Obstacle.STATIC: "is linked statically",
    Obstacle.OTHER_LIBC: "uses musl, or another C library than hwcount's",
    Obstacle.SANITIZER: "has a sanitizer, which must be the first to start",
    Obstacle.MEMORY_LIMIT: "has a `ulimit -v` or `ulimit -d` of under 1 GiB",
    Obstacle.CLEARED_ENVIRONMENT: "was started with a cleared environment",
    Obstacle.HIDDEN_LIBRARIES: "runs as a user, or in a root, that cannot read hwcount's libraries",
    Obstacle.HIDDEN_FILES: "runs as another user than hwcount, or without its /proc",
    Obstacle.PID_NAMESPACE: "runs in a PID namespace with a /proc of its own",
}
# With these, the variable that names one of hwcount's files is gone or leads nowhere.
WITHOUT_FILES = (Obstacle.CLEARED_ENVIRONMENT, Obstacle.HIDDEN_FILES, Obstacle.PID_NAMESPACE)
_PRELOADED_ANYWAY = (Obstacle.HIDDEN_FILES, Obstacle.PID_NAMESPACE)


def describe_obstacle(obstacle: Obstacle) -> str:
    """Returns a phrase such as "is linked statically"."""
    return _REASONS[obstacle]


def name_programs(first: str, total: int) -> str:
    return f"{first} (and {total - 1:,} more like it)" if total > 1 else first


def describe_missed(missed: MissedPrograms) -> str:
    """Returns a phrase such as "a.out, because it is linked statically"."""
    return f"{name_programs(missed.first, missed.total)}, because it {_REASONS[missed.obstacle]}"


def folder_without_separators(cleanup: ExitStack) -> str:
    """Returns a path to the libraries that LD_PRELOAD and QEMU can take. Neither has quoting."""
    if not re.search(r"[\s:,]", str(FOLDER)):
        return str(FOLDER)
    descriptor = os.open(FOLDER, os.O_PATH)
    cleanup.callback(os.close, descriptor)
    return path_for_others(descriptor)


class PreloadedLibraries:
    """It adds to `environment` the variables that load hwcount's libraries into the program.

    If the signal source, the translator or the counting model is in use, its variable must be
    there already.
    """

    def __init__(self, path: str, environment: dict[str, str], cleanup: ExitStack) -> None:
        self.program = Program(path, environment.get("LD_PRELOAD", ""))
        self._log = cleanup.enter_context(closing(LaunchLog(environment)))
        self.folder = folder_without_separators(cleanup)
        environment[FOLDER_VARIABLE] = self.folder
        if not self.program.obstacle:
            self._set_preload(environment)

    def _set_preload(self, environment: dict[str, str]) -> None:
        # csrc/launch/environment.c does the same for later programs, and undoes it.
        ours = self.program.preload_list(self.folder, environment)
        if "LD_PRELOAD" in environment:
            environment["LD_PRELOAD"] = f"{ours} {environment['LD_PRELOAD']}"
        else:
            del environment[FOLDER_VARIABLE]
            environment["LD_PRELOAD"] = ours

    def missed(self) -> list[MissedPrograms]:
        """Returns the programs that ran without hwcount's libraries, or out of reach of its
        files."""
        first = MissedPrograms(self.program.obstacle, PurePath(self.program.path).name, 1)
        return [missed for missed in (first, *self._log.read()) if missed.obstacle in _REASONS]


class Preloading(PreloadedLibraries):
    """The libraries for a sharing run, with its log of regions."""

    def __init__(self, path: str, environment: dict[str, str], cleanup: ExitStack) -> None:
        environment.pop(COUNTING_VARIABLE, None)  # that of an outer `hwcount stat`
        self.regions = cleanup.enter_context(closing(RegionLog(environment)))
        super().__init__(path, environment, cleanup)
        self.background = BackgroundProcesses(self.regions.variable, self._log.inode)

    def notes(self, consequence: str = "Heap blocks have no allocation site") -> list[str]:
        """Returns a note for each kind of program that ran without the libraries."""
        return [
            f"{consequence} in {describe_missed(missed)}."
            for missed in self.missed()
            if missed.obstacle not in _PRELOADED_ANYWAY
        ]
