"""Names for code that a program generated as it ran."""

from bisect import bisect_left
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from typing import NamedTuple

import numpy as np

from hwcount.data.code import Frame
from hwcount.process_map.capture import Capture
from hwcount.process_map.modules import CodeAddress


class JitFunction(NamedTuple):
    start: int
    end: int
    # It gives the frames at an offset. Few functions are ever asked, so it may do the parsing.
    frames: Callable[[int], list[Frame]]
    module: str | None = None
    compiled: int = 0  # on the kernel's clock, if that is known


class JitInstruction(NamedTuple):
    place: CodeAddress
    function_start: int
    module: str | None
    frames: list[Frame]


class GeneratedCode:
    """The addresses of a capture that are in no binary, and the names that they have so far."""

    def __init__(self, capture: Capture) -> None:
        self._places = places = capture.modules.places
        self._numbers: dict[int, list[int]] = defaultdict(list)  # by space, in order of address
        self._named: dict[int, JitInstruction] = {}
        for number, place in enumerate(places):
            if not place.image and not (place.mapping and place.mapping.path == "[vdso]"):
                self._numbers[place.space].append(number)
        for numbers in self._numbers.values():
            numbers.sort(key=lambda number: places[number].ip)
        samples = capture.samples
        self._counts = np.bincount(samples.code, minlength=len(places))
        self._last_seen = np.where(self._counts, 0, np.iinfo(np.int64).max)
        np.maximum.at(self._last_seen, samples.code, samples.time)

    @property
    def instructions(self) -> Sequence[JitInstruction]:
        return list(self._named.values())

    def has_unnamed(self, space: int) -> bool:
        return any(number not in self._named for number in self._numbers[space])

    def unnamed_samples(self, space: int) -> int:
        """Returns those in memory with no file. A binary that cannot be read has its own note."""
        unnamed = (number for number in self._numbers[space] if number not in self._named)
        mappings = ((number, self._places[number].mapping) for number in unnamed)
        return int(self._counts[[n for n, one in mappings if one and not one.has_file]].sum())

    def name(self, space: int, functions: Iterable[JitFunction]) -> None:
        """Names what has no name yet. A later function replaces an earlier one at its address,
        unless it is known to have come after the last sample there."""
        numbers = [number for number in self._numbers[space] if number not in self._named]
        ips = [self._places[number].ip for number in numbers]
        chosen: dict[int, JitFunction] = {}
        for function in functions:
            first, end = bisect_left(ips, function.start), bisect_left(ips, function.end)
            for number in numbers[first:end]:
                if number not in chosen or function.compiled <= self._last_seen[number]:
                    chosen[number] = function
        for number, function in chosen.items():
            place = self._places[number]
            if frames := function.frames(place.ip - function.start):
                self._named[number] = JitInstruction(place, function.start, function.module, frames)
