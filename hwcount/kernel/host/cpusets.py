"""The CPUs that a process's control group lets it use. It cannot widen this set itself."""

import os
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path, PurePath

from hwcount.kernel.host import topology
from hwcount.kernel.process.procfs import proc_id


def _cpuset_files(pid: int) -> Iterator[Path]:
    """Yields the files that may list the cpuset, from the process's own group outwards."""
    mount = topology.ROOT / "sys/fs/cgroup"
    memberships = (topology.ROOT / f"proc/{proc_id(pid)}/cgroup").read_bytes()
    for line in os.fsdecode(memberships).splitlines():
        _, controllers, path = line.split(":", 2)
        group = PurePath(path.lstrip("/"))
        if ".." in group.parts:  # it is outside this cgroup namespace
            continue
        if "cpuset" in controllers.split(","):
            yield mount / "cpuset" / group / "cpuset.effective_cpus"
        elif not controllers:  # in version 2, a group without the controller has its parent's CPUs
            for ancestor in (group, *group.parents):
                yield mount / ancestor / "cpuset.cpus.effective"


def cpuset_of(pid: int) -> set[int]:
    """Returns the CPUs of the process's cpuset, or all the online ones if it cannot be found."""
    online = set(topology.online_cpus())
    with suppress(OSError, ValueError):
        for file in _cpuset_files(pid):
            if file.exists():
                listed = topology.parse_cpu_list(file.read_text())
                # The affinity guards against a file that describes some other group.
                allowed = online & {*listed, *os.sched_getaffinity(pid)}
                return allowed or online
    return online
