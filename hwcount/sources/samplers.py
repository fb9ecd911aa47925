"""What a source that samples through perf_event_open asks of the kernel."""

import time
from dataclasses import dataclass, replace

from hwcount.errors import UsageError
from hwcount.kernel.event import Attr, Flag, Sample
from hwcount.kernel.refusals import kernel_setting
from hwcount.kernel.rings import Groups

HIGHEST_FREQUENCY = 50_000
USER_MODE = Flag.EXCLUDE_KERNEL | Flag.EXCLUDE_HV
WHO_AND_WHEN = Sample.IP | Sample.TID | Sample.TIME | Sample.CPU
_MAPPINGS = Flag.MMAP | Flag.MMAP2 | Flag.MMAP_DATA
SIDEBAND = _MAPPINGS | Flag.TASK | Flag.COMM | Flag.COMM_EXEC | Flag.CONTEXT_SWITCH


@dataclass(frozen=True)
class Sampler:
    source: str
    groups: Groups  # all with one layout of samples
    period: int = 0  # in nanoseconds of CPU time, if the samples come from a clock
    knows: tuple[str, ...] = ()  # see Run.knows
    notes: tuple[str, ...] = ()
    keeps_all: bool = False  # even samples that are of no load or store


def in_ring(attr: Attr, sample_type: int, flags: int = 0) -> Attr:
    """The events of one ring must agree on their clock, and on how their records look."""
    flags |= attr.flags | Flag.SAMPLE_ID_ALL | Flag.USE_CLOCKID
    return replace(attr, flags=flags, sample_type=sample_type, clock=time.CLOCK_MONOTONIC)


def permitted(frequency: int) -> int:
    """A default must give way: the kernel lowers its limit when sampling interrupts are slow."""
    return min(frequency, kernel_setting("perf_event_max_sample_rate") or frequency)


def checked_frequency(frequency: int | None, default: int) -> int:
    if frequency is None:
        return permitted(default)
    highest = permitted(HIGHEST_FREQUENCY)
    if not isinstance(frequency, int) or not 1 <= frequency <= highest:
        raise UsageError(f"the frequency must be from 1 to {highest} Hz here, not {frequency}")
    return frequency
