"""Timers, memory figures and a description of the machine, as PAPI gives them."""

import os
import platform
import re
import time
from contextlib import suppress
from dataclasses import dataclass

from hwcount.errors import UsageError
from hwcount.events.host import core_kinds
from hwcount.kernel.host import topology
from hwcount.kernel.host.caches import Cache, host_caches
from hwcount.kernel.host.processors import processors
from hwcount.kernel.perf.counters import reference_ticks
from hwcount.kernel.perf.pmus import core_pmus
from hwcount.kernel.process.procfs import proc_folder


@dataclass(frozen=True)
class Timers:
    real_ns: int
    real_ticks: int  # of the time-stamp counter, or Arm's system counter: a constant rate
    process_ns: int  # on a CPU
    thread_ns: int


def timers() -> Timers:
    """The clocks now. Only differences mean anything."""
    return Timers(
        time.monotonic_ns(), reference_ticks(), time.process_time_ns(), time.thread_time_ns()
    )


@dataclass(frozen=True)
class Memory:
    """In bytes."""

    resident: int
    peak: int  # resident
    virtual: int
    swapped: int | None
    locked: int | None


def memory(pid: int | None = None) -> Memory:
    """What this process, or `pid`, has now."""
    with suppress(OSError, KeyError):
        status = (proc_folder(pid or os.getpid()) / "status").read_text(errors="replace")
        sizes = {key: int(size) << 10 for key, size in re.findall(r"Vm(\w+):\s*(\d+) kB", status)}
        return Memory(
            sizes["RSS"], sizes["HWM"], sizes["Size"], sizes.get("Swap"), sizes.get("Lck")
        )
    raise UsageError(f"there is no process {pid}")


@dataclass(frozen=True)
class Machine:
    architecture: str
    model: str | None
    identity: str
    tables: list[str]  # the event table of each kind of core
    pmus: list[str]
    cpus: int
    cores: int | None
    sockets: int | None
    nodes: int | None
    line_size: int
    page_size: int
    caches: list[Cache]  # empty where the firmware describes none


def machine() -> Machine:
    """The CPU model, topology and caches. What the kernel does not say is None."""
    folders = [topology.cpu_folder() / f"cpu{cpu}" for cpu in topology.online_cpus()]

    def distinct(name: str) -> int | None:
        return (
            len({topology.read_text(folder / "topology" / name) for folder in folders} - {None})
            or None
        )

    kinds = core_kinds()
    return Machine(
        architecture=platform.machine(),
        model=next(iter(processors().values())).name,
        identity=kinds[0].cpu,
        tables=[kind.core.name for kind in kinds],
        pmus=[pmu.name for pmu in core_pmus()],
        cpus=len(folders),
        cores=distinct("thread_siblings_list"),
        sockets=distinct("physical_package_id"),
        nodes=len(set(topology.cpu_nodes()) - {None}) or None,
        line_size=topology.cache_line_size(),
        page_size=os.sysconf("SC_PAGESIZE"),
        caches=list(host_caches()),
    )
