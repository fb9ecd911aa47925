"""The instructions round an address, from its binary or from a copy of the program's memory."""

from typing import NamedTuple

from hwcount.decoding.instruction import Architecture
from hwcount.decoding.joins import ConditionalPath, path_through_access
from hwcount.decoding.paths import CodePath, Function, path_in_fragment
from hwcount.elf import Image
from hwcount.process_map.modules import CodeAddress, Modules

_MAX_FUNCTION_BYTES = 1 << 20
# Where the bounds of the function are unknown, this much is read on either side of the address.
_FRAGMENT_RADIUS_BYTES = 128


class CodeWindow(NamedTuple):
    path: CodePath
    start: int  # of the function, or of the fragment
    function: Function | None  # if its bounds are known


class CodeWindows:
    def __init__(self, architecture: Architecture, modules: Modules) -> None:
        self._architecture = architecture
        self._modules = modules
        self._functions: dict[tuple[Image, int], Function] = {}
        self._entries: dict[Function, set[int]] = {}

    def around(self, place: CodeAddress) -> CodeWindow | None:
        """Returns the code round an address, or None if it is not to be had."""
        return self._in_function(place) or self._in_fragment(place)

    def way_through_access(self, place: CodeAddress, window: CodeWindow) -> ConditionalPath | None:
        """Returns the path to a join through the access before it, if registers can show it."""
        function, image = window.function, place.image
        if not function or not image or not window.path.before_join:
            return None
        if function not in self._entries:
            # A compiler moves unlikely code out to a cold part, which jumps back in.
            targets = function.outward_targets()
            parts = {self._function_at(image, ip - place.bias, place.bias) for ip in targets}
            self._entries[function] = {
                ip for part in parts if part for ip in part.outward_targets()
            }
        return path_through_access(self._architecture, function, place.ip, self._entries[function])

    def _function_at(self, image: Image, address: int, bias: int) -> Function | None:
        """Returns the function that holds an address of the file, as it lies in memory."""
        bounds = image.function_range(address)
        if not bounds or bounds.size > _MAX_FUNCTION_BYTES:
            return None
        start = bounds.start + bias
        if (image, start) not in self._functions:
            code = image.read(bounds.start, bounds.size)
            self._functions[image, start] = Function(self._architecture, code, start)
        return self._functions[image, start]

    def _in_function(self, place: CodeAddress) -> CodeWindow | None:
        function = place.image and self._function_at(place.image, place.address, place.bias)
        if not function:
            return None
        path = function.path(place.ip)
        return CodeWindow(path, function.start, function) if path else None

    def _in_fragment(self, place: CodeAddress) -> CodeWindow | None:
        if copy := self._modules.code_copy(place):
            start, code = copy.address, copy.code
        elif place.image and place.ip > _FRAGMENT_RADIUS_BYTES:
            start = place.ip - _FRAGMENT_RADIUS_BYTES
            code = place.image.read(start - place.bias, 2 * _FRAGMENT_RADIUS_BYTES)
        else:
            return None
        path = path_in_fragment(self._architecture, code, start, place.ip)
        return CodeWindow(path, start, function=None) if path else None
