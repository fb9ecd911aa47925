"""`hwcount.count` and `hwcount.EventSet`."""

import os
import threading
from collections import deque
from collections.abc import Iterable, Sequence
from typing import ClassVar, Literal, Self

from hwcount.counting.counts import Counts
from hwcount.counting.meters import ProcessMeter, ThreadMeter
from hwcount.counting.model.request import Source, count_request
from hwcount.counting.plan import Missing, Plan, make_plan
from hwcount.counting.tally import Tally, event_counts
from hwcount.errors import UsageError
from hwcount.kernel.process.threads import process_of, thread_ids
from hwcount.kernel.uncounted import uncounted, uncounted_enter, uncounted_exit

Names = str | Iterable[str]
_REHEARSALS = 12


def flatten_names(arguments: Sequence[Names]) -> list[str]:
    """Returns the events' names, which the user may give singly or in lists."""
    names: list[str] = []
    for argument in arguments:
        if isinstance(argument, Iterable) and not isinstance(argument, str):
            names += argument
        else:
            names.append(argument)
    return names


class _PerProcessLock:
    """Calling this gives the lock of the current process.

    A forked child needs its own, since the thread that held its parent's may not exist in it.
    The lock is reentrant, because a signal handler may read the counts.
    """

    def __init__(self) -> None:
        self._by_process: dict[int, threading.RLock] = {}

    def __call__(self) -> threading.RLock:
        pid = os.getpid()
        return self._by_process.get(pid) or self._by_process.setdefault(pid, threading.RLock())

    def __reduce__(self) -> tuple[type[Self], tuple[()]]:
        return type(self), ()  # a lock cannot be pickled, so a copy starts with none


class CountedBlock(Counts):
    """What `count` returns. Inside the `with` block it gives the counts so far."""

    def __init__(self, plan: Plan, scope: str, pid: int | None) -> None:
        self._plan = plan
        self._scope = scope
        self._pid = pid
        self._meter: ThreadMeter | ProcessMeter | None = None
        self._ended: Tally | None = None
        self._lock = _PerProcessLock()  # another thread may be reading as the block ends

    @property
    @uncounted
    def _tally(self) -> Tally:
        with self._lock():
            if self._meter:
                return self._meter.tally()
            if self._ended:
                return self._ended
        raise UsageError("nothing is counted yet: use `with hwcount.count(...) as counts:`")

    def __enter__(self) -> Self:
        with self._lock():
            if self._meter:
                raise UsageError("this count is already running; make another to nest them")
            self._entering_pid = os.getpid()
            if self._scope == "thread":
                self._meter = ThreadMeter(self._plan)
            else:
                pid = self._pid or self._entering_pid
                self._meter = ProcessMeter(self._plan, pid, children=False)
        return self

    def _last_tally(self, meter: ThreadMeter | ProcessMeter) -> Tally:
        if os.getpid() == self._entering_pid:
            return meter.finish()
        unread = event_counts(self._plan, [None] * len(self._plan.counters))
        notes = ["The block began in this process's parent, so it has no counts here."]
        return Tally(0, unread, [], notes, scope=meter.scope)

    def __exit__(self, *_: object) -> None:
        with self._lock():
            if not (meter := self._meter):
                return
            try:
                self._ended = self._last_tally(meter)
            except Exception:  # after Ctrl-C the meter stays, so that a second call can end well
                self._meter = None
                meter.close()
                raise
            self._meter = None
            meter.close()

    @uncounted
    def __getitem__(self, name: str) -> int | None:
        return super().__getitem__(name)

    @uncounted
    def __repr__(self) -> str:
        if self._meter or self._ended:
            return super().__repr__()
        names = ", ".join(event.name for event in self._plan.events)
        return f"<hwcount.count of {names}, not begun>"


