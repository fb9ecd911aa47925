"""The caches that sysfs describes."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path

from hwcount.kernel.host import topology

_UNITS = {"": 1, "K": 1 << 10, "M": 1 << 20}


@dataclass(frozen=True)
class Cache:
    level: int
    kind: str  # data, instruction or unified
    size: int | None
    ways: int | None
    line_size: int | None
    shared_by: int  # CPUs
    count: int  # of such caches


def _read_number(path: Path) -> int | None:
    """Returns the value of text such as 32K, or None if it is absent or 0."""
    found = re.fullmatch(r"(\d+)([KM]?)", topology.read_text(path) or "")
    if not found:
        return None
    return int(found[1]) * _UNITS[found[2]] or None


def _cache_folders() -> Iterator[Path]:
    for cpu in topology.online_cpus():
        yield from sorted(topology.cpu_folder().glob(f"cpu{cpu}/cache/index*"))


def host_caches() -> Iterator[Cache]:
    """Yields each distinct kind of cache once, with how many of them the machine has."""
    cpu_lists: dict[Cache, set[str]] = {}  # each copy of a cache has its own list of CPUs
    for folder in _cache_folders():
        level = _read_number(folder / "level")
        kind = topology.read_text(folder / "type")
        if not level or not kind:
            continue
        cpus = topology.read_text(folder / "shared_cpu_list") or ""
        cache = Cache(
            level=level,
            kind=kind.lower(),
            size=_read_number(folder / "size"),
            ways=_read_number(folder / "ways_of_associativity"),
            line_size=_read_number(folder / "coherency_line_size"),
            shared_by=len(topology.parse_cpu_list(cpus)),
            count=1,
        )
        cpu_lists.setdefault(cache, set()).add(cpus)
    return (replace(cache, count=len(copies)) for cache, copies in cpu_lists.items())
