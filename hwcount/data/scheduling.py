"""When threads lived, when they were off their CPUs, and where they were blocked."""

from dataclasses import dataclass, replace
from enum import IntEnum
from typing import NamedTuple

from hwcount._util.columns import Column, Table

_MAX_TICK_NS = 1_003_009  # not round, so that it does not keep step with the program's timers


def tick_ns(sampling_period_ns: int | None) -> int:
    """Returns the step between the moments at which a recording knows every thread's state."""
    return min(sampling_period_ns or _MAX_TICK_NS, _MAX_TICK_NS)


class PauseCause(IntEnum):
    BLOCKED = 0
    PREEMPTED = 1
    UNKNOWN = 2  # it gave no samples, as it would also do in the kernel


@dataclass(frozen=True)
class ThreadLives(Table):
    """Each row is a thread, whether or not it was sampled, with the time for which it was seen."""

    pid: Column
    tid: Column
    start: Column
    end: Column


@dataclass(frozen=True)
class Pauses(Table):
    """Each row is a time off the CPU. Those that hold neither a tick nor a stack are left out."""

    tid: Column
    start: Column
    end: Column
    cause: Column


@dataclass(frozen=True)
class BlockedStacks(Table):
    """Each row is a thread that was seen blocked in a system call."""

    tid: Column
    time: Column
    code: Column
    callers: Column
    futex: Column  # the address that it waited on, or 0


class Scheduling(NamedTuple):
    lives: ThreadLives
    pauses: Pauses
    stacks: BlockedStacks

    def since(self, origin: int) -> "Scheduling":
        lives, pauses, stacks = self
        return Scheduling(
            replace(lives, start=lives.start - origin, end=lives.end - origin),
            replace(pauses, start=pauses.start - origin, end=pauses.end - origin),
            replace(stacks, time=stacks.time - origin),
        )
