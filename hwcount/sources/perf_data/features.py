"""What a perf.data file says of the machine that made it."""

import struct
from collections.abc import Iterator, Mapping
from contextlib import suppress

from hwcount.kernel.host.processors import parse_identity
from hwcount.kernel.host.topology import parse_cpu_list
from hwcount.process_map.address_spaces import decode_padded

# The numbers of the feature sections.
_BUILD_ID = 2
_HOSTNAME = 3
_ARCH = 6
_CPU_COUNTS = 7
_CPUID = 9
_COMMAND = 11
_NUMA = 14
_PMUS = 16

_MAX_CPUS = 1 << 16
_BUILD_ID_ENTRY = struct.Struct("=4xHH4x20sB3x")  # misc, size, id, id's size; the path follows
_MISC_HAS_ID_SIZE = 1 << 15


class _SectionReader:
    def __init__(self, data: memoryview) -> None:
        self._data = data
        self._position = 0

    def number(self, struct_code: str = "I") -> int:
        (value,) = struct.unpack_from(f"={struct_code}", self._data, self._position)
        self._position += struct.calcsize(struct_code)
        return int(value)

    def text(self) -> str:
        size = self.number()
        start = self._position
        self._position += size
        return decode_padded(bytes(self._data[start : self._position]))


def build_ids_in(entries: memoryview) -> Iterator[tuple[str, str]]:
    """Yields each path with its build id."""
    while len(entries) > _BUILD_ID_ENTRY.size:
        misc, size, build_id, id_size = _BUILD_ID_ENTRY.unpack_from(entries)
        if misc & _MISC_HAS_ID_SIZE:
            build_id = build_id[:id_size]
        yield decode_padded(bytes(entries[_BUILD_ID_ENTRY.size : size])), build_id.hex()
        entries = entries[max(size, _BUILD_ID_ENTRY.size) :]


class Features:
    """The file's feature sections. One that is absent or damaged leaves its attribute empty."""

    def __init__(self, sections: Mapping[int, memoryview]) -> None:
        self._sections = sections
        self.hostname = self._text(_HOSTNAME)
        self.machine = self._text(_ARCH)
        self.build_ids = dict(build_ids_in(sections.get(_BUILD_ID, memoryview(b""))))
        self.command: list[str] = []
        self.pmus: dict[int, str] = {}  # their names, by event type
        self.nodes: list[int | None] = []  # by CPU
        self.cpus = 0
        for read in (self._read_command, self._read_pmus, self._read_nodes, self._read_cpus):
            with suppress(KeyError, struct.error, ValueError):
                read()

    def _reader(self, feature: int) -> _SectionReader:
        return _SectionReader(self._sections[feature])

    def _text(self, feature: int) -> str:
        with suppress(KeyError, struct.error):
            return self._reader(feature).text()
        return ""

    def _read_command(self) -> None:
        reader = self._reader(_COMMAND)
        words = [reader.text() for _ in range(reader.number())]
        if "--" in words:  # perf's own words come before it
            words = words[words.index("--") + 1 :]
        self.command = words

    def _read_pmus(self) -> None:
        reader = self._reader(_PMUS)
        self.pmus = {reader.number(): reader.text() for _ in range(reader.number())}

    def _read_nodes(self) -> None:
        reader = self._reader(_NUMA)
        nodes: dict[int, int] = {}
        room = _MAX_CPUS  # for all nodes together, or a small file could list them for hours
        for _ in range(reader.number()):
            node = reader.number()
            _total_memory, _free_memory = reader.number("Q"), reader.number("Q")
            cpus = parse_cpu_list(reader.text(), _MAX_CPUS)
            room -= len(cpus)
            if room < 0:
                return
            nodes |= dict.fromkeys(cpus, node)
        self.nodes = [nodes.get(cpu) for cpu in range(max(nodes) + 1)]

    def _read_cpus(self) -> None:
        self.cpus = self._reader(_CPU_COUNTS).number()

    @property
    def identity(self) -> str:
        """The CPU's identity, in the form that the event tables match."""
        text = self._text(_CPUID)
        with suppress(ValueError):  # Arm gives one number, and x86 a list
            midr = int(text, 16)
            implementer, part = midr >> 24, midr >> 4 & 0xFFF
            return parse_identity({"CPU implementer": str(implementer), "CPU part": str(part)})
        keys = ("vendor_id", "cpu family", "model", "stepping")
        return parse_identity(dict(zip(keys, text.split(","), strict=False)))
