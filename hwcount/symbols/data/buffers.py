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
_NUMPY_ALIGNMENT = 16  # NumPy takes its arrays from malloc
_OWN_REFERENCES = 3  # the frame's, a local variable and getrefcount's argument


def _add_element(dtype: np.dtype[Any], layouts: list[Layout]) -> int:
    """Appends the layout of a dtype, and returns its index."""
    if dtype.subdtype:
        item, shape = dtype.subdtype
        strides = [item.itemsize * math.prod(shape[axis + 1 :]) for axis in range(len(shape))]
        return _add_array(item, shape, strides, dtype.itemsize, layouts)
    members = []
    for name, (field_type, offset, *_) in (dtype.fields or {}).items():
        members.append(Member(f"[{name!r}]", offset, _add_element(field_type, layouts)))
    type_name = "record" if members else dtype.name
    layouts.append(Layout(type_name, dtype.itemsize, members, language="numpy"))
    return len(layouts) - 1


def _add_array(
    dtype: np.dtype[Any], shape: Sequence[int], strides: list[int], size: int, layouts: list[Layout]
) -> int:
    """Appends the layout of an array, and returns its index."""
    element = _add_element(dtype, layouts)
    if shape:
        name = f"{layouts[element].name}[{', '.join(map(str, shape))}]"
        dimensions = [Dimension(0, length) for length in shape]
        layouts.append(Layout(name, size, [], element, dimensions, "numpy", strides))
    return len(layouts) - 1


class Buffer:
    """This is a named stretch of memory, with the shape of the array that lies in it.

    It does not keep an array alive, and names the memory only until that has gone. Any other owner
    is kept until `release`.
    """

    def __init__(self, name: str, array: np.ndarray[Any, Any], owner: object) -> None:
        self.name = name
        self._dtype, self._shape, self._strides = array.dtype, array.shape, array.strides
        # The bytes from the first element to the last along each axis, negative if it runs down.
        axes = zip(array.shape, array.strides, strict=True)
        spans = [(length - 1) * stride for length, stride in axes]
        first_element = array.__array_interface__["data"][0]
        self.address: int = first_element + sum(span for span in spans if span < 0)
        self.size = sum(map(abs, spans)) + array.itemsize if array.size else 0
        # A view may have been cut to start where its user wanted.
        self.alignment = _NUMPY_ALIGNMENT if array.flags.owndata else None
        self._kept = None if isinstance(owner, np.ndarray) else owner
        self._released = _FOR_EVER
        self._ends: list[int] = []  # takes the time at which the owner goes
        self._owner: weakref.ref[object] | None = None
        if type(owner).__weakrefoffset__:
            # The callback may run at exit, when globals are gone. Nor may it refer to this buffer:
            # that cycle would leave it on the array after the buffer is dropped.
            ends, clock = self._ends, time.monotonic_ns
            self._owner = weakref.ref(owner, lambda _: ends.append(clock()))

    @property
    def until(self) -> int:
        """This is the time on the monotonic clock up to which the name holds."""
        if self._ends:
            return self._ends[0]
        is_alive = self._owner is not None and self._owner() is not None
        return _FOR_EVER if is_alive else self._released

    def release(self) -> None:
        """Lets go of the owner, once a run is named.

        In a later run, the buffer names only an owner that is known to outlive that run.
        """
        owner = self._owner() if self._owner else None
        self._owner = None if owner is None else weakref.ref(owner)
        self._kept = None
        self._released = min(self._released, time.monotonic_ns())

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
    """Returns a frame's locals, and then those of its globals that no local hides."""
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
    """Returns a buffer for each NumPy array, with the best names for the same memory first.

    The best is one that is not a shell's `_`, then the widest in memory, then the one that owns
    the memory, then one that is not broadcast.
    """
    # Not isinstance, which would ask proxies for their class.
    arrays: list[tuple[str, Any]] = [
        (name, value)
        for name, value in list(variables.items())
        if issubclass(type(value), np.ndarray)
    ]
    arrays.sort(key=lambda pair: (pair[1].base is not None, 0 in pair[1].strides))
    buffers = [Buffer(name, array, array) for name, array in arrays]
    return sorted(buffers, key=lambda buffer: (buffer.name.startswith("_"), -buffer.size))
