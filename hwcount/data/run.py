"""The facts of a run as a whole."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from hwcount.data.capabilities import Capabilities
from hwcount.data.doubts import Doubt

LINE_SIZES = (16, 32, 64, 128, 256)


@dataclass(frozen=True)
class Run:
    source: str  # its name, which is only for showing
    capabilities: Capabilities
    machine: str
    command: list[str]
    status: int | None  # as a shell gives it; None if hwcount did not see the end
    seconds: float
    user_seconds: float | None  # by the kernel's own accounts
    typical_gap_ns: int | None  # from a sample to its thread's next; None if nothing was sampled
    cpus: int  # that the program was allowed to use
    nodes: list[int | None]  # the NUMA node of each CPU
    line_size: int
    lost: int
    throttled: int
    notes: list[str]
    # Of the exact source: its cache's size and ways, and the bounds of its slots of time.
    cache: tuple[int, ...] | None = None
    slots: Sequence[int] = ()
    regions: Sequence[str] = ()  # that the program marked
    rank: int | None = None  # in an MPI or Slurm job
    host: str | None = None  # likewise
    doubts: Sequence[Doubt] = ()  # raised while it ran; the analysis adds its own
    stolen_part: float | None = None  # of the CPUs' time, by a hypervisor; None if not measured
    watched_part: float = 1.0  # of the user time, if the source knows that it missed the rest


class Thread(NamedTuple):
    pid: int
    tid: int
