"""Timers, memory figures and a description of the machine, as PAPI gives them."""

import os
import platform
import re
import time
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from hwcount.errors import UsageError
from hwcount.events.host import core_kinds
from hwcount.kernel import topology
from hwcount.kernel.counters import reference_ticks
from hwcount.kernel.pmus import core_pmus
from hwcount.kernel.processors import processors
from hwcount.kernel.procfs import proc_folder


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
class Cache:
    level: int
    kind: str  # data, instruction or unified
    size: int | None
    ways: int | None
    line_size: int | None
    shared_by: int  # CPUs
    count: int  # of such caches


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


def _text(path: Path) -> str | None:
    with suppress(OSError):
        return path.read_text().strip()
    return None


def _size(path: Path) -> int | None:
    found = re.fullmatch(r"(\d+)([KM]?)", _text(path) or "")
    return (int(found[1]) << {"": 0, "K": 10, "M": 20}[found[2]] or None) if found else None


def _caches(folders: list[Path]) -> Iterator[Cache]:
    sharers: dict[tuple[int, str, int | None, int | None, int | None, int], set[str]] = {}
    for index in (index for folder in folders for index in sorted(folder.glob("cache/index*"))):
        level, kind = _size(index / "level"), _text(index / "type")
        cpus = _text(index / "shared_cpu_list") or ""
        size, ways, line = (
            _size(index / name) for name in ("size", "ways_of_associativity", "coherency_line_size")
        )
        if level and kind:
            key = (level, kind.lower(), size, ways, line, len(topology.parse_cpu_list(cpus)))
            sharers.setdefault(key, set()).add(cpus)
    return (Cache(*key, len(copies)) for key, copies in sharers.items())


def machine() -> Machine:
    """The CPU model, topology and caches. What the kernel does not say is None."""
    folders = [topology.cpu_folder() / f"cpu{cpu}" for cpu in topology.online_cpus()]

    def distinct(name: str) -> int | None:
        return len({_text(folder / "topology" / name) for folder in folders} - {None}) or None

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
        caches=list(_caches(folders)),
    )
