"""The NumPy arrays that variables hold."""

from __future__ import annotations

import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator
    from typing import Any


def array_type() -> Any:
    """Returns None until the program has imported NumPy."""
    for name in ("numpy._core._multiarray_umath", "numpy.core._multiarray_umath"):
        if name in sys.modules:
            return vars(sys.modules[name]).get("ndarray")
    return None


def _plain_format(dtype: Any) -> object:
    """Returns a description of a dtype that has only tuples, strings and numbers."""
    if dtype.subdtype:
        return "array", _plain_format(dtype.subdtype[0]), dtype.subdtype[1]
    if dtype.names:
        fields = [(str(name), *dtype.fields[name][:2]) for name in dtype.names]
        members = tuple((name, _plain_format(inner), offset) for name, inner, offset in fields)
        return "record", members, dtype.itemsize
    return "scalar", dtype.str, dtype.itemsize


def arrays_in(scopes: list[dict[str, object]]) -> Iterator[tuple[object, ...]]:
    """Yields each array's name, first element, shape, strides and dtype, and whether it owns its
    memory. It keeps not even a weak reference, which would make `resize` fail."""
    ndarray = array_type()
    for scope in scopes if ndarray else ():
        for name, value in scope.copy().items():
            if issubclass(type(value), ndarray) and type(name) is str:
                array = ndarray.view(value, ndarray)  # a subclass may have its own attributes
                address = array.__array_interface__["data"][0]
                owns = ndarray.flags.__get__(value).owndata
                yield name, address, array.shape, array.strides, _plain_format(array.dtype), owns
