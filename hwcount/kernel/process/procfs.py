"""Finding a process in /proc, which in some containers numbers them as another namespace does."""

import os
import re
from pathlib import Path

from hwcount.kernel._native import lib
from hwcount.kernel.calls import checked


def proc_id(pid: int) -> int:
    """Returns the number under which /proc has this process or thread. Raises ProcessLookupError if
    that cannot be told."""
    return checked(lib.hwc_proc_id(pid)) if lib.hwc_proc_depth() else pid


def proc_folder(pid: int) -> Path:
    return Path(f"/proc/{proc_id(pid)}")


def live_folder(pid: int) -> Path:
    """Returns a folder that has the process's mappings, root and command line.

    Its own has none of those once its first thread has ended.
    """
    own = proc_folder(pid)
    if os.access(own / "root", os.F_OK):
        return own
    for task in (own / "task").iterdir():
        folder = own.with_name(task.name)
        if os.access(folder / "root", os.F_OK):
            return folder
    return own


def task_folder(tid: int) -> Path:
    """Returns the folder whose figures are those of this thread alone."""
    number = proc_id(tid)
    return Path(f"/proc/{number}/task/{number}")


def own_id(number: int) -> int:
    """Returns the id, in this process's namespace, of what /proc has under this number."""
    depth = lib.hwc_proc_depth()
    if not depth:
        return number
    status = Path(f"/proc/{number}/status").read_bytes()
    found = re.search(rb"^NSpid:(.*)", status, re.M)
    ids = found[1].split() if found else []
    if len(ids) <= depth:
        raise ProcessLookupError(f"{number} is outside this PID namespace")
    return int(ids[depth])


def path_for_others(descriptor: int) -> str:
    """Returns the path by which a command opens what this process has open."""
    return f"{proc_folder(os.getpid())}/fd/{descriptor}"
