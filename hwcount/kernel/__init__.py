"""The way into the C core and the system calls under it. Only this package touches cffi."""

from importlib.util import find_spec
from pathlib import Path

_CORE = f"{__name__}._native"

if find_spec(_CORE) is None:
    raise ImportError(
        f"hwcount was imported from the source folder {Path(__file__).parents[2]}, where its C "
        "core is not built. Python looks in the current folder first, so to use an installed "
        "hwcount, start Python in another folder or with -P. To use this source, build it there "
        "with `pip install --editable .`",
        name=_CORE,
    )
