"""Which CPUs a team of threads is bound to, and what can be shown on them."""

import os
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import NamedTuple

from hwcount.kernel.host import topology
from hwcount.suite.catalogue import Need

# Each of these would override the binding or the thread count.
_OVERRIDING_VARIABLES = ("GOMP_CPU_AFFINITY", "KMP_AFFINITY", "KMP_HW_SUBSET", "OMP_THREAD_LIMIT")


class Cpu(NamedTuple):
    number: int
    core: int
    node: int | None


@dataclass(frozen=True)
class Team:
    """The threads of an OpenMP run, and the CPUs to which they are bound."""

    threads: int
    cpus: Sequence[Cpu]
    oversubscribed: bool

    @property
    def numbers(self) -> list[int]:
        return [cpu.number for cpu in self.cpus]

    @property
    def cores(self) -> int:
        return len({cpu.core for cpu in self.cpus})

    def environment(self) -> dict[str, str]:
        kept = {
            name: value for name, value in os.environ.items() if name not in _OVERRIDING_VARIABLES
        }
        if self.oversubscribed:  # a spinning thread would hold up the one that it waits for
            kept["OMP_WAIT_POLICY"] = "passive"
        return kept | {
            "OMP_NUM_THREADS": str(self.threads),
            "OMP_DYNAMIC": "false",
            "OMP_PROC_BIND": "close",
            "OMP_PLACES": ",".join(f"{{{number}}}" for number in self.numbers),
        }

    def obstacle(self, need: Need) -> str | None:
        """Returns why a kernel with this need cannot show its bottleneck on this team."""
        if self.oversubscribed:
            return "there are more threads than CPUs"
        if need == "nodes" and len({cpu.node for cpu in self.cpus}) < 2:
            return "it needs threads on two NUMA nodes, and these are on one"
        if need != "nothing" and self.threads < 2:
            return "it needs two threads, on two CPUs"
        if need == "cores" and self.cores < 2:
            return "it needs two cores, and these CPUs share one"
        return None


def _core_of(cpu: int) -> int:
    with suppress(OSError, ValueError):
        siblings = topology.cpu_folder() / f"cpu{cpu}/topology/thread_siblings_list"
        return min(topology.parse_cpu_list(siblings.read_text()))
    return cpu


def in_binding_order(cpus: Sequence[Cpu]) -> list[Cpu]:
    """Sorts CPUs so that nodes take turns, and every core has one thread before any has two."""
    seen_on_core: Counter[int] = Counter()
    seen_on_node: Counter[tuple[int, int | None]] = Counter()
    ranks = {}
    for cpu in cpus:
        seen_on_core[cpu.core] += 1
        sibling = seen_on_core[cpu.core]
        seen_on_node[sibling, cpu.node] += 1
        ranks[cpu] = (sibling, seen_on_node[sibling, cpu.node])
    return sorted(cpus, key=lambda cpu: ranks[cpu])


def _allowed_cpus() -> list[Cpu]:
    nodes = dict(enumerate(topology.cpu_nodes()))
    numbers = sorted(os.sched_getaffinity(0))
    return in_binding_order(
        [Cpu(number, _core_of(number), nodes.get(number)) for number in numbers]
    )


def usable_cpus() -> int:
    """Returns the number of allowed CPUs, or a container's quota if that is less."""
    allowed = len(os.sched_getaffinity(0))
    with suppress(OSError, ValueError):
        quota, period = map(int, (topology.ROOT / "sys/fs/cgroup/cpu.max").read_text().split())
        return max(1, min(allowed, quota // period))
    return allowed


def usual_thread_counts() -> list[int]:
    usable = usable_cpus()
    powers_of_two = [1 << power for power in range(usable.bit_length())]
    return sorted({usable, *powers_of_two})


def teams_of(counts: Sequence[int]) -> list[Team]:
    cpus, usable = _allowed_cpus(), usable_cpus()
    return [Team(count, cpus[:count], count > usable) for count in sorted(set(counts))]


def oversubscription_notes(teams: Sequence[Team]) -> list[str]:
    crowded = ", ".join(str(team.threads) for team in teams if team.oversubscribed)
    if not crowded:
        return []
    return [
        f"Oversubscribed: the runs with {crowded} threads take turns on the CPUs, because hwcount "
        f"can use only {usable_cpus()}."
    ]
