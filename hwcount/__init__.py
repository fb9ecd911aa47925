"""Find the cache lines that a program's threads fight over, with or without a hardware PMU.

profile = hwcount.sharing(["./a.out", "8"])
print(profile)
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from hwcount.errors import (
    CommandNotFound,
    CommandNotRunnable,
    Error,
    OutputError,
    RecordingError,
    SourceUnavailable,
    UsageError,
)

if TYPE_CHECKING:
    from hwcount.analysis.results import Access, Finding
    from hwcount.profiling.profile import Profile
    from hwcount.profiling.running import load, sharing

__version__ = "0.1.0"
__all__ = [
    "Access",
    "CommandNotFound",
    "CommandNotRunnable",
    "Error",
    "Finding",
    "OutputError",
    "Profile",
    "RecordingError",
    "SourceUnavailable",
    "UsageError",
    "load",
    "sharing",
]

# Loaded on first use, so that `import hwcount` does not wait for NumPy.
_HOMES = {
    "Access": "analysis.results",
    "Finding": "analysis.results",
    "Profile": "profiling.profile",
    "load": "profiling.running",
    "sharing": "profiling.running",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'hwcount' has no attribute {name!r}")
    globals()[name] = getattr(import_module(f"hwcount.{_HOMES[name]}"), name)
    return globals()[name]


def __dir__() -> list[str]:
    return __all__
