"""The instructions round an address, from its binary or from a copy of the program's memory."""

from typing import NamedTuple

from hwcount.decoding.instruction import Architecture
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

    def around(self, place: CodeAddress) -> CodeWindow | None:
        """Returns the code round an address, or None if it is not to be had."""
        return self._in_function(place) or self._in_fragment(place)

    def _in_function(self, place: CodeAddress) -> CodeWindow | None:
        image = place.image
        bounds = image.function_range(place.address) if image else None
        if not image or not bounds or bounds.size > _MAX_FUNCTION_BYTES:
            return None
        start = bounds.start + place.bias
        if (image, start) not in self._functions:
            code = image.read(bounds.start, bounds.size)
            self._functions[image, start] = Function(self._architecture, code, start)
        function = self._functions[image, start]
        path = function.path(place.ip)
        return CodeWindow(path, start, function) if path else None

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
