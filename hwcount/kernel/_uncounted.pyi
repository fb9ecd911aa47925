from collections.abc import Callable
from typing import ParamSpec, TypeVar

_Arguments = ParamSpec("_Arguments")
_Returned = TypeVar("_Returned")

def call(
    function: Callable[_Arguments, _Returned],
    /,
    *args: _Arguments.args,
    **kwargs: _Arguments.kwargs,
) -> _Returned: ...
def call_again_on_error(
    function: Callable[_Arguments, _Returned],
    /,
    *args: _Arguments.args,
    **kwargs: _Arguments.kwargs,
) -> _Returned: ...
def expect_model() -> None: ...
