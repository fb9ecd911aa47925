"""Ending a `with` block even if Ctrl-C comes just as it ends.

Python raises KeyboardInterrupt at the start of the next function, and after a long call into NumPy
that function is `__exit__`. None of it then runs, and the process would stay under the model. But
the statement drops its `__exit__` as it ends, and that is noticed here.
"""

from collections.abc import Callable
from functools import partial
from typing import Any

from hwcount.kernel.shared.own_model import uncounted


class _Exit(partial[None]):
    """Calling it runs no Python code before the method's own, and no traceback can refer to it."""

    owner: Any
    depth_before: int
    has_run: list[bool]

    def __del__(self) -> None:
        if not self.has_run and self.owner.depth() > self.depth_before:
            self(None, None, None)


class SureExit:
    """A decorator for `__exit__`. Its class has `depth`, the number of entries not yet left."""

    def __init__(self, method: Callable[..., None]) -> None:
        self._method = method

        @uncounted
        def run(owner: object, has_run: list[bool], *error: object) -> None:
            has_run.append(True)
            method(owner, *error)

        self._run = run

    @uncounted
    def __get__(self, owner: Any, _: type) -> Callable[..., None]:
        if owner is None:
            return uncounted(self._method)
        has_run: list[bool] = []
        depth = owner.depth()
        leave = _Exit(self._run, owner, has_run)
        leave.owner, leave.depth_before, leave.has_run = owner, depth, has_run
        return leave