class _ModelledBlock(CountedBlock):
    # `as counts` drops the block that had the name before, inside the new block. Freeing that would
    # take many times the instructions of an empty block, so the latest ones are kept alive.
    _latest: ClassVar[deque[CountedBlock]] = deque(maxlen=32)
    _has_rehearsed: ClassVar[bool] = False

    def _rehearse(self) -> None:
        """Python changes its code in the first runs of a function, and that needs translating too.
        This puts all of that cost into the process's first block."""
        _ModelledBlock._has_rehearsed = True
        for _ in range(_REHEARSALS):
            with _ModelledBlock(self._plan, self._scope, self._pid):
                pass

    def _enter(self) -> Self:
        if not self._has_rehearsed:
            self._rehearse()
        self._latest.append(self)
        try:
            return super().__enter__()
        except KeyboardInterrupt:  # `__exit__` will not be called
            super().__exit__()
            raise

    __enter__ = uncounted_enter(_enter)
    __exit__ = uncounted_exit(CountedBlock.__exit__)


@uncounted
def count(
    *names: Names,
    missing: Missing = "raise",
    scope: Literal["process", "thread"] = "process",
    pid: int | None = None,
    kernel: bool = False,
    source: Source | None = None,
    cache: str | None = None,
) -> CountedBlock:
    """Count events during a `with` block, in every thread of this process or of `pid`.

    Child processes are left out. With no names, count a useful set of what this machine can.
    An event that cannot be counted raises EventUnavailable, or with missing="skip" reads None.
    Only user mode is counted, unless `kernel` is set.

    `source` is "hardware", unless HWCOUNT_COUNT_SOURCE says otherwise. With "model", the block runs
    slowly under a model that needs no PMU, and `cache` may give that model's caches, as in
    "32K,8:1M,16". "auto" takes the model only if the PMU cannot count every event.
    """
    if scope not in ("process", "thread") or (scope == "thread" and pid is not None):
        raise UsageError(f"the scope is 'process', or 'thread' without a pid; not {scope!r}")
    if pid is not None and not (isinstance(pid, int) and thread_ids(pid)):
        raise UsageError(f"there is no process {pid!r}")
    if pid:
        pid = process_of(pid)  # it may be the id of any of the process's threads
    plan = make_plan(flatten_names(names), missing, kernel, pid or 0, count_request(source, cache))
    return (_ModelledBlock if plan.model else CountedBlock)(plan, scope, pid)


class EventSet:
    """Counters of the thread that starts them. `start` and `reset` count again from 0."""

    @uncounted
    def __init__(
        self,
        *names: Names,
        missing: Missing = "raise",
        kernel: bool = False,
        source: Source | None = None,
        cache: str | None = None,
    ) -> None:
        request = count_request(source, cache)
        self._plan = make_plan(flatten_names(names), missing, kernel, request=request)
        self._meter: ThreadMeter | None = None
        self._stopped: Counts | None = None
        self._state: Literal["not started", "running", "stopped", "closed"] = "not started"
        self._lock = _PerProcessLock()

    def _running_meter(self) -> ThreadMeter:
        if self._state != "running" or not self._meter:
            raise UsageError(f"the event set is {self._state}")
        return self._meter

    @uncounted
    def start(self) -> None:
        with self._lock():
            if self._state == "closed":
                raise UsageError("the event set is closed")
            if not self._meter or self._meter.tid != threading.get_native_id():
                self._meter = ThreadMeter(self._plan)
            elif self._state == "running":
                raise UsageError("the event set is already running")
            self._meter.restart()
            self._state = "running"
            self._stopped = None

    @uncounted
    def read(self) -> Counts:
        """Return the counts so far, or those at `stop`."""
        with self._lock():
            if self._stopped is not None:
                return self._stopped
            return Counts(self._running_meter().tally())

    @uncounted
    def reset(self) -> None:
        with self._lock():
            if self._state == "stopped":
                self._state = "not started"
                self._stopped = None
            elif self._state != "not started":
                self.read()  # refuses a closed set, and another thread's
                self._running_meter().restart()

    @uncounted
    def stop(self) -> Counts:
        with self._lock():
            self._stopped = Counts(self._running_meter().finish())
            self._state = "stopped"
            return self._stopped

    @uncounted
    def close(self) -> None:
        with self._lock():
            self._meter = None  # the counters close when they are dropped
            self._state = "closed"

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def __repr__(self) -> str:
        names = ", ".join(event.name for event in self._plan.events)
        return f"<EventSet of {names}, {self._state}>"
