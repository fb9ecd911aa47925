"""`hwcount.Regions`: totals for named parts of a program, cheap enough for inner loops."""

import errno
import functools
import inspect
import os
import threading
import weakref
from collections.abc import Callable
from dataclasses import asdict, dataclass
from typing import TYPE_CHECKING, Any, NamedTuple, ParamSpec, Self, TypeVar, overload

from hwcount.counting.api.blocks import Names, flatten_names
from hwcount.counting.counts import REGION_KEYS, REGION_THREAD_KEYS, SCHEMA, Counts
from hwcount.counting.meters import open_thread_counters
from hwcount.counting.model.request import Source, count_request
from hwcount.counting.plan import Missing, Plan, make_plan
from hwcount.counting.region_rows import RegionTotals, add_totals, region_rows, thread_rows
from hwcount.counting.render.html import regions_html
from hwcount.counting.render.text import closing_lines, row_table
from hwcount.counting.scope import scope_of
from hwcount.counting.tally import Tally, event_counts
from hwcount.errors import EventUnavailable, NotMeasured, UsageError
from hwcount.kernel.perf.counters import RegionAccumulator, enter_region, leave_region
from hwcount.kernel.shared.own_model import OTHER_CACHE, end_lingering
from hwcount.kernel.uncounted import uncounted, uncounted_enter, uncounted_exit

if TYPE_CHECKING:
    import pandas as pd

Arguments = ParamSpec("Arguments")
Returned = TypeVar("Returned")


class _ValueBox:
    __slots__ = ("__weakref__", "value")
    value: Any


class _PerThread:
    """Holds a value for each thread, as `local.box.value`.

    A value is freed when its thread ends or this object is dropped. Without the GIL, a bare
    threading.local would keep counters open until the next garbage collection.
    """

    def __init__(self) -> None:
        self.local = threading.local()
        self._boxes: weakref.WeakSet[_ValueBox] = weakref.WeakSet()

    def set(self, value: Any) -> None:
        box = self.local.box = _ValueBox()
        box.value = value
        self._boxes.add(box)

    def __del__(self) -> None:
        for box in self._boxes:
            del box.value


class _RegionInThread(NamedTuple):
    region: str
    tid: int
    thread: str


@dataclass
class _ProcessState:
    """What one process has opened and counted since the last reset."""

    counters: _PerThread
    accumulators: list[tuple[_RegionInThread, RegionAccumulator]]


class _RegionStore:
    """Every thread's counters and totals.

    A `Region` refers to this, and not to its `Regions`. So there is no cycle, and dropping the
    regions frees everything at once.
    """

    def __init__(self, plan: Plan) -> None:
        self.plan = plan
        self._closed = False
        self.reset()

    def reset(self) -> None:
        # One assignment, so that no thread sees half of a reset.
        self._state_by_pid: dict[int, _ProcessState] = {}

    def _own_state(self) -> _ProcessState:
        """Returns this process's state. A forked child drops its parent's, and starts afresh."""
        states, pid = self._state_by_pid, os.getpid()
        for ancestor in states.copy().keys() - {pid}:
            states.pop(ancestor, None)
        return states.get(pid) or states.setdefault(pid, _ProcessState(_PerThread(), []))

    def close(self) -> None:
        self._closed = True
        for state in self._state_by_pid.copy().values():
            state.counters = _PerThread()

    def new_handle(self, region: str) -> Any:
        """Returns a handle through which the calling thread enters and leaves the region."""
        state = self._own_state()
        opened = state.counters
        if self._closed:
            raise UsageError("these regions are closed")
        if not hasattr(opened.local, "box"):
            opened.set(open_thread_counters(self.plan))
        counters = opened.local.box.value
        # No two handles share totals: any thread may drop the older, which frees their visits.
        accumulator = RegionAccumulator(counters.words)
        key = _RegionInThread(region, threading.get_native_id(), threading.current_thread().name)
        state.accumulators.append((key, accumulator))
        return accumulator.handle(counters)

    def totals(self) -> list[RegionTotals]:
        """Returns the totals of each region in each thread that has left it at least once."""
        end_lingering()  # what follows is likely to be a report
        found: dict[_RegionInThread, RegionTotals] = {}
        for key, accumulator in self._own_state().accumulators.copy():
            calls, words = accumulator.read()
            if earlier := found.get(key):
                calls += earlier.calls
                words = [new + old for new, old in zip(words, earlier.words, strict=True)]
            found[key] = RegionTotals(key.region, os.getpid(), key.tid, key.thread, calls, words)
        return [totals for totals in found.values() if totals.calls]


