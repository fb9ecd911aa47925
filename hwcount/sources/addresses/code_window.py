"""The instructions round an address, from its binary or from a copy of the program's memory."""

from typing import NamedTuple

from hwcount.decoding.instruction import Architecture
from hwcount.decoding.paths import Function, Path, path_in_fragment
from hwcount.elf import Image
from hwcount.process_map.modules import CodeAddress, Modules

_MAX_FUNCTION = 1 << 20
_FRAGMENT_REACH = 128


class Located(NamedTuple):
    path: Path
    start: int  # of the function, or of the copy
    in_function: bool


class Listings:
    def __init__(self, architecture: Architecture, modules: Modules) -> None:
        self._architecture, self._modules = architecture, modules
        self._functions: dict[tuple[Image, int], Function] = {}

    def path(self, place: CodeAddress) -> Located | None:
        image = place.image
        span = image.function_range(place.address) if image else None
        if image and span and span[1] - span[0] <= _MAX_FUNCTION:
            start = span[0] + place.bias
            if (image, start) not in self._functions:
                code = image.read(span[0], span[1] - span[0])
                self._functions[image, start] = Function(self._architecture, code, start)
            if path := self._functions[image, start].path(place.ip):
                return Located(path, start, True)
        if fragment := self._modules.fragment(place):
            start, code = fragment.address, fragment.code
        elif image and place.ip > _FRAGMENT_REACH:
            start = place.ip - _FRAGMENT_REACH
            code = image.read(start - place.bias, 2 * _FRAGMENT_REACH)
        else:
            return None
        path = path_in_fragment(self._architecture, code, start, place.ip)
        return Located(path, start, False) if path else None
