"""Sampling a live process, from opening its events to its capture."""

import os
import platform
import resource
import time
from collections.abc import Collection, Iterator, Sequence
from contextlib import ExitStack, closing, suppress
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Protocol

from hwcount._util import launchers
from hwcount._util.progress import Progress
from hwcount.data.capabilities import Capabilities
from hwcount.data.doubts import Cause, Doubt
from hwcount.data.run import Run
from hwcount.errors import SourceUnavailable, UsageError
from hwcount.events.host import core_kinds
from hwcount.kernel.host.cpusets import cpuset_of
from hwcount.kernel.host.topology import cache_line_size, cpu_nodes
from hwcount.kernel.perf.attr import DUMMY, EventKey, Flag, can_leave_children_out, open_error
from hwcount.kernel.perf.counters import reference_ticks
from hwcount.kernel.perf.drain import RingDrainer
from hwcount.kernel.perf.refusals import DENIALS, NO_LOCKED_MEMORY, explain_refusal
from hwcount.kernel.perf.rings import RingMemoryError, Rings
from hwcount.kernel.process.descendants import descendants, own_descendants_seconds
from hwcount.kernel.process.procfs import proc_folder
from hwcount.kernel.process.programs import MissedPrograms
from hwcount.kernel.process.threads import open_on_threads
from hwcount.kernel.shared.signal_ring import SignalRing
from hwcount.process_map.address_spaces import Processes, current_mappings
from hwcount.process_map.binaries import open_if_unchanged
from hwcount.process_map.capture import Capture
from hwcount.sources.live.hardware_gaps import (
    period_scales,
    with_multiplexing,
    with_silence_explained,
)
from hwcount.sources.live.sampler import Sampler
from hwcount.sources.live.signal import with_unreached
from hwcount.sources.live.spool import Spool
from hwcount.sources.stream.spe import SpeClock, SpeTrace
from hwcount.sources.stream.to_capture import Stream, assemble

_OWN_MOUNTS = "/proc/self/ns/mnt"
_NOTABLE_SECONDS = 0.03  # of user time, which the kernel counts in hundredths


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
    @property
    def doubts(self) -> Sequence[Doubt]: ...


