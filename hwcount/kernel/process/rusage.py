"""CPU time, faults and context switches from getrusage and /proc, without perf_event_open."""

import os
import re
import resource
import time
from enum import IntEnum
from pathlib import Path
from typing import TypeAlias

from hwcount.kernel._native import lib
from hwcount.kernel.process.procfs import proc_folder, task_folder

# In /proc/PID/stat, counted from the first field after the command's name.
_MINOR_FAULTS_FIELD, _MAJOR_FAULTS_FIELD = 7, 9


class UsageFigure(IntEnum):
    CPU_TIME = lib.HWC_USAGE_CPU_TIME  # nanoseconds
    FAULTS = lib.HWC_USAGE_FAULTS
    MINOR_FAULTS = lib.HWC_USAGE_MINOR_FAULTS
    MAJOR_FAULTS = lib.HWC_USAGE_MAJOR_FAULTS
    SWITCHES = lib.HWC_USAGE_SWITCHES


Usage: TypeAlias = dict[UsageFigure, int]


def _usage(cpu_ns: int, minor_faults: int, major_faults: int, switches: int) -> Usage:
    return {
        UsageFigure.CPU_TIME: cpu_ns,
        UsageFigure.FAULTS: minor_faults + major_faults,
        UsageFigure.MINOR_FAULTS: minor_faults,
        UsageFigure.MAJOR_FAULTS: major_faults,
        UsageFigure.SWITCHES: switches,
    }


def usage_from_struct(rusage: resource.struct_rusage) -> Usage:
    cpu_ns = round((rusage.ru_utime + rusage.ru_stime) * 1e9)
    return _usage(cpu_ns, rusage.ru_minflt, rusage.ru_majflt, rusage.ru_nvcsw + rusage.ru_nivcsw)


def _minor_and_major_faults(task: Path) -> tuple[int, int]:
    fields = (task / "stat").read_bytes().rpartition(b")")[2].split()
    return int(fields[_MINOR_FAULTS_FIELD]), int(fields[_MAJOR_FAULTS_FIELD])


def _switches(task: Path) -> int:
    """Returns the sum of the voluntary and the involuntary switches."""
    status = (task / "status").read_bytes()
    return sum(map(int, re.findall(rb"ctxt_switches:\s*(\d+)", status)))


def thread_usage(pid: int, tid: int) -> Usage:
    task = task_folder(tid)
    if pid == os.getpid():
        cpu_ns = time.clock_gettime_ns(~tid << 3 | 6)  # the id that pthread_getcpuclockid makes
    else:
        cpu_ns = int((task / "schedstat").read_text().split()[0])
    return _usage(cpu_ns, *_minor_and_major_faults(task), _switches(task))


def process_usage(pid: int) -> Usage:
    """Threads that have ended are included, except in another process's switches."""
    if pid == os.getpid():
        return usage_from_struct(resource.getrusage(resource.RUSAGE_SELF))
    process = proc_folder(pid)
    cpu_ns = time.clock_gettime_ns(~pid << 3 | 2)  # the id that clock_getcpuclockid makes
    minor_faults, major_faults = _minor_and_major_faults(process)
    switches = sum(_switches(task) for task in process.glob("task/*"))
    return _usage(cpu_ns, minor_faults, major_faults, switches)
