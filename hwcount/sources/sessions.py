"""Sampling a live process, from opening its events to its capture."""

import os
import platform
import time
from collections.abc import Collection, Sequence
from contextlib import ExitStack, closing, suppress
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Protocol

from hwcount import launchers
from hwcount.errors import SourceUnavailable, UsageError
from hwcount.events.host import core_kinds
from hwcount.kernel.counters import reference_ticks
from hwcount.kernel.event import Flag, can_leave_children_out
from hwcount.kernel.pump import Pump
from hwcount.kernel.records import Format
from hwcount.kernel.refusals import NO_LOCKED_MEMORY, explain_refusal
from hwcount.kernel.rings import RingMemoryError, Rings
from hwcount.kernel.signal_ring import SignalRing
from hwcount.kernel.threads import more_descriptors, open_on_threads
from hwcount.kernel.topology import cache_line_size, cpu_nodes, online_cpus
from hwcount.progress import Progress
from hwcount.sources.assembly import Stream, assemble
from hwcount.sources.binary_search import open_if_unchanged
from hwcount.sources.capture import Capture
from hwcount.sources.processes import Processes, current_mappings
from hwcount.sources.samplers import Sampler
from hwcount.sources.spe import SpeClock, SpeTrace
from hwcount.sources.spool import Spool
from hwcount.sources.tables import Run

_OWN_MOUNTS = "/proc/self/ns/mnt"


class Ended(Protocol):
    """What is known of a target once it is no longer sampled."""

    @property
    def command(self) -> list[str]: ...
    @property
    def status(self) -> int | None: ...
    @property
    def user_seconds(self) -> float | None: ...
    @property
    def notes(self) -> Sequence[str]: ...


def describe_run(source: str, target: Ended, seconds: float, cpus: int, notes: list[str]) -> Run:
    return Run(
        source=source,
        machine=platform.machine(),
        command=target.command,
        status=target.status,
        seconds=seconds,
        user_seconds=target.user_seconds,
        period=0,
        cpus=cpus,
        nodes=cpu_nodes(),
        line_size=cache_line_size(),
        lost=0,
        throttled=0,
        notes=[*notes, *target.notes],
        rank=launchers.rank(),
        host=launchers.host(),
    )


def _root_of(pid: int) -> str:
    """A process in a container names its files from its own root."""
    root = Path(f"/proc/{pid}/root")
    with suppress(OSError):
        if not (root.samefile("/") and root.with_name("ns").joinpath("mnt").samefile(_OWN_MOUNTS)):
            return str(root)
    return "/"


class Session:
    """Samples from now on, or from the exec of a command that is still paused. The signal source
    needs the `signal_ring` that the command was told of."""

    def __init__(
        self,
        sampler: Sampler,
        pid: int,
        paused: bool,
        leave_out: Collection[int] = (),
        signal_ring: SignalRing | None = None,
    ) -> None:
        self._sampler, self._pid, self._processes = sampler, pid, Processes()
        # SPE's own event writes no samples, so the last event's layout is everyone's. One kind of
        # core may have only an event that never samples.
        lasts = (sampler.groups(cpu)[-1][-1] for cpu in online_cpus())
        layout = Format([max(lasts, key=lambda attr: attr.period > 0)])
        by_signals = sampler.source == "signal"
        with ExitStack() as cleanup:
            self.spool = cleanup.enter_context(closing(Spool(layout)))
            self._pump = Pump(layout, self.spool.file.fileno(), reads_maps=by_signals)
            cleanup.callback(self._pump.close)
            self._rings: Rings | SignalRing = (
                signal_ring or SignalRing()
                if by_signals
                else self._open(paused, {self._pump.tid, *leave_out})
            )
            cleanup.callback(self._rings.close)
            cleanup.callback(self._pump.close)  # before its rings go
            self._pump.start(self._rings.handles, follows_threads=by_signals and not paused)
            self._start = (reference_ticks(), time.monotonic_ns())
            self._wall_offset = time.time_ns() - self._start[1]
            try:
                self._cpus, self._root = len(os.sched_getaffinity(pid)), _root_of(pid)
                if not paused:
                    self._begin()
            except (ProcessLookupError, FileNotFoundError):
                raise UsageError(f"process {pid} has ended") from None
            self._cleanup = cleanup.pop_all()

    def _begin(self) -> None:
        if isinstance(self._rings, SignalRing):
            self._rings.sample_own_threads(but=self._pump.tid)
        else:
            self._rings.enable()
            self._processes.begin(self._pid, 0, current_mappings(self._pid))

    def _open(self, paused: bool, leave_out: set[int]) -> Rings:
        own = self._pid == os.getpid()
        flags = Flag.INHERIT | Flag.ENABLE_ON_EXEC * paused
        flags |= Flag.INHERIT_THREAD * (own and can_leave_children_out())
        groups, aux = self._sampler.groups, self._sampler.source == "spe"
        try:
            with more_descriptors():
                return open_on_threads(
                    self._pid, lambda tids: Rings(groups, tids - leave_out, flags, aux)
                )[0]
        except ProcessLookupError:
            raise UsageError(f"process {self._pid} has ended") from None
        except RingMemoryError as error:
            raise SourceUnavailable(NO_LOCKED_MEMORY) from error
        except OSError as error:
            raise SourceUnavailable(
                explain_refusal(error, None if paused or own else self._pid)
            ) from error

    def stop(self) -> None:
        self._rings.disable()
        self._end = (reference_ticks(), time.monotonic_ns())
        self._pump.close()
        self._rings.close()

    def capture(self, target: Ended, notes: Sequence[str], progress: Progress) -> Capture:
        sampler, notes = self._sampler, [*self._sampler.notes, *notes]
        if failure := self._pump.failure:
            notes.append(
                f"Later samples were dropped: {failure}. "
                "Set TMPDIR to a folder with room, or lower the frequency."
            )
        if self._pump.denied:
            notes.append(
                "Reading the program's memory is not permitted (kernel.yama.ptrace_scope or a "
                "seccomp filter), so heap blocks have no names and JIT code is not decoded."
            )
        seconds = (self._end[1] - self._start[1]) / 1e9
        run = describe_run(sampler.source, target, seconds, self._cpus, notes)
        if isinstance(self._rings, SignalRing):
            run = replace(run, lost=self._rings.lost)
        spe = None
        if sampler.source == "spe":
            spe = SpeTrace(SpeClock.through(self._start, self._end), core_kinds()[0].cpu)
        root = self._root if Path(self._root).exists() else "/"
        stream = Stream(
            chunks=self.spool.chunks,
            size=self.spool.size,
            processes=self._processes,
            open_image=partial(open_if_unchanged, root, self._wall_offset),
            start=self._start[1],
            live=True,
            keeps_all=sampler.keeps_all,
            spe=spe,
        )
        return assemble(run.sampled(sampler.period, sampler.knows), stream, progress)

    def close(self) -> None:
        self._cleanup.close()