def describe_run(
    source: str,
    capabilities: Capabilities,
    target: Ended,
    seconds: float,
    cpus: int,
    notes: list[str],
) -> Run:
    return Run(
        source=source,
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


def _faults_of_ended_children() -> int:
    """Every child adds to this, however brief it is."""
    return resource.getrusage(resource.RUSAGE_CHILDREN).ru_minflt


def _root_of(pid: int) -> str:
    """A process in a container names its files from its own root."""
    with suppress(OSError):
        root = proc_folder(pid) / "root"
        if not (root.samefile("/") and root.with_name("ns").joinpath("mnt").samefile(_OWN_MOUNTS)):
            return str(root)
    return "/"


class Session:
    """Samples from now on, or from the exec of a command that is still paused. The signal source
    needs the `signal_ring` that the command was told of. With `children`, those of a running
    process are sampled too."""

    def __init__(
        self,
        sampler: Sampler,
        pid: int,
        paused: bool,
        leave_out: Collection[int] = (),
        signal_ring: SignalRing | None = None,
        children: bool = True,
    ) -> None:
        self._sampler, self._pid, self._processes = sampler, pid, Processes()
        self._doubts: list[Doubt] = []
        self._children: list[int] = []
        self._running_parts: dict[EventKey, float] = {}
        self._children_seconds: float | None = None  # if they cannot be sampled
        by_signals = sampler.source == "signal"
        if children and not paused and by_signals:
            self._children_seconds = own_descendants_seconds()
            self._children_faults = _faults_of_ended_children()
        elif children and not paused:
            self._find_children()
        with ExitStack() as cleanup:
            try:
                self._start_sampling(paused, children, leave_out, signal_ring, cleanup)
            except SourceUnavailable as error:
                if not sampler.fallback:
                    raise
                cleanup.close()
                note = f"The timer source was used, because the hardware source failed: {error}."
                self._sampler = replace(sampler.fallback, notes=(note, *sampler.fallback.notes))
                self._start_sampling(paused, children, leave_out, signal_ring, cleanup)
            self._start = (reference_ticks(), time.monotonic_ns())
            self._wall_offset = time.time_ns() - self._start[1]
            try:
                self._cpus, self._root = len(os.sched_getaffinity(pid)), _root_of(pid)
                if not paused:
                    self._begin()
            except (ProcessLookupError, FileNotFoundError):
                raise UsageError(f"process {pid} has ended") from None
            self._cleanup = cleanup.pop_all()

    def _start_sampling(
        self,
        paused: bool,
        children: bool,
        leave_out: Collection[int],
        signal_ring: SignalRing | None,
        cleanup: ExitStack,
    ) -> None:
        by_signals = self._sampler.source == "signal"
        self.spool = cleanup.enter_context(closing(Spool(self._sampler)))
        self._pump = RingDrainer(self.spool.layout, self.spool.file, reads_maps=by_signals)
        cleanup.callback(self._pump.close)
        self._rings: Rings | SignalRing = (
            signal_ring or SignalRing()
            if by_signals
            else self._open(paused, children, {self._pump.tid, *leave_out})
        )
        cleanup.callback(self._rings.close)
        cleanup.callback(self._pump.close)  # before its rings go
        if isinstance(self._rings, Rings):
            self.spool.learn_events(self._rings)
        self._pump.start(self._rings.handles, follows_threads=by_signals and not paused)

    def _find_children(self) -> None:
        """Those that it has already. Later ones inherit the events."""
        denied = 0
        for child in set(descendants(self._pid)) - {os.getpid()}:
            if not (error := open_error([DUMMY], tid=child)):
                self._children.append(child)
            elif error.errno in DENIALS:
                denied += 1
        if denied:
            message = f"Child processes that are another user's were not sampled: {denied}."
            self._doubts.append(Doubt(Cause.UNSEEN_CODE, message))

    def _begin(self) -> None:
        if isinstance(self._rings, SignalRing):
            self._rings.sample_own_threads(but=self._pump.tid)
        else:
            self._rings.enable()
            self._processes.begin(self._pid, 0, current_mappings(self._pid))
            for child in self._children:
                with suppress(FileNotFoundError, ProcessLookupError, PermissionError):
                    self._processes.begin(child, 0, current_mappings(child))

    def _open(self, paused: bool, children: bool, leave_out: set[int]) -> Rings:
        own = self._pid == os.getpid()
        flags = Flag.INHERIT | Flag.ENABLE_ON_EXEC * paused
        if not children and can_leave_children_out():
            flags |= Flag.INHERIT_THREAD
        cpus = cpuset_of(self._pid).union(*map(cpuset_of, self._children))
        open_rings = partial(
            Rings, self._sampler.groups, cpus=cpus, flags=flags, aux=self._sampler.has_aux
        )
        try:
            if paused:
                return open_rings([self._pid])
            rings, missed = open_on_threads(
                self._pid, lambda tids: open_rings(tids - leave_out), self._children
            )
        except ProcessLookupError:
            raise UsageError(f"process {self._pid} has ended") from None
        except RingMemoryError as error:
            raise SourceUnavailable(NO_LOCKED_MEMORY) from error
        except OSError as error:
            raise SourceUnavailable(
                explain_refusal(error, None if paused or own else self._pid)
            ) from error
        if missed:
            message = f"Threads that were born as sampling began may have been missed: {missed}."
            self._doubts.append(Doubt(Cause.UNSEEN_CODE, message))
        return rings

    def activity(self) -> int | None:
        """Of a command: None unless some thread of it is known to live, and otherwise a number that
        grows with the samples."""
        if isinstance(self._rings, Rings) and self._rings.has_threads():
            return self.spool.size
        return None

    def stop(self) -> None:
        self._rings.disable()
        self._end = (reference_ticks(), time.monotonic_ns())
        self._pump.close()
        if isinstance(self._rings, Rings):
            self._running_parts = self._rings.running_parts()
        self._rings.close()
        self._doubts += self._stopping_doubts()

    def _stopping_doubts(self) -> Iterator[Doubt]:
        if failure := self._pump.failure:
            yield Doubt(
                Cause.DROPPED,
                f"Later samples were dropped: {failure}. "
                "Set TMPDIR to a folder with room, or lower the frequency.",
            )
        if self._pump.has_untold_losses:
            yield Doubt(
                Cause.DROPPED,
                "An unknown number of samples were lost, because hwcount was stopped or fell "
                "behind and a buffer filled up.",
            )
        if self._children_seconds is None:
            return
        if (seconds := own_descendants_seconds() - self._children_seconds) > _NOTABLE_SECONDS:
            yield Doubt(
                Cause.UNSEEN_CODE,
                f"Child processes worked for {seconds:.2f} s, and in a `with` block the signal "
                "source cannot follow them. Run the program under `hwcount sharing` instead.",
            )
        elif _faults_of_ended_children() > self._children_faults:
            yield Doubt(
                Cause.UNSEEN_CODE,
                "The block ran child processes, and the signal source cannot follow what they may "
                "have left running. Run the program under `hwcount sharing` instead.",
            )

    def capture(
        self,
        target: Ended,
        notes: Sequence[str],
        progress: Progress,
        missed_programs: Sequence[MissedPrograms] = (),
    ) -> Capture:
        sampler, notes = self._sampler, [*self._sampler.notes, *notes]
        if self._pump.denied:
            notes.append(
                "Reading the program's memory is not permitted (kernel.yama.ptrace_scope or a "
                "seccomp filter), so heap blocks have no names and JIT code is not decoded."
            )
        seconds = (self._end[1] - self._start[1]) / 1e9
        run = describe_run(sampler.source, sampler.capabilities, target, seconds, self._cpus, notes)
        run = replace(run, doubts=[*sampler.doubts, *self._doubts, *run.doubts])
        run = with_multiplexing(run, self._running_parts)
        if isinstance(self._rings, SignalRing):
            run = replace(run, lost=self._rings.lost)
        spe = None
        if sampler.has_aux:
            clock = SpeClock.through(self._start, self._end)
            spe = SpeTrace(clock, core_kinds()[0].cpu, sampler.spe_period, has_own_ids=False)
        root = self._root if Path(self._root).exists() else "/"
        stream = Stream(
            chunks=self.spool.chunks,
            size=self.spool.size,
            processes=self._processes,
            open_image=partial(open_if_unchanged, root, self._wall_offset),
            start=self._start[1],
            live=True,
            clock_period_ns=sampler.clock_period_ns,
            keeps_all=sampler.keeps_all,
            spe=spe,
            period_scales=period_scales(self.spool.layout.attrs, sampler, self._running_parts),
        )
        capture = assemble(run, stream, progress)
        if isinstance(self._rings, SignalRing):
            return with_unreached(capture, missed_programs, self._rings.missed)
        return with_silence_explained(capture) if sampler.capabilities.latency else capture

    def close(self) -> None:
        self._cleanup.close()
