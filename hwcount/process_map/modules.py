"""The code that a run executed: which file, or which copy from memory, holds each address."""

from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple, TypeAlias

import numpy as np

from hwcount._util.columns import Column, groups, number_rows
from hwcount.elf import Image
from hwcount.kernel.perf.inspector import CODE_GRANULE_BYTES
from hwcount.process_map.address_spaces import Mapping, Processes, find_mappings

_MAX_NAMED_FILES = 5
ImageOpener: TypeAlias = Callable[[Mapping], Image | None]


class CodeCopy(NamedTuple):
    """Code that was copied from the program's memory while it ran."""

    pid: int
    time: int
    address: int
    code: bytes


@dataclass(frozen=True)
class CodeAddress:
    """An address in one process's code."""

    ip: int
    space: int
    mapping: Mapping | None
    image: Image | None
    bias: int  # ip less the address in the image, or less the offset in the mapped file

    @property
    def address(self) -> int:
        return self.ip - self.bias


class _Placement(NamedTuple):
    image: Image | None
    bias: int


class Modules:
    """It gives each distinct address of code a number, which is its index in `places`."""

    def __init__(
        self, processes: Processes, code_copies: list[CodeCopy], open_image: ImageOpener
    ) -> None:
        self.places: list[CodeAddress] = []
        self._spaces = processes.spaces
        self._open_image = open_image
        self._unreadable_paths: set[str] = set()
        self._numbers: dict[tuple[Mapping | None, int], int] = {}  # by mapping and ip
        self._placements: dict[Mapping | None, _Placement] = {}
        self._images: dict[tuple[str, tuple[int, int, int]], Image | None] = {}  # by path and file
        self._copies: dict[int, dict[int, CodeCopy]] = defaultdict(dict)  # by space and granule
        pids = np.array([copy.pid for copy in code_copies], np.int64)
        times = np.array([copy.time for copy in code_copies], np.int64)
        for space, copy in zip(processes.spaces_at(pids, times), code_copies, strict=True):
            self._add_copy(space, copy)

    def _add_copy(self, space: int, copy: CodeCopy) -> None:
        copies = self._copies[space]
        for granule in range(copy.address, copy.address + len(copy.code), CODE_GRANULE_BYTES):
            is_centre = granule == copy.address + CODE_GRANULE_BYTES
            if is_centre or granule not in copies:
                copies[granule] = copy

    def close(self) -> None:
        for image in self._images.values():
            if image:
                image.close()

    def notes(self, live: bool) -> list[str]:
        """Returns a note on the files that could not be read, if there were any."""
        if not self._unreadable_paths:
            return []
        if live:
            cause = "were changed or removed during the run, or cannot be read"
        else:
            cause = "were not found with the recorded build id (try --binaries DIR)"
        listed = ", ".join(sorted(self._unreadable_paths)[:_MAX_NAMED_FILES])
        return [f"These binaries {cause}, so their code and variables have no names: {listed}."]

    def code_copy(self, place: CodeAddress) -> CodeCopy | None:
        """Returns the copy of the code around this address, if one was made."""
        return self._copies[place.space].get(place.ip - place.ip % CODE_GRANULE_BYTES)

    def _is_what_ran(self, image: Image, space: int, mapping: Mapping) -> bool:
        """Returns whether the file agrees with a copy of the code that ran.

        It may have been rebuilt since, or be another container's file of that name.
        """
        bias = image.bias(mapping.start, mapping.offset)
        if bias is None:
            return False
        for granule, copy in self._copies[space].items():
            if not mapping.start <= granule < mapping.end:
                continue
            in_memory = copy.code[granule - copy.address :][:CODE_GRANULE_BYTES]
            in_file = image.read(granule - bias, CODE_GRANULE_BYTES)
            if len(in_file) == CODE_GRANULE_BYTES:
                differing = sum(a != b for a, b in zip(in_memory, in_file, strict=True))
                return differing < CODE_GRANULE_BYTES // 8  # breakpoints and probes change a few
        return True

    def image(self, space: int, mapping: Mapping) -> Image | None:
        """Returns the file that the mapping was made from, if that very file can be read."""
        key = (mapping.path, mapping.file)
        if mapping.has_file and key not in self._images:
            image = self._open_image(mapping)
            if image and not self._is_what_ran(image, space, mapping):
                image = None
            self._images[key] = image
        return self._images.get(key)

    def _placement_of(self, space: int, mapping: Mapping | None) -> _Placement:
        if mapping and mapping.path == "[vdso]":
            return _Placement(None, mapping.start)
        if not mapping or not mapping.has_file:
            return _Placement(None, 0)
        image = self.image(space, mapping)
        if not image and not mapping.shared:
            self._unreadable_paths.add(mapping.path)
        bias = image.bias(mapping.start, mapping.offset) if image else None
        if bias is None:
            bias = mapping.start - mapping.offset
        return _Placement(image, bias)

    def number(self, space: int, mapping: Mapping | None, ip: int) -> int:
        """Returns the index in `places` of one address, which it adds if need be."""
        if (mapping, ip) not in self._numbers:
            if mapping not in self._placements:
                self._placements[mapping] = self._placement_of(space, mapping)
            image, bias = self._placements[mapping]
            self._numbers[mapping, ip] = len(self.places)
            self.places.append(CodeAddress(ip, space, mapping, image, bias))
        return self._numbers[mapping, ip]

    def _locate_in_space(self, space: int, ips: Column, times: Column) -> Column:
        mappings = [mapping for mapping in self._spaces[space].mappings if mapping.executable]
        indices = find_mappings(mappings, ips, times)
        distinct, firsts = number_rows(indices, ips)
        numbers = []
        for index, ip in zip(indices[firsts].tolist(), ips[firsts].tolist(), strict=True):
            mapping = mappings[index] if index >= 0 else None
            numbers.append(self.number(space, mapping, ip))
        located: Column = np.array(numbers)[distinct]
        return located

    def locate(self, spaces: Column, ips: Column, times: Column) -> Column:
        """Returns the index in `places` of each address."""
        numbers = np.empty(len(ips), np.int32)
        for space, rows in groups(spaces):
            numbers[rows] = self._locate_in_space(space, ips[rows], times[rows])
        return numbers
