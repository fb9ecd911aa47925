"""Count CPU events, and find the cache lines that threads fight over, with or without a PMU.

with hwcount.count("TOT_INS", "L1_DCM", missing="skip") as counts:
    work()
print(counts)
print(hwcount.sharing(["./a.out", "8"]))
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from hwcount.errors import (
    BaselineError,
    CommandNotFound,
    CommandNotRunnable,
    Error,
    EventUnavailable,
    NotMeasured,
    OutputError,
    RecordingError,
    SourceUnavailable,
    TableError,
    TimedOut,
    UnknownEvent,
    UsageError,
)

if TYPE_CHECKING:
    from hwcount.analysis.results import Access, Finding, Fix, Risk
    from hwcount.comparing import Diff, diff
    from hwcount.counting.api.blocks import EventSet, count
    from hwcount.counting.api.commands import stat
    from hwcount.counting.api.regions import Regions
    from hwcount.counting.counts import Counts
    from hwcount.counting.listing import list_events
    from hwcount.counting.system import machine, memory, timers
    from hwcount.events.host import load_events
    from hwcount.jobs.counts import JobCounts
    from hwcount.jobs.merging import merge
    from hwcount.jobs.profile import JobProfile
    from hwcount.profiling.api import load, sharing
    from hwcount.profiling.profile import Profile
    from hwcount.sampling.block import Sampling, sample
    from hwcount.sampling.overflows import Overflow

__version__ = "0.1.0"
__all__ = [
    "Access",
    "BaselineError",
    "CommandNotFound",
    "CommandNotRunnable",
    "Counts",
    "Diff",
    "Error",
    "EventSet",
    "EventUnavailable",
    "Finding",
    "Fix",
    "JobCounts",
    "JobProfile",
    "NotMeasured",
    "OutputError",
    "Overflow",
    "Profile",
    "RecordingError",
    "Regions",
    "Risk",
    "Sampling",
    "SourceUnavailable",
    "TableError",
    "TimedOut",
    "UnknownEvent",
    "UsageError",
    "count",
    "diff",
    "list_events",
    "load",
    "load_events",
    "machine",
    "memory",
    "merge",
    "sample",
    "sharing",
    "stat",
    "timers",
]

# Loaded on first use, so that `import hwcount` waits for nothing, and counting not for NumPy.
_HOMES = {
    "analysis.results": ("Access", "Finding", "Fix", "Risk"),
    "comparing": ("Diff", "diff"),
    "counting.api.blocks": ("EventSet", "count"),
    "counting.api.commands": ("stat",),
    "counting.counts": ("Counts",),
    "counting.listing": ("list_events",),
    "counting.api.regions": ("Regions",),
    "counting.system": ("machine", "memory", "timers"),
    "events.host": ("load_events",),
    "jobs.counts": ("JobCounts",),
    "jobs.merging": ("merge",),
    "jobs.profile": ("JobProfile",),
    "profiling.profile": ("Profile",),
    "profiling.api": ("load", "sharing"),
    "sampling.block": ("Sampling", "sample"),
    "sampling.overflows": ("Overflow",),
}


def load_ipython_extension(shell: Any) -> None:
    """Registers the cell magics. `%load_ext hwcount` calls this."""
    import_module("hwcount.magics").register(shell)


def __getattr__(name: str) -> Any:
    for module, names in _HOMES.items():
        if name in names:
            return globals().setdefault(name, getattr(import_module(f"hwcount.{module}"), name))
    raise AttributeError(f"module 'hwcount' has no attribute {name!r}")


def __dir__() -> list[str]:
    return __all__
