"""What a perf.data file says of the machine that made it."""

import os
import struct
from collections.abc import Iterator, Mapping
from contextlib import suppress

from hwcount.kernel.host.processors import parse_identity
from hwcount.kernel.host.topology import parse_cpu_list

BUILD_ID, _HOSTNAME, _ARCH, _CPU_COUNTS, _CPUID, _COMMAND, _NUMA, _PMUS = 2, 3, 6, 7, 9, 11, 14, 16
MAX_CPUS = 1 << 16
_BUILD_ID_ENTRY = struct.Struct("=4xHH4x20sB3x")
_HAS_ID_SIZE = 1 << 15


class _Cursor:
    def __init__(self, data: memoryview) -> None:
        self._data, self._at = data, 0

    def number(self, kind: str = "I") -> int:
        (value,) = struct.unpack_from(f"={kind}", self._data, self._at)
        self._at += struct.calcsize(kind)
        return int(value)

    def text(self) -> str:
        size = self.number()
        self._at += size
        return os.fsdecode(bytes(self._data[self._at - size : self._at]).partition(b"\0")[0])


def build_ids_in(entries: memoryview) -> Iterator[tuple[str, str]]:
    """Each path with its id."""
    while len(entries) > _BUILD_ID_ENTRY.size:
        misc, size, build_id, id_size = _BUILD_ID_ENTRY.unpack_from(entries)
        path = os.fsdecode(bytes(entries[_BUILD_ID_ENTRY.size : size]).partition(b"\0")[0])
        yield path, build_id[: id_size if misc & _HAS_ID_SIZE else None].hex()
        entries = entries[max(size, _BUILD_ID_ENTRY.size) :]


class Features:
    """A section that is absent or damaged says nothing."""

    def __init__(self, sections: Mapping[int, memoryview]) -> None:
        self._sections = sections
        self.hostname, self.machine = self._text(_HOSTNAME), self._text(_ARCH)
        self.build_ids = dict(build_ids_in(sections.get(BUILD_ID, memoryview(b""))))
        self.command: list[str] = []
        self.pmus: dict[int, str] = {}
        self.nodes: list[int | None] = []
        self.cpus = 0
        for read in (self._read_command, self._read_pmus, self._read_nodes, self._read_cpus):
            with suppress(KeyError, struct.error, ValueError):
                read()

    def _text(self, feature: int) -> str:
        with suppress(KeyError, struct.error):
            return _Cursor(self._sections[feature]).text()
        return ""

    def _entries(self, feature: int) -> Iterator[_Cursor]:
        cursor = _Cursor(self._sections[feature])
        return (cursor for _ in range(cursor.number()))

    def _read_command(self) -> None:
        words = [cursor.text() for cursor in self._entries(_COMMAND)]
        self.command = words[words.index("--") + 1 :] if "--" in words else words

    def _read_pmus(self) -> None:
        self.pmus = {cursor.number(): cursor.text() for cursor in self._entries(_PMUS)}

    def _read_nodes(self) -> None:
        nodes: dict[int, int] = {}
        room = MAX_CPUS  # for all nodes together, or a small file could list them for hours
        for cursor in self._entries(_NUMA):
            node, _total, _free = cursor.number(), cursor.number("Q"), cursor.number("Q")
            cpus = parse_cpu_list(cursor.text(), MAX_CPUS)
            if (room := room - len(cpus)) < 0:
                return
            nodes |= dict.fromkeys(cpus, node)
        self.nodes = [nodes.get(cpu) for cpu in range(max(nodes) + 1)]

    def _read_cpus(self) -> None:
        self.cpus = _Cursor(self._sections[_CPU_COUNTS]).number()

    @property
    def identity(self) -> str:
        """Of the CPU, as the event tables match it."""
        text = self._text(_CPUID)
        with suppress(ValueError):
            midr = int(text, 16)
            return parse_identity(
                {"CPU implementer": str(midr >> 24), "CPU part": str(midr >> 4 & 0xFFF)}
            )
        keys = ("vendor_id", "cpu family", "model", "stepping")
        return parse_identity(dict(zip(keys, text.split(","), strict=False)))
