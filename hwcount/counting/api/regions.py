"""`hwcount.Regions`: totals for named parts of a program, cheap enough for inner loops."""

import errno
import functools
import inspect
import os
import threading
import weakref
from collections.abc import Callable
from dataclasses import asdict, dataclass
from typing import TYPE_CHECKING, Any, ParamSpec, Self, TypeVar, overload

from hwcount.counting.api.blocks import Names, flattened
from hwcount.counting.backends.meters import open_thread_counters
from hwcount.counting.counts import REGION_KEYS, REGION_THREAD_KEYS, SCHEMA, Counts
from hwcount.counting.plan import Missing, make_plan
from hwcount.counting.region_rows import RegionVisitTotals, region_rows, summed, thread_rows
from hwcount.counting.render.html import regions_html
from hwcount.counting.render.text import closing_lines, row_table
from hwcount.counting.scope import scope_of
from hwcount.counting.tally import Tally, event_counts
from hwcount.errors import EventUnavailable, NotMeasured, UsageError
from hwcount.kernel.perf.counters import RegionTotals, enter_region, leave_region

if TYPE_CHECKING:
    import pandas as pd

Arguments = ParamSpec("Arguments")
Result = TypeVar("Result")
_Key = tuple[str, int, str]  # the region, and the thread's id and name


class _Slot:
    __slots__ = ("__weakref__", "value")
    value: Any


class _PerThread:
    """Each thread's value is `local.slot.value`. It goes when the thread ends or this is dropped.
    A bare threading.local would, without the GIL, keep counters open until the next collection."""

    def __init__(self) -> None:
        self.local = threading.local()
        self._slots: weakref.WeakSet[_Slot] = weakref.WeakSet()

    def keep(self, value: Any) -> None:
        slot = self.local.slot = _Slot()
        slot.value = value
        self._slots.add(slot)

    def __del__(self) -> None:
        for slot in self._slots:
            del slot.value


@dataclass
class _Page:
    """What one process has counted since the last reset."""

    counters: _PerThread
    totals: list[tuple[_Key, RegionTotals]]


class _Book:
    """Every thread's totals. Regions refer to this, so that dropping them frees all at once."""

    def __init__(self, names: list[str], missing: Missing, kernel: bool) -> None:
        self.plan = make_plan(names, missing, kernel)
        self.closed = False
        self.start_afresh()

    def start_afresh(self) -> None:
        # One assignment, so that no thread sees half of a reset.
        self._pages: dict[int, _Page] = {}

    def _page(self) -> _Page:
        """A forked child has one of its own."""
        pages, pid = self._pages, os.getpid()
        for ancestor in pages.copy().keys() - {pid}:
            pages.pop(ancestor, None)
        return pages.get(pid) or pages.setdefault(pid, _Page(_PerThread(), []))

    def close(self) -> None:
        self.closed = True
        for page in self._pages.copy().values():
            page.counters = _PerThread()

    def handle(self, region: str) -> Any:
        page = self._page()
        opened = page.counters
        if self.closed:
            raise UsageError("these regions are closed")
        if not hasattr(opened.local, "slot"):
            opened.keep(open_thread_counters(self.plan))
        counters = opened.local.slot.value
        # No two handles share totals: any thread may drop the older, which frees their visits.
        totals = RegionTotals(counters.words)
        key = (region, threading.get_native_id(), threading.current_thread().name)
        page.totals.append((key, totals))
        return totals.handle(counters)

    def visits(self) -> list[RegionVisitTotals]:
        found: dict[_Key, RegionVisitTotals] = {}
        for key, totals in self._page().totals.copy():
            calls, words = totals.read()
            if earlier := found.get(key):
                calls += earlier.calls
                words = [a + b for a, b in zip(words, earlier.words, strict=True)]
            region, tid, thread = key
            found[key] = RegionVisitTotals(region, os.getpid(), tid, thread, calls, words)
        return [visits for visits in found.values() if visits.calls]


