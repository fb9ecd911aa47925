"""This machine's kinds of core, each with its PMU and its presets."""

import os
from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from hwcount.events.cores import SMALL_CORE_PMUS, UNKNOWN, add_table, core_for, tables_version
from hwcount.events.presets import Core
from hwcount.kernel.host import core_types, topology
from hwcount.kernel.host.processors import processors
from hwcount.kernel.perf.attr import TYPE_RAW
from hwcount.kernel.perf.pmus import Pmu, core_pmus
from hwcount.kernel.process.threads import thread_ids


@dataclass(frozen=True)
class CoreKind:
    pmu: Pmu
    core: Core
    cpu: str  # the processor's identity
    cpus: frozenset[int]  # those that are of this kind, or may be
    hybrid: bool = False  # each kind has a PMU of its own
    shares_pmu: bool = False  # the kernel gives the same code to other kinds of core


def _kinds_behind_one_pmu(pmu: Pmu, identity: str) -> list[CoreKind]:
    """Old kernels and VMs show one PMU for all the cores of an Intel hybrid."""
    own = core_for(identity, pmu.name)
    small_cores = [core_for(identity, name) for name in SMALL_CORE_PMUS]
    small_cores = [core for core in small_cores if core.name not in (UNKNOWN, own.name)]
    is_virtual = bool(small_cores) and core_types.is_virtual()
    if not small_cores or (pmu.name != "cpu" and not is_virtual):
        return [CoreKind(pmu, own, identity, pmu.cpus)]
    if is_virtual:
        # The host may move a virtual CPU to another kind of core at any time. The guest's kernel
        # then calls its PMU cpu_core all the same.
        maybe_big = maybe_small = pmu.cpus
    else:
        types = {cpu: core_types.core_type(cpu) for cpu in pmu.cpus}
        maybe_big = frozenset(cpu for cpu in pmu.cpus if types[cpu] != "E")
        maybe_small = frozenset(cpu for cpu in pmu.cpus if types[cpu] != "P")
    present = []
    if maybe_big:
        present.append((core_for(identity, "cpu"), maybe_big))
    if maybe_small:
        present += [(core, maybe_small) for core in small_cores]
    shared = len(present) > 1
    return [CoreKind(pmu, core, identity, cpus, shares_pmu=shared) for core, cpus in present]


@cache
def _kinds(root: Path, version: object) -> list[CoreKind]:
    """The arguments serve only as the cache's key."""
    cpus, pmus = processors(), core_pmus()
    first = next(iter(cpus.values()))
    if not pmus:
        # The CPU still has a table, and opening its events says what is wrong.
        pmu = Pmu("cpu", TYPE_RAW, frozenset(cpus))
        return [CoreKind(pmu, core_for(first.identity, pmu.name), first.identity, pmu.cpus)]
    identities = [cpus.get(min(pmu.cpus), first).identity for pmu in pmus]
    if len(pmus) == 1:
        return _kinds_behind_one_pmu(pmus[0], identities[0])
    return [
        CoreKind(pmu, core_for(identity, pmu.name), identity, pmu.cpus, hybrid=True)
        for pmu, identity in zip(pmus, identities, strict=True)
    ]


def all_core_kinds() -> list[CoreKind]:
    return _kinds(topology.ROOT, tables_version())


def _cpus_of_every_thread(pid: int) -> set[int]:
    allowed: set[int] = set()
    for tid in thread_ids(pid):
        with suppress(ProcessLookupError):
            allowed |= os.sched_getaffinity(tid)
    return allowed


def core_kinds(pid: int = 0) -> list[CoreKind]:
    """Returns the kinds of core that the process is allowed to run on."""
    kinds = all_core_kinds()
    if len(kinds) == 1:
        return kinds
    # With a PMU for each kind, a thread on another kind shows as lost coverage. With one PMU
    # nothing would show it, so the caller's own affinity is not enough.
    if pid or kinds[0].shares_pmu:
        allowed = _cpus_of_every_thread(pid or os.getpid())
    else:
        allowed = os.sched_getaffinity(0)
    return [kind for kind in kinds if kind.cpus & allowed] or kinds


def load_events(path: str | os.PathLike[str]) -> None:
    """Add a table of your own presets and native events, on top of the shipped ones."""
    add_table(Path(path), [kind.core.name for kind in core_kinds()])
