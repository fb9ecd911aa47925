"""What a source can know. The analysis and the reports go by this, and never by its name."""

from dataclasses import dataclass
from enum import StrEnum


class Evidence(StrEnum):
    """This says what the rows of a recording are."""

    CLOCK_SAMPLES = "clock_samples"  # each stands for a stretch of a thread's CPU time
    MEMORY_SAMPLES = "memory_samples"  # each is a load or store that the CPU picked
    MODEL_COUNTS = "model_counts"  # a model of the caches counted every access


@dataclass(frozen=True)
class Capabilities:
    evidence: Evidence
    # What the CPU tells of a memory sample.
    latency: bool = False
    hitm: bool = False
    peer: bool = False
    # Its load event counts only a random few of the loads, and nothing measured how few.
    undercounts_loads: bool = False
    # The user cannot make it sample more often.
    fixed_rate: bool = False
    # It does not see the kernel switch threads, and knows a pause only by its lack of samples.
    infers_pauses: bool = False
    # It sees only the programs that load hwcount's libraries.
    needs_preload: bool = False
    # An access is charged to the call that reports it, which stands just before it.
    reports_by_calls: bool = False
    # The program ran under an emulator, so its time says nothing of a native run's.
    emulates: bool = False
