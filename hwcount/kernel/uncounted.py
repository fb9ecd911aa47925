"""Keeping hwcount's own work out of the model's counts. See csrc/uncounted/module.c."""

import functools
from collections.abc import Callable
from typing import Any, ParamSpec, TypeVar

from hwcount.kernel._uncounted import call, call_again_on_error

Arguments = ParamSpec("Arguments")
Returned = TypeVar("Returned")


def uncounted(function: Callable[Arguments, Returned]) -> Callable[Arguments, Returned]:
    """A decorator. Only the call itself is counted, which takes some hundred instructions."""

    @functools.wraps(function)
    def paused(*args: Arguments.args, **kwargs: Arguments.kwargs) -> Returned:
        return call(function, *args, **kwargs)

    return paused


class _MethodOfWith:
    """Python runs none of hwcount's code between this and the body of the `with` statement."""

    def __init__(self, caller: Callable[..., Any], method: Callable[..., Any]) -> None:
        self._unbound = functools.partial(caller, method)

    def __get__(self, owner: object, _: type) -> Callable[..., Any]:
        return self._unbound if owner is None else functools.partial(self._unbound, owner)


def uncounted_enter(method: Callable[..., Any]) -> Any:
    return _MethodOfWith(call, method)


def uncounted_exit(method: Callable[..., None]) -> Any:
    """The method is called once more if it raises, so that Ctrl-C cannot leave the model running.

    After a long call into NumPy, Python raises KeyboardInterrupt before the method's first line.
    """
    return _MethodOfWith(call_again_on_error, method)
