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
    """Return the clocks now. Only their differences mean anything."""
    return Timers(
        time.monotonic_ns(), reference_ticks(), time.process_time_ns(), time.thread_time_ns()
    )


@dataclass(frozen=True)
class Memory:
    """A process's memory, in bytes."""

    resident: int
    peak: int  # resident
    virtual: int
    swapped: int | None
    locked: int | None


def memory(pid: int | None = None) -> Memory:
    """Return the memory that this process, or `pid`, has now."""
    with suppress(OSError, KeyError):
        status = (proc_folder(pid or os.getpid()) / "status").read_text(errors="replace")
        kibibytes = re.findall(r"Vm(\w+):\s*(\d+) kB", status)
        sizes = {key: int(size) * 1024 for key, size in kibibytes}
        return Memory(
            resident=sizes["RSS"],
            peak=sizes["HWM"],
            virtual=sizes["Size"],
            swapped=sizes.get("Swap"),
            locked=sizes.get("Lck"),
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
    """Return the CPU model, topology and caches. What the kernel does not say is None."""
    folders = [topology.cpu_folder() / f"cpu{cpu}" for cpu in topology.online_cpus()]

    def count_distinct(file: str) -> int | None:
        texts = {topology.read_text(folder / "topology" / file) for folder in folders}
        return len(texts - {None}) or None

    kinds = core_kinds()
    return Machine(
        architecture=platform.machine(),
        model=next(iter(processors().values())).name,
        identity=kinds[0].cpu,
        tables=[kind.core.name for kind in kinds],
        pmus=[pmu.name for pmu in core_pmus()],
        cpus=len(folders),
        cores=count_distinct("thread_siblings_list"),
        sockets=count_distinct("physical_package_id"),
        nodes=len(set(topology.cpu_nodes()) - {None}) or None,
        line_size=topology.cache_line_size(),
        page_size=os.sysconf("SC_PAGESIZE"),
        caches=list(host_caches()),
    )
