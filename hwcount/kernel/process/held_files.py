"""A process's files, kept within reach until its code and data have been named.

Its binaries may be deleted or replaced while it runs, and a container's mounts end with it.
"""

import os
import weakref
from contextlib import suppress
from pathlib import Path
from typing import Any

from hwcount.kernel._native import ffi
from hwcount.kernel.process.procfs import live_folder, path_for_others


def _close_all(descriptors: list[int], binaries: Any) -> None:
    descriptors += [binaries.files[index].descriptor for index in range(binaries.count)]
    binaries.count = 0
    for descriptor in descriptors:
        os.close(descriptor)


class HeldFiles:
    """The inspector adds to `binaries` those of each process that it sees."""

    def __init__(self) -> None:
        self.binaries = ffi.new("struct hwc_held_files *")
        self.root = Path("/")  # from which the process names its files
        self._descriptors: list[int] = []
        self.close = weakref.finalize(self, _close_all, self._descriptors, self.binaries)

    def _hold(self, path: Path, flags: int) -> Path:
        self._descriptors.append(os.open(path, flags))
        return Path(path_for_others(self._descriptors[-1]))

    def hold_root_of(self, pid: int) -> None:
        """Does nothing unless the process has another root, or other mounts, than this one."""
        with suppress(OSError):
            folder = live_folder(pid)
            root, mounts = folder / "root", folder / "ns/mnt"
            if not (root.samefile("/") and mounts.samefile("/proc/self/ns/mnt")):
                self.root = self._hold(root, os.O_PATH)
                self._hold(mounts, os.O_RDONLY)  # or all is unmounted when its last process ends

    def binary(self, name: str, inode: int) -> Path | None:
        """Returns a path to a file that was mapped. Its device does not serve to find it, because
        on some file systems perf and /proc give different ones."""
        files = (self.binaries.files[index] for index in range(self.binaries.count))
        found = [
            file.descriptor
            for file in files
            if file.inode == inode and ffi.string(file.name) == os.fsencode(name)
        ]
        return Path(path_for_others(found[0])) if len(found) == 1 else None
