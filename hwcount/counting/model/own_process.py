"""The model's counts of this very process."""

import os
import threading
from collections.abc import Collection, Sequence
from pathlib import Path

from hwcount.counting.backends.base import ProcessReadings, Readings
from hwcount.counting.model.readings import LOST, add_counts, readings_of, several_threads_notes
from hwcount.errors import EventUnavailable, SourceUnavailable
from hwcount.kernel.process.procfs import proc_id
from hwcount.kernel.process.threads import thread_ids
from hwcount.kernel.shared import own_model
from hwcount.kernel.shared.count_kinds import ModelSettings
from hwcount.kernel.shared.ledger import CountedThread
from hwcount.kernel.shared.translator_channel import Departure
from hwcount.launch.translated import describe_departure, why_not_translated
from hwcount.translation.process import start_lasting_translator

_TRY_STAT = "Run the script under `hwcount stat --source model`"


def _is_traced() -> bool:
    return b"\nTracerPid:\t0\n" not in Path("/proc/self/status").read_bytes()


def why_not_modelled(pid: int) -> str | None:
    """Returns why the model cannot count in a running process, with what to do, or None."""
    if pid not in (0, os.getpid()):
        return (
            "the model cannot enter another process that is running. Start that program under "
            "`hwcount stat --source model`"
        )
    if own_model.has_translator():
        return None
    if reason := why_not_translated():
        remedy = "Use a Python with the GIL" if "free-threaded" in reason else _TRY_STAT
        return f"a block cannot be modelled, because {reason}. {remedy}"
    if _is_traced():
        reason = "a debugger or another tracer is watching this process"
        return f"a block cannot be modelled, because {reason}. Run the program without it"
    if proc_id(os.getpid()) != os.getpid():
        reason = "/proc belongs to another PID namespace"
        return f"a block cannot be modelled, because {reason}. {_TRY_STAT}"
    return None


_starting_by_pid: dict[int, threading.Lock] = {}


def prepare() -> None:
    """Makes this process ready to take a hold on the model."""
    with _starting_by_pid.setdefault(os.getpid(), threading.Lock()):
        try:
            if not own_model.has_translator():
                own_model.load()
                start_lasting_translator(own_model.attach)
        except (SourceUnavailable, OSError) as error:
            raise EventUnavailable(f"a block cannot be modelled: {error}") from error


def take_hold(hold: own_model.Hold) -> None:
    prepare()
    if (departure := hold.take()) is not None:
        hold.release()
        if departure is Departure.GS:
            remedy = "If `hwcount sharing` is running it, run it alone."
        else:
            remedy = f"{_TRY_STAT}, which counts what it can."
        reason = describe_departure(departure)
        raise EventUnavailable(f"this process cannot be modelled, because {reason}. {remedy}")


class OwnProcessCounters:
    """A thread that is born meanwhile counts as part of the thread that started it."""

    includes_children = False

    def __init__(
        self, settings: ModelSettings, kinds: Sequence[int], tids: Collection[int]
    ) -> None:
        self._hold = own_model.Hold(settings)
        self._kinds = kinds
        self.tids = tids
        self.notes: list[str] = []
        self._alive_at_start: Collection[int] = ()

    def start(self, tids: Sequence[int]) -> None:
        take_hold(self._hold)
        # The others were not out of reach, but had ended.
        self._alive_at_start = set(self.tids).intersection(thread_ids(os.getpid()))

    def stop(self) -> None:
        self._hold.release()

    def poll(self) -> None:
        pass

    def _counts_by_thread(
        self, threads: Sequence[CountedThread], older: int
    ) -> dict[int, list[int]]:
        """The first `older` threads were there at the start."""
        pid = os.getpid()  # under `hwcount stat`, the records of other processes are here too
        by_tid: dict[int, list[int]] = {}
        charged_tids: list[int] = []
        for index, thread in enumerate(threads):
            counts, tid = thread.counts, thread.tid
            if index >= older and 0 <= thread.parent < index and tid not in self.tids:
                tid = charged_tids[thread.parent]
            charged_tids.append(tid)
            if thread.pid == pid:
                by_tid[tid] = add_counts(by_tid[tid], counts) if tid in by_tid else counts
        return by_tid

    def read(self) -> ProcessReadings:
        at_start, latest = self._hold.snapshots()
        if latest.departure is not None:
            lost = [LOST] * len(self._kinds)
            return ProcessReadings(lost, dict.fromkeys(self.tids, lost))
        threads = list(latest.threads)
        for index, earlier in enumerate(at_start.threads):
            counts = add_counts(threads[index].counts, earlier.counts, -1)
            threads[index] = threads[index]._replace(counts=counts)
        by_tid = self._counts_by_thread(threads, len(at_start.threads))

        self.notes = several_threads_notes([one for one in threads if one.pid == os.getpid()])
        unreached = [tid for tid in self._alive_at_start if tid not in by_tid]
        if unreached:
            self.notes.append(
                f"The model could not reach {len(unreached)} of the threads, which block every "
                "signal. Their work is left out."
            )
        by_thread: dict[int, Readings] = {}
        for tid in self.tids:
            by_thread[tid] = readings_of(self._kinds, [by_tid[tid]] if tid in by_tid else [])
        total = readings_of(self._kinds, by_tid.values())
        return ProcessReadings(total, by_thread, is_partial=bool(unreached))

    def close(self) -> None:
        self._hold.release()
