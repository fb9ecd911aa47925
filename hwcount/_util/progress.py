"""How long work tells its caller what it is doing."""

from collections.abc import Callable
from typing import TypeAlias

# Takes what is being done, and the part of it that is finished if that is known.
Progress: TypeAlias = Callable[[str, float | None], None]


def silent(activity: str, fraction: float | None) -> None:
    """Shows nothing, for a caller who wants no progress."""
