"""The NumPy arrays that variables hold."""

from __future__ import annotations

import sys
import time

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterable
    from typing import Any

    from .variables import Scope

    Seen = tuple[object, ...]

_BATCH_VARIABLES = 50
_TURN_SECONDS = 0.001  # Python's own limit is 5 ms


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


def _description(name: str, value: Any, ndarray: Any) -> Seen:
    """It keeps not even a weak reference, which would make `resize` fail."""
    array = ndarray.view(value, ndarray)  # a subclass may have its own attributes
    address = array.__array_interface__["data"][0]
    owns = ndarray.flags.__get__(value).owndata
    return name, address, array.shape, array.strides, _plain_format(array.dtype), owns


def arrays_in(scope: Scope, names: Iterable[str]) -> list[Seen]:
    """Returns each array's name, first element, shape, strides and dtype, and whether it owns its
    memory."""
    if not (ndarray := array_type()):
        return []
    found = []
    for name in names:
        value = scope.get(name) if type(name) is str else None
        if issubclass(type(value), ndarray):
            found.append(_description(name, value, ndarray))
    return found


def arrays_in_globals(scopes: Iterable[Scope]) -> list[Seen]:
    """Python takes the GIL from a thread that keeps it for long. If this one then held an array,
    `resize` would fail for the program. So it hands the GIL over between batches, holding none."""
    found = []
    turn_began = time.monotonic()
    for scope in scopes if array_type() else ():
        names = list(scope)
        for start in range(0, len(names), _BATCH_VARIABLES):
            if time.monotonic() - turn_began > _TURN_SECONDS:
                time.sleep(_TURN_SECONDS)
                turn_began = time.monotonic()
            found += arrays_in(scope, names[start : start + _BATCH_VARIABLES])
    return found
