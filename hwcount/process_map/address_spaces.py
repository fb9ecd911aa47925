"""Which thread, which address space and which mapping, at any moment of a run."""

import mmap
from dataclasses import dataclass, field

import numpy as np

from hwcount._util.columns import Column, History, covering
from hwcount.kernel.process.procfs import proc_folder

ANONYMOUS = "//anon"


@dataclass(eq=False)
class Mapping:
    birth: int
    start: int
    end: int
    offset: int
    path: str
    file: tuple[int, int, int]  # device major and minor, inode
    protection: int
    shared: bool
    build_id: str | None = None

    @property
    def executable(self) -> bool:
        return bool(self.protection & mmap.PROT_EXEC)

    @property
    def has_file(self) -> bool:
        return self.path.startswith("/") and self.path != ANONYMOUS


def find_mappings(mappings: list[Mapping], addresses: Column, times: Column) -> Column:
    starts = np.array([m.start for m in mappings], np.uint64)
    ends = np.array([m.end for m in mappings], np.uint64)
    return covering(starts, ends, np.array([m.birth for m in mappings], np.int64), addresses, times)


@dataclass(eq=False)
class AddressSpace:
    """The memory of a process from a fork or an exec to the next exec."""

    pid: int
    birth: int
    # The kernel reports no unmapping: a younger mapping simply hides an older one.
    mappings: list[Mapping] = field(default_factory=list)
    _anonymous: dict[tuple[int, int, str], Mapping] = field(default_factory=dict)

    def add(self, mapping: Mapping) -> None:
        # Allocators map, or grow, the same anonymous range again and again. Keep it once.
        key = (mapping.start, mapping.protection, mapping.path)
        if mapping.has_file:
            self._anonymous.clear()
        elif earlier := self._anonymous.get(key):
            earlier.end = max(earlier.end, mapping.end)
            return
        else:
            self._anonymous[key] = mapping
        self.mappings.append(mapping)


def parse_mapping(line: str) -> Mapping:
    """A line of /proc/PID/maps."""
    span, mode, offset, device, inode, *path = line.split(maxsplit=5)
    start, end = (int(number, 16) for number in span.split("-"))
    major, minor = (int(number, 16) for number in device.split(":"))
    rights = zip(mode, (mmap.PROT_READ, mmap.PROT_WRITE, mmap.PROT_EXEC), strict=False)
    protection = sum(right for letter, right in rights if letter != "-")
    name, file = path[0] if path else ANONYMOUS, (major, minor, int(inode))
    return Mapping(0, start, end, int(offset, 16), name, file, protection, mode[3] == "s")


def current_mappings(pid: int) -> list[Mapping]:
    """Those of a process that was running before its events were opened."""
    text = (proc_folder(pid) / "maps").read_text("utf-8", "surrogateescape")
    return list(map(parse_mapping, filter(None, text.split("\n"))))


class Processes:
    """Told of forks, execs and mappings in the order of their times."""

    def __init__(self) -> None:
        self.spaces: list[AddressSpace] = []
        self._current: dict[int, AddressSpace] = {}
        self._thread_births: list[tuple[int, int]] = []

    def begin(self, pid: int, time: int, mappings: list[Mapping]) -> AddressSpace:
        self._current[pid] = AddressSpace(pid, time, list(mappings))
        self.spaces.append(self._current[pid])
        return self._current[pid]

    def space(self, pid: int) -> AddressSpace:
        """The record of a process's birth may have been lost."""
        return self._current.get(pid) or self.begin(pid, 0, [])

    def fork(self, parent: int, pid: int, tid: int, time: int) -> None:
        self._thread_births.append((tid, time))
        if pid != parent:
            self.begin(pid, time, self.space(parent).mappings)

    def spaces_at(self, pids: Column, times: Column) -> Column:
        for pid in np.unique(pids).tolist():
            self.space(pid)
        known = np.array([(space.pid, space.birth) for space in self.spaces], np.int64)
        known = known.reshape(-1, 2)
        history = History(known[:, 0], known[:, 1])
        found = history.latest(pids, times)
        first = history.order[np.searchsorted(history.keys, pids)]
        return np.where(found < 0, first, found).astype(np.int32)

    def threads_at(self, tids: Column, times: Column) -> Column:
        """A number that differs between threads, even those that were given the same tid."""
        births = np.array(self._thread_births, np.int64).reshape(-1, 2)
        birth = History(births[:, 0], births[:, 1]).latest(tids, times)
        numbers: Column = (birth + 1) << 32 | tids.astype(np.int64)
        return numbers
