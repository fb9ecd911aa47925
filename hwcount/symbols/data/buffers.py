"""Arrays and other buffers of a Python program, as the user knows them."""

import math
import time
import weakref
from abc import ABC, abstractmethod
from collections.abc import Hashable, Mapping, Sequence
from types import FrameType
from typing import Any, NamedTuple

import numpy as np

from hwcount.data.types import Dimension, Layout, Member
from hwcount.errors import UsageError
from hwcount.process_map.address_spaces import AddressSpace
from hwcount.watcher.variables import locals_of

_FOR_EVER = np.iinfo(np.int64).max
_NUMPY_ALIGNMENT = 16  # NumPy takes its arrays from malloc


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


class Buffer(ABC):
    """This is a named stretch of the memory of one address space, and of its later forks."""

    def __init__(self, name: str, address: int, size: int) -> None:
        self.name, self.address, self.size = name, address, size
        self.alignment: int | None = None
        self.space = 0
        # The times on the monotonic clock between which the name holds.
        self.since, self.until = 0, _FOR_EVER
        self.identity: Hashable = id(self)  # buffers that agree in this are one object

    def is_in(self, spaces: Sequence[AddressSpace], space: int) -> bool:
        """A fork has the buffers where its parent did. A child that ran exec has not."""
        is_fork = spaces[space].mappings[:1] == spaces[self.space].mappings[:1]
        return space == self.space or (is_fork and self.since <= spaces[space].birth)

    @abstractmethod
    def add_layout(self, layouts: list[Layout]) -> int: ...


class ArrayShape(NamedTuple):
    dtype: np.dtype[Any]
    lengths: tuple[int, ...]
    strides: tuple[int, ...]


class ArrayBuffer(Buffer):
    def __init__(self, name: str, first_element: int, shape: ArrayShape, owns_memory: bool) -> None:
        # The bytes from the first element to the last along each axis, negative if it runs down.
        axes = zip(shape.lengths, shape.strides, strict=True)
        spans = [(length - 1) * stride for length, stride in axes]
        size = sum(map(abs, spans)) + shape.dtype.itemsize if all(shape.lengths) else 0
        super().__init__(name, first_element + sum(span for span in spans if span < 0), size)
        self._shape = shape
        # A view may have been cut to start where its user wanted.
        self.alignment = _NUMPY_ALIGNMENT if owns_memory else None

    def add_layout(self, layouts: list[Layout]) -> int:
        dtype, lengths, strides = self._shape
        return _add_array(dtype, lengths, list(strides), self.size, layouts)


class OwnBuffer(ArrayBuffer):
    """This is an array or another buffer of this process.

    It does not keep an array alive, and names the memory only until that has gone. Any other owner
    is kept until `release`.
    """

    def __init__(self, name: str, array: np.ndarray[Any, Any], owner: object) -> None:
        shape = ArrayShape(array.dtype, array.shape, array.strides)
        super().__init__(name, array.__array_interface__["data"][0], shape, array.flags.owndata)
        self._kept = None if isinstance(owner, np.ndarray) else owner
        self._released = _FOR_EVER
        self._ends: list[int] = []  # takes the time at which the owner goes
        self._owner: weakref.ref[object] | None = None
        if type(owner).__weakrefoffset__:
            # The callback may run at exit, when globals are gone. Nor may it refer to this buffer:
            # that cycle would leave it on the array after the buffer is dropped.
            ends, clock = self._ends, time.monotonic_ns
            self._owner = weakref.ref(owner, lambda _: ends.append(clock()))

    def settle_time(self) -> None:
        """Sets `until`, once a run has ended."""
        is_alive = self._owner is not None and self._owner() is not None
        self.until = _FOR_EVER if is_alive else min(self._ends, default=self._released)

    def release(self) -> None:
        """Lets go of the owner, once a run is named.

        In a later run, the buffer names only an owner that is known to outlive that run.
        """
        owner = self._owner() if self._owner else None
        self._owner = None if owner is None else weakref.ref(owner)
        self._kept = None
        self._released = min(self._released, time.monotonic_ns())


def named_buffer(label: str, buffer: Any) -> OwnBuffer:
    if not isinstance(label, str) or not label:
        raise UsageError(f"a buffer's name is a string, not {label!r}")
    try:
        array = buffer if isinstance(buffer, np.ndarray) else np.asarray(memoryview(buffer))
    except (TypeError, ValueError, RuntimeError) as error:
        raise UsageError(
            f"{label} cannot be named: {type(buffer).__name__} is not an array or a plain buffer"
        ) from error
    return OwnBuffer(label, array, buffer)


def variables_of(frame: FrameType) -> dict[str, object]:
    """Returns a frame's locals, and then those of its globals that no local hides."""
    own = locals_of(frame)
    return {**own, **frame.f_globals, **own}


def arrays_among(variables: Mapping[str, object]) -> list[OwnBuffer]:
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
    buffers = [OwnBuffer(name, array, array) for name, array in arrays]
    return sorted(buffers, key=lambda buffer: (buffer.name.startswith("_"), -buffer.size))
