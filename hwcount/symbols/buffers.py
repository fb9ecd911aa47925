"""Arrays and other buffers of this process, as the user knows them."""

import time
import weakref
from collections.abc import Mapping
from typing import Any

import numpy as np

from hwcount.errors import UsageError
from hwcount.symbols.layouts import Dimension, Layout, Member

_FOR_EVER = np.iinfo(np.int64).max


def _add_element(dtype: np.dtype[Any], layouts: list[Layout]) -> int:
    fields = (dtype.fields or {}).items()
    members = [Member(f"[{name!r}]", f[1], _add_element(f[0], layouts)) for name, f in fields]
    layouts.append(
        Layout("record" if members else dtype.name, dtype.itemsize, members, language="numpy")
    )
    return len(layouts) - 1


class Buffer:
    """It does not keep its array alive, and names the memory only until that has gone."""

    def __init__(self, name: str, array: np.ndarray[Any, Any], owner: object) -> None:
        self.name, self.until = name, _FOR_EVER
        self._dtype, self._shape, self._strides = array.dtype, array.shape, array.strides
        reaches = [(length - 1) * s for length, s in zip(array.shape, array.strides, strict=True)]
        self.address: int = array.__array_interface__["data"][0] + sum(min(r, 0) for r in reaches)
        self.size = sum(map(abs, reaches)) + array.itemsize if array.size else 0
        self._owner = weakref.ref(owner, self._note_end) if isinstance(owner, np.ndarray) else owner

    def _note_end(self, _: object) -> None:
        self.until = time.monotonic_ns()

    def add_layout(self, layouts: list[Layout]) -> int:
        element = _add_element(self._dtype, layouts)
        if self._shape:
            name = f"{layouts[element].name}[{', '.join(map(str, self._shape))}]"
            dimensions = [Dimension(0, length) for length in self._shape]
            layouts.append(
                Layout(name, self.size, [], element, dimensions, "numpy", list(self._strides))
            )
        return len(layouts) - 1


def named_buffer(label: str, buffer: Any) -> Buffer:
    if not isinstance(label, str) or not label:
        raise UsageError(f"a buffer's name is a string, not {label!r}")
    try:
        array = buffer if isinstance(buffer, np.ndarray) else np.asarray(memoryview(buffer))
    except (TypeError, ValueError, RuntimeError) as error:
        raise UsageError(
            f"{label} cannot be named: {type(buffer).__name__} is not an array or a plain buffer"
        ) from error
    return Buffer(label, array, buffer)


def arrays_among(variables: Mapping[str, object]) -> list[Buffer]:
    """Where several hold the same memory, the first is the best name: the largest, then the one
    that owns it, then one that is not a shell's `_`."""
    # Not isinstance, which would ask proxies for their class.
    arrays: list[tuple[str, Any]] = [
        (name, value)
        for name, value in list(variables.items())
        if issubclass(type(value), np.ndarray)
    ]
    arrays.sort(
        key=lambda pair: (pair[0].startswith("_"), -pair[1].nbytes, pair[1].base is not None)
    )
    return [Buffer(name, array, array) for name, array in arrays]
