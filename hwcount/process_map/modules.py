"""The code that a run executed: which file, or which copy from memory, holds each address."""

from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple, TypeAlias

import numpy as np

from hwcount._util.columns import Column, groups, number_rows
from hwcount.elf import Image
from hwcount.process_map.address_spaces import Mapping, Processes, find_mappings

_GRANULE = 128  # as in csrc/native/inspector.c
ImageOpener: TypeAlias = Callable[[Mapping], Image | None]


class CodeCopy(NamedTuple):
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


class Modules:
    def __init__(
        self, processes: Processes, code_copies: list[CodeCopy], opener: ImageOpener
    ) -> None:
        self.places: list[CodeAddress] = []
        self._unreadable: set[str] = set()
        self._spaces, self._open = processes.spaces, opener
        self._numbers: dict[tuple[Mapping | None, int], int] = {}
        self._placings: dict[Mapping | None, tuple[Image | None, int]] = {}
        self._images: dict[tuple[str, tuple[int, int, int]], Image | None] = {}
        self._fragments: dict[int, dict[int, CodeCopy]] = defaultdict(dict)
        moments = np.array([(f.pid, f.time) for f in code_copies], np.int64).reshape(-1, 2)
        for space, fragment in zip(processes.spaces_at(*moments.T), code_copies, strict=True):
            for start in range(fragment.address, fragment.address + len(fragment.code), _GRANULE):
                # Prefer the copy that was centred on this granule.
                if start == fragment.address + _GRANULE or start not in self._fragments[space]:
                    self._fragments[space][start] = fragment

    def close(self) -> None:
        for image in filter(None, self._images.values()):
            image.close()

    def notes(self, live: bool) -> list[str]:
        cause = (
            "were changed or removed during the run, or cannot be read"
            if live
            else "were not found with the recorded build id (try --binaries DIR)"
        )
        listed = ", ".join(sorted(self._unreadable)[:5])
        note = f"These binaries {cause}, so their code and variables have no names: {listed}."
        return [note] * bool(listed)

    def fragment(self, place: CodeAddress) -> CodeCopy | None:
        return self._fragments[place.space].get(place.ip - place.ip % _GRANULE)

    def _is_what_ran(self, image: Image, space: int, mapping: Mapping) -> bool:
        """The file may have been rebuilt since, or be another container's file of that name."""
        bias = image.bias(mapping.start, mapping.offset)
        if bias is None:
            return False
        for start, fragment in self._fragments[space].items():
            if mapping.start <= start < mapping.end:
                ran = fragment.code[start - fragment.address :][:_GRANULE]
                stored = image.read(start - bias, _GRANULE)
                # Breakpoints and probes change a few bytes.
                if len(stored) == _GRANULE:
                    return sum(a != b for a, b in zip(ran, stored, strict=True)) < _GRANULE // 8
        return True

    def image(self, space: int, mapping: Mapping) -> Image | None:
        key = (mapping.path, mapping.file)
        if mapping.has_file and key not in self._images:
            image = self._open(mapping)
            self._images[key] = (
                image if image and self._is_what_ran(image, space, mapping) else None
            )
        return self._images.get(key)

    def _placing(self, space: int, mapping: Mapping | None) -> tuple[Image | None, int]:
        if not mapping or not mapping.has_file:
            return None, mapping.start if mapping and mapping.path == "[vdso]" else 0
        image = self.image(space, mapping)
        if not image and not mapping.shared:
            self._unreadable.add(mapping.path)
        bias = image.bias(mapping.start, mapping.offset) if image else None
        return image, mapping.start - mapping.offset if bias is None else bias

    def number(self, space: int, mapping: Mapping | None, ip: int) -> int:
        if (mapping, ip) not in self._numbers:
            if mapping not in self._placings:
                self._placings[mapping] = self._placing(space, mapping)
            self._numbers[mapping, ip] = len(self.places)
            self.places.append(CodeAddress(ip, space, mapping, *self._placings[mapping]))
        return self._numbers[mapping, ip]

    def locate(self, spaces: Column, ips: Column, times: Column) -> Column:
        """The index in `places` of each address."""
        numbers = np.empty(len(ips), np.int32)
        for space, rows in groups(spaces):
            mappings = [mapping for mapping in self._spaces[space].mappings if mapping.executable]
            found = find_mappings(mappings, ips[rows], times[rows])
            distinct, firsts = number_rows(found, ips[rows])
            pairs = zip(found[firsts].tolist(), ips[rows][firsts].tolist(), strict=True)
            places = [self.number(space, mappings[m] if m >= 0 else None, ip) for m, ip in pairs]
            numbers[rows] = np.array(places)[distinct]
        return numbers
