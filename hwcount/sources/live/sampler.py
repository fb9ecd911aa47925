"""What a source that samples through perf_event_open asks of the kernel."""

import time
from collections.abc import Mapping
from dataclasses import dataclass, field, replace

from hwcount.data.capabilities import Capabilities
from hwcount.data.doubts import Doubt
from hwcount.errors import UsageError
from hwcount.kernel.perf.attr import Attr, EventKey, Flag, Sample
from hwcount.kernel.perf.refusals import kernel_setting
from hwcount.kernel.perf.rings import Groups

MAX_FREQUENCY = 50_000
USER_MODE = Flag.EXCLUDE_KERNEL | Flag.EXCLUDE_HV
WHO_AND_WHEN = Sample.IP | Sample.TID | Sample.TIME | Sample.CPU
_MAPPINGS = Flag.MMAP | Flag.MMAP2 | Flag.MMAP_DATA
SIDEBAND = _MAPPINGS | Flag.TASK | Flag.COMM | Flag.COMM_EXEC | Flag.CONTEXT_SWITCH


@dataclass(frozen=True)
class Sampler:
    source: str
    capabilities: Capabilities
    groups: Groups  # all with one layout of samples
    clock_period_ns: int | None = None  # of CPU time, if the samples come from a clock
    notes: tuple[str, ...] = ()
    keeps_all: bool = False  # even samples that are of no load or store
    doubts: tuple[Doubt, ...] = ()
    # READ or WRITE, for the events that sample only one of them. The kernel often fails to say so.
    operations: Mapping[EventKey, int] = field(default_factory=dict)
    # How many loads there are for each one that an event counts, where the self-test measured it.
    undercounts: Mapping[EventKey, float] = field(default_factory=dict)
    unsampled_cpus: frozenset[int] = frozenset()  # those that its PMU does not serve
    spe_period: int = 0  # the operations that each record of Arm SPE stands for
    fallback: "Sampler | None" = None  # for when its events do not open on the program

    @property
    def has_aux(self) -> bool:
        """Whether its samples come as a trace in the rings' AUX areas."""
        return self.source == "spe"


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
    highest = permitted(MAX_FREQUENCY)
    if not isinstance(frequency, int) or not 1 <= frequency <= highest:
        raise UsageError(f"the frequency must be from 1 to {highest} Hz here, not {frequency}")
    return frequency
