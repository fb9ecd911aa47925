"""What the rest of counting needs from a back end.

A back end chooses counters for an event, and reads them in three settings:

- In the calling thread, for `count(scope="thread")`, `EventSet`, `Regions` and C regions. That
  must be cheap and work without Python, so the C core does it, as `thread_spec` describes.
- In a running process, for `count` and `stat(pid=...)`, through `ProcessCounters`.
- In a command that hwcount starts, for `stat`, through `CommandCounters`.

One plan may use several back ends, and so may the terms of one formula. To add one, implement
`Backend` in a module of this package and list it in `plan.BACKENDS`. If the C core cannot read its
counters yet, also add a method to `enum hwc_read_method` in csrc/native/counters.h.
"""

import resource
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Literal, NamedTuple, Protocol, TypeAlias

from hwcount.events.names import Event
from hwcount.kernel.perf.counters import CounterReading, CounterSpec
from hwcount.kernel.perf.pmus import Pmu

if TYPE_CHECKING:
    from hwcount.counting.tally import Tally

Mode: TypeAlias = Literal["user", "kernel", "user_and_kernel"]


class Counter(NamedTuple):
    """One thing that a back end counts. Events that need equal counters may share one."""

    backend: "Backend"
    key: Any  # what to count: hashable, and meaningful only to the back end
    mode: Mode
    pmu: Pmu | None = None  # the hardware on which it takes up a register, if any

    @property
    def core_pmu(self) -> Pmu | None:
        """The PMU of the kind of core on which it counts, or None if it is tied to no core."""
        return self.pmu if self.pmu and self.pmu.cpus else None


class Term(NamedTuple):
    factor: int
    counter: Counter


class PlannedEvent(NamedTuple):
    """An event with the counters that add up to it, or with none if `event.absent` says why."""

    event: Event
    parts: Sequence[Sequence[Term]] = ()  # a formula for each kind of core

    def counters(self) -> list[Counter]:
        return [term.counter for part in self.parts for term in part]


# Counters that are started, stopped and read together. All are of one back end.
Group: TypeAlias = Sequence[Counter]
# A reading for each counter of some groups, in order. None stands for one that could not be read.
Readings: TypeAlias = Sequence[CounterReading | None]


class ProcessReadings(NamedTuple):
    total: Readings  # this may cover more than the threads do
    by_thread: Mapping[int, Readings]
    is_partial: bool = False  # the model could not reach some thread


class ProcessCounters(Protocol):
    """One back end's counters on a running process."""

    @property
    def tids(self) -> Collection[int]:
        """The threads that are counted: those asked for, less any that had ended."""

    @property
    def includes_children(self) -> bool:
        """Whether child processes that start meanwhile are counted."""

    @property
    def notes(self) -> list[str]: ...

    def start(self, tids: Sequence[int]) -> None:
        """Counts these threads from now. The calling thread, if it is among them, comes last."""

    def poll(self) -> None:
        """Saves whatever would be lost if the process ended now."""

    def stop(self) -> None:
        """Only one more `read` will follow, and it may give the counts as they are now."""

    def read(self) -> ProcessReadings:
        """Returns the counts since `start`. It may be called again later."""

    def close(self) -> None: ...


@dataclass
class PendingCommand:
    """What is about to be executed. A back end may change any of it."""

    program: str
    argv: Sequence[str]
    environment: dict[str, str]
    fixed_addresses: bool = False  # it is to run without address randomisation


class CommandCounters(Protocol):
    """One back end's counters on a command. A thread is paused while it is added."""

    def add_thread(self, tid: int, inherit: bool, before_exec: bool) -> None:
        """Counts a thread, or raises OSError.

        With `inherit`, the threads and processes that it starts are not added, and count as part
        of it. `before_exec` is set for the command's first thread, which still runs our code.
        """

    def end_thread(self, tid: int) -> Readings:
        """Stops counting a thread, and returns its counts."""

    def total(self, rusage: resource.struct_rusage | None) -> Readings:
        """Returns the whole command's counts, once every thread has been ended.

        `rusage` is what wait4 gave, if the command could be waited for.
        """

    def amend(self, tally: "Tally") -> "Tally":
        """Returns the command's result, with whatever else this back end knows of the run."""
        return tally

    def close(self) -> None: ...


class Backend(Protocol):
    def choose_counters(self, event: Event) -> PlannedEvent | None:
        """Returns how to count the event, or None to leave it to the next back end.

        The event is as the CPU's tables define it, and may be absent from them. A back end that
        defines it differently returns a copy with its own formula and caveats.
        """

    def can_group(self, counters: Group) -> bool:
        """Returns whether these counters of this back end can run as one group."""

    def thread_spec(self, counter: Counter) -> CounterSpec:
        """Returns how the C core is to read the counter in the thread that it counts."""

    def open_process(
        self, groups: Sequence[Group], pid: int, tids: Collection[int], children: bool
    ) -> ProcessCounters:
        """Opens counters on these threads of a process, or raises OSError.

        They also count the threads that those start, and with `children` their child processes.
        """

    def open_command(self, groups: Sequence[Group], command: PendingCommand) -> CommandCounters:
        """Prepares to count a command that has yet to start."""

    def why_never_ran(self) -> str:
        """Returns why one of its counters was enabled, but did not run."""
        return "it never got a turn on a counter; count fewer events at once, or for longer"

    def core_sentinels(self, groups: Sequence[Group]) -> list[Counter] | None:
        """Returns a counter for each kind of core of a hybrid CPU that the groups leave out.

        A sentinel's running time shows whether a thread was on its kind of core. None means that
        this back end cannot show that.
        """
        return None

    def notes(self, events: Sequence[PlannedEvent], pid: int) -> list[str]:
        """Returns what the user should know of this back end's part in counting these events."""
        return []


def count_counters(groups: Sequence[Group]) -> int:
    return sum(len(group) for group in groups)


def add_readings(counters: int, addends: Collection[Readings]) -> list[CounterReading | None]:
    """Returns the sum for each of that many counters, or None where any addend lacks a reading."""
    totals: list[CounterReading | None] = [CounterReading(0, 0, 0)] * counters
    for readings in addends:
        pairs = zip(totals, readings, strict=True)
        totals = [total.plus(more) if total and more else None for total, more in pairs]
    return totals