class Region:
    __slots__ = ("_book", "_name", "handles")

    def __init__(self, book: _Book, name: str) -> None:
        self._book, self._name, self.handles = book, name, _PerThread()

    def __enter__(self) -> None:
        try:
            if not enter_region(self.handles.local.slot.value):
                return
        except AttributeError:
            pass
        # The first visit of this thread, or of this process after a fork.
        # A reset replaces `handles` last, so one from before it is never kept among the new.
        handles = self.handles
        handle = self._book.handle(self._name)
        handles.keep(handle)
        if failure := enter_region(handle):
            raise EventUnavailable(f"cannot read the counters: {os.strerror(-failure)}")

    def __exit__(self, kind: object, error: object, traceback: object) -> None:
        try:
            failure = leave_region(self.handles.local.slot.value)
        except AttributeError:
            return  # closed or reset meanwhile
        # A visit that began before a fork or a reset, or in another thread, is not counted.
        if failure and -failure not in (errno.ECHILD, errno.EINVAL):
            raise EventUnavailable(f"cannot read the counters: {os.strerror(-failure)}")

    def __call__(self, function: Callable[Arguments, Result]) -> Callable[Arguments, Result]:
        lazy = (
            inspect.iscoroutinefunction,
            inspect.isgeneratorfunction,
            inspect.isasyncgenfunction,
        )
        if any(test(function) for test in lazy):
            raise UsageError(f"{function!r} returns before it works; use `with` inside it")

        @functools.wraps(function)
        def counted(*args: Arguments.args, **kwargs: Arguments.kwargs) -> Result:
            with self:
                return function(*args, **kwargs)

        return counted


class Regions:
    """`with regions("solve"):`, `@regions("solve")` or `@regions`, in any thread.

    A region counts the thread that enters it, and includes the regions inside it.
    A forked child starts with none.
    """

    def __init__(self, *names: Names, missing: Missing = "raise", kernel: bool = False) -> None:
        self._book = _Book(flattened(names), missing, kernel)
        self._regions: dict[Any, Region] = {}

    @overload
    def __call__(self, name: str) -> Region: ...
    @overload
    def __call__(self, name: Callable[Arguments, Result]) -> Callable[Arguments, Result]: ...
    def __call__(self, name: Any) -> Any:
        try:
            return self._regions[name]
        except (KeyError, TypeError):
            pass
        if callable(name):
            return self(getattr(name, "__qualname__", repr(name)))(name)
        if not isinstance(name, str):
            raise UsageError(f"a region is named by a string, not by {name!r}")
        return self._regions.setdefault(name, Region(self._book, name))

    def _tally(self, visits: list[RegionVisitTotals]) -> Tally:
        plan = self._book.plan
        seconds, readings = summed(plan, visits)
        rows = thread_rows(plan, visits)
        events, scope = event_counts(plan, readings), scope_of(plan, "regions")
        regions = region_rows(plan, visits)
        return Tally(seconds, events, rows, plan.notes, regions, rows, scope=scope)

    def __getitem__(self, region: str) -> Counts:
        if not (visits := [own for own in self._book.visits() if own.region == region]):
            raise NotMeasured(f"no visit to a region called {region!r} has ended")
        return Counts(self._tally(visits))

    @property
    def missing(self) -> dict[str, str]:
        return Counts(self._tally([])).missing

    def to_frame(self, per_thread: bool = False) -> "pd.DataFrame":
        """A row for each region, or for each region in each thread."""
        from hwcount.counting.render.frames import row_frame

        plan, visits = self._book.plan, self._book.visits()
        rows = (thread_rows if per_thread else region_rows)(plan, visits)
        keys = REGION_THREAD_KEYS if per_thread else REGION_KEYS
        return row_frame(rows, keys, [event.name for event in plan.events])

    @property
    def per_thread(self) -> "pd.DataFrame":
        return self.to_frame(per_thread=True)

    def to_dict(self) -> dict[str, Any]:
        tally = asdict(self._tally(self._book.visits()))
        keys = ("regions", "region_threads", "notes", "scope")
        return {"schema": SCHEMA, **{key: tally[key] for key in keys}}

    def _drop_handles(self) -> None:
        for region in self._regions.copy().values():
            region.handles = _PerThread()

    def reset(self) -> None:
        """Forget all totals, and the visits that are under way."""
        self._book.start_afresh()
        self._drop_handles()

    def close(self) -> None:
        """Close every thread's counters. The totals stay readable."""
        self._book.close()
        self._drop_handles()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def __repr__(self) -> str:
        tally = self._tally(self._book.visits())
        table = row_table(tally.regions) or ["No region has ended."]
        return "\n".join(table + closing_lines(tally))

    def _repr_html_(self) -> str:
        return regions_html(self._tally(self._book.visits()))
