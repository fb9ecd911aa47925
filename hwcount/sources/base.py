"""What every source offers to `hwcount.profiling`.

To add a source, write a module with a subclass of `Source`. Enter it in `choose.SOURCE_TABLE`, and
put its name in `defaults.SOURCES`, which the command line reads without loading any source.
"""

import platform
from abc import abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Protocol

from hwcount._util import launchers
from hwcount._util.progress import Progress
from hwcount.data.capabilities import Capabilities
from hwcount.data.doubts import Doubt
from hwcount.data.run import Run
from hwcount.errors import UsageError
from hwcount.kernel.host.topology import cache_line_size, cpu_nodes
from hwcount.kernel.process.interrupts import Interrupts
from hwcount.process_map.capture import Capture


@dataclass(frozen=True)
class SourceRequest:
    """What the user asked of a source. With no command and no pid, the target is this process."""

    source: str = "auto"
    command: Sequence[str] | None = None
    pid: int | None = None
    frequency: int | None = None
    min_latency: int | None = None
    cache: str | None = None
    line_size: int | None = None


@dataclass(frozen=True)
class Launch:
    """A command, and how to start it."""

    argv: Sequence[str]
    environment: Mapping[str, str] | None = None  # None: that of this process
    streams: Sequence[int] = ()  # input, output and errors; empty: those of this process
    timeout: float | None = None
    # Called with the pid while the command runs. It returns the seconds until its next call.
    monitor: Callable[[int], float] | None = None


class EndedTarget(Protocol):
    """What is known of a command or a process once it is no longer measured."""

    @property
    def command(self) -> list[str]: ...
    @property
    def status(self) -> int | None: ...
    @property
    def user_seconds(self) -> float | None: ...
    @property
    def notes(self) -> Sequence[str]: ...
    @property
    def doubts(self) -> Sequence[Doubt]: ...


class Watch(Protocol):
    """A measurement of this process that is under way. Call its methods in this order."""

    def stop(self) -> None: ...
    def capture(self, target: EndedTarget, progress: Progress) -> Capture: ...
    def close(self) -> None: ...


class Source(Protocol):
    """A way of seeing a program's memory accesses.

    Every source can run a command. One that can also measure a process which is already running
    overrides `attach` or `watch_own_process`. Each enters `interrupts` while its target runs.
    """

    name: str  # only for showing; later stages go by the capabilities
    capabilities: Capabilities

    @abstractmethod
    def run(self, launch: Launch, progress: Progress, interrupts: Interrupts) -> Capture:
        """Runs the command to its end, and returns what was seen of it."""

    def attach(
        self, pid: int, duration: float | None, progress: Progress, interrupts: Interrupts
    ) -> Capture:
        """Measures a process until it ends, `duration` seconds pass or the user interrupts."""
        raise needs_command(self.name)

    def watch_own_process(self) -> Watch:
        """Starts to measure this process."""
        raise needs_command(self.name)


def needs_command(source_name: str) -> UsageError:
    return UsageError(f"the {source_name} source must start the program itself: give a command")


def describe_run(
    source_name: str,
    capabilities: Capabilities,
    target: EndedTarget,
    seconds: float,
    cpus: int,
    notes: Sequence[str],
) -> Run:
    """Returns the facts of a run on this machine, apart from those that come from its samples."""
    return Run(
        source=source_name,
        capabilities=capabilities,
        machine=platform.machine(),
        command=target.command,
        status=target.status,
        seconds=seconds,
        user_seconds=target.user_seconds,
        typical_gap_ns=None,
        cpus=cpus,
        nodes=cpu_nodes(),
        line_size=cache_line_size(),
        lost=0,
        throttled=0,
        notes=[*notes, *target.notes],
        rank=launchers.rank(),
        host=launchers.host(),
        doubts=list(target.doubts),
    )
