"""What a source measures. These pass unchanged into the recording."""

from dataclasses import dataclass, replace
from typing import NamedTuple

from hwcount.columns import Column, Table


@dataclass(frozen=True)
class Run:
    source: str
    machine: str
    command: list[str]
    status: int | None  # as a shell gives it; None if hwcount did not see the end
    seconds: float
    user_seconds: float | None  # by the kernel's own accounts
    period: int  # nanoseconds of a thread's CPU time between samples
    cpus: int  # that the program was allowed to use
    nodes: list[int | None]  # the NUMA node of each CPU
    line_size: int
    lost: int
    throttled: int
    notes: list[str]
    # What the hardware tells of a sample: any of "latency", "hitm" and "peer".
    knows: tuple[str, ...] = ()

    def sampled(self, period: int, knows: tuple[str, ...]) -> "Run":
        return replace(self, period=period, knows=knows)


class Thread(NamedTuple):
    pid: int
    tid: int


@dataclass(frozen=True)
class Samples(Table):
    time: Column  # nanoseconds since the start
    thread: Column
    cpu: Column
    code: Column  # the instruction that the sample is charged to
    callers: Column
    understood: Column  # whether that instruction's access, if it has one, was worked out


@dataclass(frozen=True)
class Accesses(Table):
    """A sample has at most one charged access; the others were made just before or after it."""

    sample: Column
    code: Column
    address: Column
    size: Column  # 0 if unknown
    op: Column
    charged: Column


@dataclass(frozen=True)
class Details(Table):
    """What the hardware adds to each sample."""

    latency: Column  # in cycles; 0 if unknown
    data_source: Column
    period: Column  # the events that it stands for


@dataclass(frozen=True)
class Stints(Table):
    """Times on a CPU, by thread and then time. Only those in which another thread was sampled."""

    thread: Column
    start: Column
    end: Column
