"""The results on waiting. Their fields are the keys of the JSON: see docs/reference/json.md."""

from dataclasses import dataclass
from typing import Literal, TypeAlias

WaitKind: TypeAlias = Literal["barrier", "lock", "condition", "spin", "join", "other"]


@dataclass(frozen=True)
class Wait:
    """The waiting at one place."""

    kind: WaitKind
    share: float  # of the working threads' time
    spinning: bool  # for most of that time, rather than blocked
    object: str | None
    tids: list[int]
    function: str | None
    file: str | None
    line: int | None
    advice: str


@dataclass(frozen=True)
class SerialFunction:
    """A function that ran while only one thread was at work, with its busiest line."""

    share: float  # of the wall time
    function: str
    file: str | None
    line: int | None


@dataclass(frozen=True)
class Times:
    """How some threads spent their time. A state is None if the source cannot tell it."""

    working: float
    stalled: float | None  # on shared cache lines
    spinning: float | None
    blocked: float
    ready: float | None  # but without a CPU
    unknown: float  # off its CPU or in the kernel, where the source cannot tell which


@dataclass(frozen=True)
class ThreadTimes:
    pid: int
    tid: int
    name: str | None
    idle: float  # the seconds of its life that are no part of the shares
    seconds: Times


@dataclass(frozen=True)
class Waiting:
    threads: int  # the most that had something to do at once
    useful: float  # the mean number at work
    serial: float  # the part of the wall time with only one at work
    alone: float  # the part of it in which the others were not even waiting
    imbalance: float | None  # how far the mean work falls short of the busiest thread's
    seconds: float  # the wall time in which any thread had something to do
    thread_seconds: float  # the working threads' time, added up
    shares: Times  # of the working threads' time
    waits: list[Wait]
    serial_functions: list[SerialFunction]
    serial_advice: str | None
    by_thread: list[ThreadTimes]
    caveats: list[str]  # what the source cannot know