class Region:
    """A context manager and a decorator. Entering and leaving are the hot path."""

    __slots__ = ("_name", "_store", "handles")

    def __init__(self, store: _RegionStore, name: str) -> None:
        self._store = store
        self._name = name
        self.handles = _PerThread()

    def __enter__(self) -> None:
        try:
            if not enter_region(self.handles.local.box.value):
                return
        except AttributeError:
            pass
        # This is the first visit of this thread, or of this process after a fork.
        # A reset replaces `handles` last, so a handle from before it is never kept among the new.
        handles = self.handles
        handle = self._store.new_handle(self._name)
        handles.set(handle)
        if failure := enter_region(handle):
            if -failure == errno.EBUSY:
                raise UsageError(OTHER_CACHE)
            raise EventUnavailable(f"cannot read the counters: {os.strerror(-failure)}")

    def __exit__(self, kind: object, error: object, traceback: object) -> None:
        try:
            failure = leave_region(self.handles.local.box.value)
        except AttributeError:
            return  # the regions were closed or reset meanwhile
        # A visit that began before a fork or a reset, or in another thread, is not counted.
        if failure and -failure not in (errno.ECHILD, errno.EINVAL):
            raise EventUnavailable(f"cannot read the counters: {os.strerror(-failure)}")

    def __call__(self, function: Callable[Arguments, Returned]) -> Callable[Arguments, Returned]:
        if (
            inspect.iscoroutinefunction(function)
            or inspect.isgeneratorfunction(function)
            or inspect.isasyncgenfunction(function)
        ):
            raise UsageError(f"{function!r} returns before it does its work; use `with` inside it")

        @functools.wraps(function)
        def counted(*args: Arguments.args, **kwargs: Arguments.kwargs) -> Returned:
            with self:
                return function(*args, **kwargs)

        return counted


class _ModelledRegion(Region):
    __slots__ = ()

    def _depth(self) -> int:
        try:
            return int(self.handles.local.box.value.depth)
        except AttributeError:
            return 0

    def _enter(self) -> None:
        depth = self._depth()
        try:
            super().__enter__()
        except KeyboardInterrupt:  # `__exit__` will not be called, and the visit holds the model
            if self._depth() > depth:
                super().__exit__(None, None, None)
            raise

    __enter__ = uncounted_enter(_enter)
    __exit__ = uncounted_exit(Region.__exit__)


class Regions:
    """`with regions("solve"):`, `@regions("solve")` or `@regions`, in any thread.

    A region counts the thread that enters it, and includes the regions inside it.
    A forked child starts with none.
    """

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
        plan = make_plan(flatten_names(names), missing, kernel, request=request)
        self._store = _RegionStore(plan)
        self._region_class = _ModelledRegion if plan.model else Region
        self._regions: dict[Any, Region] = {}

    @overload
    def __call__(self, name: str) -> Region: ...
    @overload
    def __call__(self, name: Callable[Arguments, Returned]) -> Callable[Arguments, Returned]: ...
    def __call__(self, name: Any) -> Any:
        try:
            return self._regions[name]
        except (KeyError, TypeError):
            pass
        if callable(name):
            function = name
            region: Region = self(getattr(function, "__qualname__", repr(function)))
            return region(function)
        if not isinstance(name, str):
            raise UsageError(f"a region is named by a string, not by {name!r}")
        return self._regions.setdefault(name, self._region_class(self._store, name))

    def _tally(self, totals: list[RegionTotals]) -> Tally:
        plan = self._store.plan
        seconds, readings = add_totals(plan, totals)
        by_thread = thread_rows(plan, totals)
        return Tally(
            seconds=seconds,
            events=event_counts(plan, readings),
            threads=by_thread,
            notes=plan.notes,
            regions=region_rows(plan, totals),
            region_threads=by_thread,
            scope=scope_of(plan, "regions"),
        )

    @uncounted
    def __getitem__(self, region: str) -> Counts:
        totals = [own for own in self._store.totals() if own.region == region]
        if not totals:
            raise NotMeasured(f"no visit to a region called {region!r} has ended")
        return Counts(self._tally(totals))

    @property
    def missing(self) -> dict[str, str]:
        return Counts(self._tally([])).missing

    @property
    def modelled(self) -> list[str]:
        """The events whose counts come from the model."""
        return [event.name for event in self._store.plan.events if event.modelled]

    def to_frame(self, per_thread: bool = False) -> "pd.DataFrame":
        """Return a row for each region, or for each region in each thread."""
        from hwcount.counting.render.frames import row_frame

        tally = self._tally(self._store.totals())
        if per_thread:
            return row_frame(tally.region_threads, REGION_THREAD_KEYS, tally.events)
        return row_frame(tally.regions, REGION_KEYS, tally.events)

    @property
    def per_thread(self) -> "pd.DataFrame":
        return self.to_frame(per_thread=True)

    def to_dict(self) -> dict[str, Any]:
        tally = asdict(self._tally(self._store.totals()))
        keys = ("regions", "region_threads", "notes", "scope")
        caches = {event["name"]: event["caches"] for event in tally["events"] if event["modelled"]}
        marks = {"modelled": self.modelled, "caches": caches}
        return {"schema": SCHEMA, **{key: tally[key] for key in keys}, **marks}

    def _drop_handles(self) -> None:
        for region in self._regions.copy().values():
            region.handles = _PerThread()
        end_lingering()

    def reset(self) -> None:
        """Forget all totals, and the visits that are under way."""
        self._store.reset()
        self._drop_handles()

    def close(self) -> None:
        """Close every thread's counters. The totals stay readable."""
        self._store.close()
        self._drop_handles()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def __repr__(self) -> str:
        tally = self._tally(self._store.totals())
        table = row_table(tally.regions, self.modelled) or ["No region has ended."]
        return "\n".join(table + closing_lines(tally))

    def _repr_html_(self) -> str:
        return regions_html(self._tally(self._store.totals()))
