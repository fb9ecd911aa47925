"""Times, faults and switches as the kernel accounts for them, with no perf_event_open.

Each function gives them by the number of the matching software event.
"""

import os
import re
import resource
import time
from pathlib import Path

from hwcount.kernel.process.procfs import proc_folder, task_folder

CPU_CLOCK, TASK_CLOCK, FAULTS, SWITCHES, MINOR_FAULTS, MAJOR_FAULTS = 0, 1, 2, 3, 5, 6
ACCOUNTED = (CPU_CLOCK, TASK_CLOCK, FAULTS, SWITCHES, MINOR_FAULTS, MAJOR_FAULTS)


def _accounts(nanoseconds: int, minor: int, major: int, switches: int) -> dict[int, int]:
    figures = (nanoseconds, nanoseconds, minor + major, switches, minor, major)
    return dict(zip(ACCOUNTED, figures, strict=True))


def of_usage(usage: resource.struct_rusage) -> dict[int, int]:
    nanoseconds = round((usage.ru_utime + usage.ru_stime) * 1e9)
    return _accounts(
        nanoseconds, usage.ru_minflt, usage.ru_majflt, usage.ru_nvcsw + usage.ru_nivcsw
    )


def _faults(task: Path) -> tuple[int, int]:
    fields = (task / "stat").read_bytes().rpartition(b")")[2].split()
    return int(fields[7]), int(fields[9])


def _switches(task: Path) -> int:
    return sum(map(int, re.findall(rb"ctxt_switches:\s*(\d+)", (task / "status").read_bytes())))


def of_thread(pid: int, tid: int) -> dict[int, int]:
    task = task_folder(tid)
    if pid == os.getpid():
        nanoseconds = time.clock_gettime_ns(~tid << 3 | 6)  # as pthread_getcpuclockid makes it
    else:
        nanoseconds = int((task / "schedstat").read_text().split()[0])
    return _accounts(nanoseconds, *_faults(task), _switches(task))


def of_process(pid: int) -> dict[int, int]:
    """Threads that have ended are included, except in another process's switches."""
    if pid == os.getpid():
        return of_usage(resource.getrusage(resource.RUSAGE_SELF))
    process = proc_folder(pid)
    nanoseconds = time.clock_gettime_ns(~pid << 3 | 2)  # as clock_getcpuclockid makes it
    return _accounts(nanoseconds, *_faults(process), sum(map(_switches, process.glob("task/*"))))
