"""Arrays and other buffers of this process, as the user knows them."""

import math
import time
import weakref
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from hwcount.errors import UsageError
from hwcount.symbols.layouts import Dimension, Layout, Member

_FOR_EVER = np.iinfo(np.int64).max


def _add_element(dtype: np.dtype[Any], layouts: list[Layout]) -> int:
    if dtype.subdtype:
        item, shape = dtype.subdtype
        strides = [item.itemsize * math.prod(shape[axis + 1 :]) for axis in range(len(shape))]
        return _add_array(item, shape, strides, dtype.itemsize, layouts)
    fields = (dtype.fields or {}).items()
    members = [Member(f"[{name!r}]", f[1], _add_element(f[0], layouts)) for name, f in fields]
    layouts.append(
        Layout("record" if members else dtype.name, dtype.itemsize, members, language="numpy")
    )
    return len(layouts) - 1


def _add_array(
    dtype: np.dtype[Any], shape: Sequence[int], strides: list[int], size: int, layouts: list[Layout]
) -> int:
    element = _add_element(dtype, layouts)
    if shape:
        name = f"{layouts[element].name}[{', '.join(map(str, shape))}]"
        dimensions = [Dimension(0, length) for length in shape]
        layouts.append(Layout(name, size, [], element, dimensions, "numpy", strides))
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
        return _add_array(self._dtype, self._shape, list(self._strides), self.size, layouts)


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
    """Where several hold the same memory, the first is the best name: not a shell's `_`, then
    the widest in memory, then the one that owns it, then one that is not broadcast."""
    # Not isinstance, which would ask proxies for their class.
    arrays: list[tuple[str, Any]] = [
        (name, value)
        for name, value in list(variables.items())
        if issubclass(type(value), np.ndarray)
    ]
    arrays.sort(key=lambda pair: (pair[1].base is not None, 0 in pair[1].strides))
    buffers = [Buffer(name, array, array) for name, array in arrays]
    return sorted(buffers, key=lambda buffer: (buffer.name.startswith("_"), -buffer.size))
