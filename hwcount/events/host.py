"""This machine's kinds of core, each with its PMU and its presets."""

import os
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from hwcount.events.cores import add_table, core_for, tables_version
from hwcount.events.presets import Core
from hwcount.kernel import topology
from hwcount.kernel.event import TYPE_RAW
from hwcount.kernel.pmus import Pmu, core_pmus
from hwcount.kernel.processors import processors


@dataclass(frozen=True)
class CoreKind:
    pmu: Pmu
    core: Core
    cpu: str  # its identity
    hybrid: bool


@cache
def _kinds(root: Path, version: object) -> list[CoreKind]:
    cpus = processors()
    # Without a PMU the CPU still has a table, and opening its events says what is wrong.
    pmus = core_pmus() or [Pmu("cpu", TYPE_RAW, frozenset(cpus))]
    identities = [cpus.get(min(pmu.cpus), next(iter(cpus.values()))).identity for pmu in pmus]
    return [
        CoreKind(pmu, core_for(identity, pmu.name), identity, len(pmus) > 1)
        for pmu, identity in zip(pmus, identities, strict=True)
    ]


def core_kinds(pid: int = 0) -> list[CoreKind]:
    """Those that the process is allowed to run on."""
    kinds = _kinds(topology.ROOT, tables_version())
    if len(kinds) == 1:
        return kinds
    allowed = os.sched_getaffinity(pid)
    return [kind for kind in kinds if kind.pmu.cpus & allowed] or kinds


def load_events(path: str | os.PathLike[str]) -> None:
    """Add a table of your own presets and native events, on top of the shipped ones."""
    add_table(Path(path), [kind.core.name for kind in core_kinds()])
