"""Arrays and other buffers of this process, as the user knows them."""

import inspect
import math
import sys
import time
import weakref
from collections.abc import Mapping, Sequence
from types import FrameType
from typing import Any

import numpy as np

from hwcount.data.types import Dimension, Layout, Member
from hwcount.errors import UsageError

_FOR_EVER = np.iinfo(np.int64).max
_OWN_REFERENCES = 3  # the frame's, a local variable and getrefcount's argument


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
    """It does not keep an array alive, and names the memory only until that has gone. Any other
    owner is kept until `release`."""

    def __init__(self, name: str, array: np.ndarray[Any, Any], owner: object) -> None:
        self.name = name
        self._dtype, self._shape, self._strides = array.dtype, array.shape, array.strides
        reaches = [(length - 1) * s for length, s in zip(array.shape, array.strides, strict=True)]
        self.address: int = array.__array_interface__["data"][0] + sum(min(r, 0) for r in reaches)
        self.size = sum(map(abs, reaches)) + array.itemsize if array.size else 0
        self._kept = None if isinstance(owner, np.ndarray) else owner
        self._released = _FOR_EVER
        self._ends: list[int] = []
        self._owner: weakref.ref[object] | None = None
        if type(owner).__weakrefoffset__:
            # The callback may run at exit, when globals are gone. Nor may it refer to this buffer:
            # that cycle would leave it on the array after the buffer is dropped.
            ends, clock = self._ends, time.monotonic_ns
            self._owner = weakref.ref(owner, lambda _: ends.append(clock()))

    @property
    def until(self) -> int:
        if self._ends:
            return self._ends[0]
        is_alive = self._owner is not None and self._owner() is not None
        return _FOR_EVER if is_alive else self._released

    def release(self) -> None:
        """Once a run is named. In a later run, it names only an owner known to outlive that."""
        owner = self._owner() if self._owner else None
        self._owner = None if owner is None else weakref.ref(owner)
        self._kept, self._released = None, min(self._released, time.monotonic_ns())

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


def variables_of(frame: FrameType) -> dict[str, object]:
    """Its locals first, then its globals."""
    own = frame.f_locals
    variables = {**own, **frame.f_globals, **own}
    # Before Python 3.13 a function's frame keeps this copy, and so arrays that it later drops.
    is_copy = isinstance(own, dict) and frame.f_code.co_flags & inspect.CO_OPTIMIZED
    if is_copy and sys.getrefcount(own) <= _OWN_REFERENCES:  # else the user has it from locals()
        code = frame.f_code
        for name in (*code.co_varnames, *code.co_cellvars, *code.co_freevars):
            own.pop(name, None)
    return variables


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
