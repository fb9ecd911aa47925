"""What a source that samples asks of the kernel, and the checks of its options."""

import time
from collections.abc import Mapping
from dataclasses import dataclass, field, replace

from hwcount.data.capabilities import Capabilities
from hwcount.data.doubts import Doubt
from hwcount.decoding import host_architecture
from hwcount.errors import UsageError
from hwcount.kernel.perf.attr import STACK_BYTES, Attr, EventKey, Flag, Sample
from hwcount.kernel.perf.refusals import kernel_setting
from hwcount.kernel.perf.rings import Groups
from hwcount.sources.base import SourceRequest

MAX_FREQUENCY_HZ = 50_000
MAX_LATENCY_CYCLES = 0xFFFF
USER_MODE = Flag.EXCLUDE_KERNEL | Flag.EXCLUDE_HV
WHO_AND_WHEN = Sample.IP | Sample.TID | Sample.TIME | Sample.CPU
WITH_STACK = Sample.REGS_USER | Sample.STACK_USER
_MAPPINGS = Flag.MMAP | Flag.MMAP2 | Flag.MMAP_DATA
SIDEBAND = _MAPPINGS | Flag.TASK | Flag.COMM | Flag.COMM_EXEC | Flag.CONTEXT_SWITCH


@dataclass(frozen=True)
class Sampler:
    """The events to open, and how to read their samples."""

    name: str  # of the source
    capabilities: Capabilities
    groups: Groups  # all with one layout of samples
    clock_period_ns: int | None = None  # of CPU time, if the samples come from a clock
    notes: tuple[str, ...] = ()
    doubts: tuple[Doubt, ...] = ()
    keeps_all: bool = False  # even samples that are of no load or store
    # READ or WRITE, for the events that sample only one of them. The kernel often fails to say so.
    operations: Mapping[EventKey, int] = field(default_factory=dict)
    # How many loads there are for each one that an event counts, where the self-test measured it.
    undercounts: Mapping[EventKey, float] = field(default_factory=dict)
    unsampled_cpus: frozenset[int] = frozenset()  # those that its PMU does not serve
    spe_period: int = 0  # the operations that each record of Arm SPE stands for; 0 without SPE

    @property
    def has_aux(self) -> bool:
        """Whether its samples come as a trace in the rings' AUX areas."""
        return self.spe_period > 0


def _register_mask(sample_type: int) -> int:
    """A sample that carries its address needs only the registers that lead to its callers."""
    machine = host_architecture()
    for_callers = (machine.stack_pointer, machine.frame_pointer, machine.link_register)
    names = [
        name for name in machine.registers if name in for_callers or not sample_type & Sample.ADDR
    ]
    return sum(1 << machine.registers[name] for name in names)


def in_ring(attr: Attr, sample_type: int, flags: int = 0) -> Attr:
    """Returns the event with the clock and record layout on which a ring's events must agree."""
    flags |= attr.flags | Flag.SAMPLE_ID_ALL | Flag.USE_CLOCKID
    if sample_type & WITH_STACK:
        attr = replace(attr, registers=_register_mask(sample_type), stack_bytes=STACK_BYTES)
    return replace(attr, flags=flags, sample_type=sample_type, clock=time.CLOCK_MONOTONIC)


def permitted(frequency: int) -> int:
    """Returns the frequency, or the kernel's limit if that is lower.

    The kernel lowers its limit by itself when sampling interrupts are slow.
    """
    return min(frequency, kernel_setting("perf_event_max_sample_rate") or frequency)


def checked_frequency(frequency: int | None, default: int) -> int:
    """Returns the frequency to use. A default gives way to the kernel's limit; a given one must
    be within it."""
    if frequency is None:
        return permitted(default)
    highest = permitted(MAX_FREQUENCY_HZ)
    if not isinstance(frequency, int) or not 1 <= frequency <= highest:
        raise UsageError(f"the frequency must be from 1 to {highest} Hz here, not {frequency}")
    return frequency


def check_sampling_request(request: SourceRequest) -> None:
    """Raises UsageError for what no source that samples can do."""
    if request.cache is not None:
        raise UsageError(f"only the exact source models a cache, not {request.source}")
    if request.min_latency is not None and not 0 <= request.min_latency <= MAX_LATENCY_CYCLES:
        raise UsageError(f"the minimum latency must be from 0 to {MAX_LATENCY_CYCLES} cycles")


def ignored_latency_notes(source_name: str, request: SourceRequest) -> list[str]:
    if request.min_latency is None:
        return []
    return [f"--min-latency was ignored, because the {source_name} source measures no latency."]
