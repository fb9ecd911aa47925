"""The CPUs on which the checks run."""

import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from hwcount.events.host import core_kinds
from hwcount.kernel.host import topology


def one_cpu_of_each_kind() -> list[int]:
    allowed = os.sched_getaffinity(0)
    return sorted({min(kind.cpus & allowed or allowed) for kind in core_kinds()})


def _cpus_listed_in(cpu: int, *files: str) -> set[int]:
    cpus: set[int] = set()
    for file in files:
        with suppress(OSError):
            text = (topology.cpu_folder() / f"cpu{cpu}" / file).read_text()
            cpus.update(topology.parse_cpu_list(text))
    return cpus


def partner_of(cpu: int) -> int | None:
    """Returns a CPU of the same socket that shares neither a core nor an L2 cache with this one."""
    near = {cpu} | _cpus_listed_in(
        cpu, "topology/thread_siblings_list", "cache/index2/shared_cpu_list"
    )
    socket = _cpus_listed_in(cpu, "topology/core_siblings_list")
    others = os.sched_getaffinity(0) - near
    if socket:
        others &= socket
    return min(others, default=None)


def pair_of_cpus() -> tuple[int, int] | None:
    """Returns two CPUs on different cores, between which a line must travel."""
    allowed = os.sched_getaffinity(0)
    first = min(allowed)
    second = partner_of(first)
    if second is None:
        others = allowed - {first} - _cpus_listed_in(first, "topology/thread_siblings_list")
        second = min(others, default=None)
    return None if second is None else (first, second)


@contextmanager
def bound_to(cpu: int) -> Iterator[None]:
    allowed = os.sched_getaffinity(0)
    os.sched_setaffinity(0, {cpu})
    try:
        yield
    finally:
        os.sched_setaffinity(0, allowed)
