"""What a source measures. These pass unchanged into the recording."""

from dataclasses import dataclass
from typing import NamedTuple

from hwcount._util.columns import Column, Table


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
class LoadBases(Table):
    """Each row is a sample at a load that overwrote its index, with the pointer that was left."""

    sample: Column
    address: Column


@dataclass(frozen=True)
class PlacedLoads(Table):
    """Each row is a sample at a load whose address is unknown, but whose block is known."""

    sample: Column
    block: Column


@dataclass(frozen=True)
class HardwareInfo(Table):
    """Each row is what the hardware adds to one sample."""

    latency: Column  # in cycles; 0 if unknown
    data_source: Column
    period: Column  # the events that it stands for
    cpu_time: Column  # the nanoseconds that it stands for; 0 if its cost cannot be held against any


@dataclass(frozen=True)
class MissRows(Table):
    """Each row is what one sample of the exact source stands for: sharing, or use of some lines."""

    misses: Column
    invalidations: Column
    true: Column
    other: Column  # the thread that took the line
    reads: Column
    writes: Column
    lines: Column  # bit n is the nth line from that of the address
    repeated: Column  # sharing of a line that its loser had by then lost three times or more


@dataclass(frozen=True)
class InstructionTotals(Table):
    """Each row has the totals of one instruction in one thread."""

    thread: Column
    code: Column
    accesses: Column
    cold: Column
    capacity: Column
    conflict: Column
    false: Column
    true: Column
    false_invalidations: Column
    true_invalidations: Column


class ModelCounts(NamedTuple):
    miss_rows: MissRows  # a row for each sample, each of which has one access
    instruction_totals: InstructionTotals
    only_sharing: bool = False  # in a part of a run whose other counts are not known


@dataclass(frozen=True)
class RunIntervals(Table):
    """Each row is a time for which a thread was on a CPU, and in which another was sampled.

    They are sorted by thread, and then by time.
    """

    thread: Column
    start: Column
    end: Column


@dataclass(frozen=True)
class RegionIntervals(Table):
    """Each row is a time that a thread spent in a marked region.

    The times of one thread in one region are in order, and do not overlap.
    """

    region: Column
    pid: Column
    tid: Column
    start: Column  # nanoseconds since the run's start
    end: Column
