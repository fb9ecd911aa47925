"""The caches that sysfs describes."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from hwcount.kernel.host import topology


@dataclass(frozen=True)
class Cache:
    level: int
    kind: str  # data, instruction or unified
    size: int | None
    ways: int | None
    line_size: int | None
    shared_by: int  # CPUs
    count: int  # of such caches


def _size(path: Path) -> int | None:
    found = re.fullmatch(r"(\d+)([KM]?)", topology.read_text(path) or "")
    return (int(found[1]) << {"": 0, "K": 10, "M": 20}[found[2]] or None) if found else None


def host_caches() -> Iterator[Cache]:
    folders = [topology.cpu_folder() / f"cpu{cpu}" for cpu in topology.online_cpus()]
    sharers: dict[tuple[int, str, int | None, int | None, int | None, int], set[str]] = {}
    for index in (index for folder in folders for index in sorted(folder.glob("cache/index*"))):
        level, kind = _size(index / "level"), topology.read_text(index / "type")
        cpus = topology.read_text(index / "shared_cpu_list") or ""
        size, ways, line = (
            _size(index / name) for name in ("size", "ways_of_associativity", "coherency_line_size")
        )
        if level and kind:
            key = (level, kind.lower(), size, ways, line, len(topology.parse_cpu_list(cpus)))
            sharers.setdefault(key, set()).add(cpus)
    return (Cache(*key, len(copies)) for key, copies in sharers.items())
