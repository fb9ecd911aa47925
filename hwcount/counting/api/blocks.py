"""`hwcount.count` and `hwcount.EventSet`."""

import os
import threading
from collections.abc import Iterable, Sequence
from contextlib import closing
from typing import Literal, Self

from hwcount.counting.backends.meters import ProcessMeter, ThreadMeter
from hwcount.counting.counts import Counts
from hwcount.counting.plan import Missing, Plan, make_plan
from hwcount.counting.tally import Tally, event_counts
from hwcount.errors import UsageError
from hwcount.kernel.process.threads import process_of, thread_ids

Names = str | Iterable[str]


def flattened(names: Sequence[Names]) -> list[str]:
    lists = (
        some if isinstance(some, Iterable) and not isinstance(some, str) else [some]
        for some in names
    )
    return [name for some in lists for name in some]


class _Lock:
    """A forked child has its own, since the thread that held its parent's may not have come along.
    It is reentrant, because a signal handler may read the counts."""

    def __init__(self) -> None:
        self._by_process: dict[int, threading.RLock] = {}

    def __call__(self) -> threading.RLock:
        pid = os.getpid()
        return self._by_process.get(pid) or self._by_process.setdefault(pid, threading.RLock())

    def __reduce__(self) -> tuple[type[Self], tuple[()]]:
        return type(self), ()


class CountedBlock(Counts):
    """Inside the block it gives the counts so far."""

    def __init__(self, plan: Plan, scope: str, pid: int | None) -> None:
        self._plan, self._scope, self._pid = plan, scope, pid
        self._meter: ThreadMeter | ProcessMeter | None = None
        self._ended: Tally | None = None
        self._lock = _Lock()  # another thread may be reading as the block ends

    @property
    def _tally(self) -> Tally:
        with self._lock():
            if tally := self._meter.tally() if self._meter else self._ended:
                return tally
        raise UsageError("nothing is counted yet: use `with hwcount.count(...) as counts:`")

    def __enter__(self) -> Self:
        with self._lock():
            if self._meter:
                raise UsageError("this count is already running; make another to nest them")
            self._owner = os.getpid()
            if self._scope == "thread":
                self._meter = ThreadMeter(self._plan)
            else:
                self._meter = ProcessMeter(self._plan, self._pid or self._owner, children=False)
        return self

    def __exit__(self, *_: object) -> None:
        with self._lock():
            meter, self._meter = self._meter, None
            assert meter
            self._end(meter)

    def _end(self, meter: ThreadMeter | ProcessMeter) -> None:
        with closing(meter):
            if os.getpid() == self._owner:
                self._ended = meter.tally()
            else:
                unread = event_counts(self._plan, [None] * len(self._plan.natives))
                notes = ["The block began in this process's parent."]
                self._ended = Tally(0, unread, [], notes, scope=meter.scope)

    def __repr__(self) -> str:
        if self._meter or self._ended:
            return super().__repr__()
        return f"<hwcount.count of {', '.join(e.name for e in self._plan.events)}, not begun>"


def count(
    *names: Names,
    missing: Missing = "raise",
    scope: Literal["process", "thread"] = "process",
    pid: int | None = None,
    kernel: bool = False,
) -> CountedBlock:
    """Count events during a `with` block, in every thread of this process or of `pid`.

    Child processes are left out. With no names, count a useful set of what this machine can.
    An event that cannot be counted raises EventUnavailable, or with missing="skip" reads None.
    Only user mode is counted, unless `kernel` is set.
    """
    if scope not in ("process", "thread") or (scope == "thread" and pid is not None):
        raise UsageError(f"the scope is 'process', or 'thread' without a pid; not {scope!r}")
    if pid is not None and not (isinstance(pid, int) and thread_ids(pid)):
        raise UsageError(f"there is no process {pid!r}")
    pid = pid and process_of(pid)
    return CountedBlock(make_plan(flattened(names), missing, kernel, pid or 0), scope, pid)


class EventSet:
    """Counters of the thread that starts them. `start` and `reset` count again from 0."""

    def __init__(self, *names: Names, missing: Missing = "raise", kernel: bool = False) -> None:
        self._plan = make_plan(flattened(names), missing, kernel)
        self._meter: ThreadMeter | None = None
        self._stopped: Counts | None = None
        self._state = "not started"
        self._lock = _Lock()

    def _running(self) -> ThreadMeter:
        if self._state != "running" or not self._meter:
            raise UsageError(f"the event set is {self._state}")
        return self._meter

    def start(self) -> None:
        with self._lock():
            if self._state == "closed":
                raise UsageError("the event set is closed")
            ours = self._meter is not None and self._meter.tid == threading.get_native_id()
            if self._state == "running" and ours:
                raise UsageError("the event set is already running")
            if not self._meter or not ours:
                self._meter = ThreadMeter(self._plan)
            self._state, self._stopped = "running", None
            self._meter.restart()

    def read(self) -> Counts:
        """The counts so far, or those at `stop`."""
        with self._lock():
            return Counts(self._running().tally()) if self._stopped is None else self._stopped

    def reset(self) -> None:
        with self._lock():
            if self._state == "stopped":
                self._state, self._stopped = "not started", None
            elif self._state != "not started":
                self.read()  # refuses a closed set, and another thread's
                self._running().restart()

    def stop(self) -> Counts:
        with self._lock():
            self._stopped, self._state = Counts(self._running().tally()), "stopped"
            return self._stopped

    def close(self) -> None:
        with self._lock():
            self._meter, self._state = None, "closed"  # the counters close when dropped

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def __repr__(self) -> str:
        return f"<EventSet of {', '.join(e.name for e in self._plan.events)}, {self._state}>"
