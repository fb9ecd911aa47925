"""Which thread, which address space and which mapping, at any moment of a run."""

import mmap
import os
from dataclasses import dataclass, field

import numpy as np

from hwcount._util.columns import Column, History, covering, distinct_values
from hwcount.kernel.process.procfs import live_folder

ANONYMOUS = "//anon"
_PROTECTIONS = (mmap.PROT_READ, mmap.PROT_WRITE, mmap.PROT_EXEC)  # in the order of "rwx"


@dataclass(eq=False)
class Mapping:
    birth: int  # when it was made; 0 if that was before the run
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
    """Returns the index of the mapping that held each address at each time, or -1."""
    starts = np.array([mapping.start for mapping in mappings], np.uint64)
    ends = np.array([mapping.end for mapping in mappings], np.uint64)
    births = np.array([mapping.birth for mapping in mappings], np.int64)
    return covering(starts, ends, births, addresses, times)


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


def decode_padded(field: bytes) -> str:
    """Returns the text in a field that is padded with null bytes."""
    return os.fsdecode(field.partition(b"\0")[0])


def parse_mapping(line: str) -> Mapping:
    """Returns the mapping in a line of /proc/PID/maps, or raises ValueError."""
    span, mode, offset, device, inode, *path = line.split(maxsplit=5)
    start, end = (int(number, 16) for number in span.split("-"))
    major, minor = (int(number, 16) for number in device.split(":"))
    letters = zip(mode, _PROTECTIONS, strict=False)
    return Mapping(
        birth=0,
        start=start,
        end=end,
        offset=int(offset, 16),
        path=path[0] if path else ANONYMOUS,
        file=(major, minor, int(inode)),
        protection=sum(bit for letter, bit in letters if letter != "-"),
        shared=mode[3] == "s",
    )


def parse_padded_mapping(field: bytes) -> Mapping:
    return parse_mapping(decode_padded(field))


def current_mappings(pid: int) -> list[Mapping]:
    """Returns the mappings that a running process has now."""
    text = (live_folder(pid) / "maps").read_text("utf-8", "surrogateescape")
    return [parse_mapping(line) for line in text.split("\n") if line]


class Processes:
    """The address spaces of a run. Tell it of forks, execs and mappings in the order of time."""

    def __init__(self) -> None:
        self.spaces: list[AddressSpace] = []
        self._current: dict[int, AddressSpace] = {}  # by pid
        self._thread_births: list[tuple[int, int]] = []  # tid and time

    def begin(self, pid: int, time: int, mappings: list[Mapping]) -> AddressSpace:
        """Gives the process a new space, as an exec does, and returns it."""
        space = AddressSpace(pid, time, list(mappings))
        self._current[pid] = space
        self.spaces.append(space)
        return space

    def space(self, pid: int) -> AddressSpace:
        """Returns the process's latest space. It makes one if the record of its birth was lost."""
        return self._current.get(pid) or self.begin(pid, 0, [])

    def fork(self, parent: int, pid: int, tid: int, time: int) -> None:
        self._thread_births.append((tid, time))
        if pid != parent:
            self.begin(pid, time, self.space(parent).mappings)

    def spaces_at(self, pids: Column, times: Column) -> Column:
        """Returns the index of each process's space at each time, or of its first before that."""
        for pid in distinct_values(pids).tolist():
            self.space(pid)  # so that each has one
        space_pids = np.array([space.pid for space in self.spaces], np.int64)
        births = np.array([space.birth for space in self.spaces], np.int64)
        history = History(space_pids, births)
        latest = history.latest(pids, times)
        first = history.order[np.searchsorted(history.keys, pids)]
        return np.where(latest < 0, first, latest).astype(np.int32)

    def threads_at(self, tids: Column, times: Column) -> Column:
        """Returns a number that differs between threads, even those that had the same tid."""
        born_tids, birth_times = np.array(self._thread_births, np.int64).reshape(-1, 2).T
        birth = History(born_tids, birth_times).latest(tids, times)
        identities: Column = (birth + 1) << 32 | tids.astype(np.int64)
        return identities
