"""The time for which a hypervisor ran something else, though this machine's CPUs had work."""

import os
from collections.abc import Collection
from contextlib import suppress
from typing import NamedTuple

from hwcount.kernel.host import topology


class CpuTicks(NamedTuple):
    worked: int = 0
    stolen: int = 0


def _read_ticks(cpus: Collection[int]) -> CpuTicks:
    """Returns the sums for these CPUs since boot, or zeros if /proc does not tell."""
    names = {f"cpu{cpu}" for cpu in cpus}
    worked = stolen = 0
    with suppress(OSError, ValueError):
        for line in (topology.ROOT / "proc/stat").read_text().splitlines():
            name, *numbers = line.split()
            if name in names:
                user, nice, system, _idle, _iowait, irq, softirq, steal = map(int, numbers[:8])
                worked += user + nice + system + irq + softirq
                stolen += steal
    return CpuTicks(worked, stolen)


class StealMeter:
    """This measures the CPUs that this process may use, from when it is made."""

    def __init__(self) -> None:
        self._cpus = os.sched_getaffinity(0)
        self._start = _read_ticks(self._cpus)

    def stolen_part(self) -> float | None:
        """Returns the part of the time that they wanted and did not get, or None if unknown."""
        now = _read_ticks(self._cpus)
        stolen = now.stolen - self._start.stolen
        wanted = stolen + now.worked - self._start.worked
        return stolen / wanted if wanted > 0 else None
