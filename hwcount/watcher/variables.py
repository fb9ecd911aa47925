"""Reading the variables of a program's frames without changing them."""

from __future__ import annotations

import os
import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from types import FrameType

    Scope = dict[str, object]

_CO_OPTIMIZED = 1  # the flag of a function's code
_OWN_REFERENCES = 3  # the frame's, a local variable and getrefcount's argument
_STANDARD_LIBRARY = os.path.dirname(os.__file__) + "/"
_INSTALLED = ("/site-packages/", "/dist-packages/")


def locals_of(frame: FrameType) -> dict[str, object]:
    own = frame.f_locals
    variables = dict(own)
    # Before Python 3.13 a function's frame keeps this copy, and so arrays that it later drops.
    is_copy = type(own) is dict and frame.f_code.co_flags & _CO_OPTIMIZED
    if is_copy and sys.getrefcount(own) <= _OWN_REFERENCES:  # else the user has it from locals()
        code = frame.f_code
        for name in (*code.co_varnames, *code.co_cellvars, *code.co_freevars):
            own.pop(name, None)
    return variables


def _may_hold_its_locals(frame: FrameType) -> bool:
    """Before Python 3.13, reading a frame's locals changes the dictionary that `locals()` gave."""
    names = frame.f_code.co_names
    return sys.version_info < (3, 13) and ("locals" in names or "vars" in names)


def main_variables() -> dict[str, object]:
    main = sys.modules.get("__main__")
    return vars(main) if main else {}


def is_users(frame: FrameType) -> bool:
    """The package that `python -m` runs is the user's, wherever it is installed."""
    file, module = frame.f_code.co_filename, str(frame.f_globals.get("__name__"))
    if module.partition(".")[0] in ("__main__", main_variables().get("__package__")):
        return True
    is_installed = any(part in file for part in _INSTALLED)
    return not is_installed and not file.startswith((_STANDARD_LIBRARY, "<frozen "))


def users_scopes(frame: FrameType | None) -> tuple[list[Scope], list[Scope]]:
    """Returns the globals and the locals of the user's frames in a stack, the outermost first."""
    globals_: list[Scope] = []
    locals_: list[Scope] = []
    frame_type = type(frame)
    traced: set[int] = set()
    while frame:
        # A tracer's or profiler's return writes the copy of the locals back to the frame that it
        # was given. It would then unbind those that `locals_of` has taken out.
        if is_users(frame):
            is_function = frame.f_code.co_flags & _CO_OPTIMIZED
            is_traced = frame.f_trace or id(frame) in traced
            if is_function and not is_traced and not _may_hold_its_locals(frame):
                locals_.append(locals_of(frame))
                traced.update(id(one) for one in locals_[-1].values() if type(one) is frame_type)
            globals_.append(frame.f_globals)
        elif "frame" in frame.f_code.co_varnames[: frame.f_code.co_argcount]:
            break
        frame = frame.f_back
    return globals_[::-1], locals_[::-1]
