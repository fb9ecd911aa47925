"""A thread that looks at the program's variables now and then."""

from __future__ import annotations

import _signal  # type: ignore[import-not-found]
import _thread
import os
import sys
import time

from .arrays import array_type, arrays_in, arrays_in_globals
from .objects import objects_in, thread_arguments
from .variables import is_users, main_variables, users_scopes

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterable
    from types import FrameType
    from typing import Any

    from .variables import Scope

_MIN_PAUSE_SECONDS = 0.05
_PAUSES_PER_LOOK = 100  # so that looking takes a hundredth of a CPU at most
_LATE_NS = 200_000_000
_MAX_SIGHTINGS = 20_000
_FOR_EVER = (1 << 63) - 1
_ENDING_SECONDS = 0.001
_MAX_ENDING_POLLS = 1000


def has_gil() -> bool:
    return getattr(sys, "_is_gil_enabled", lambda: True)()


def _threads() -> dict[int, Any]:
    """Returns the threads that the `threading` module knows, without taking its lock."""
    known = getattr(sys.modules.get("threading"), "_active", {}).copy()
    return {number: one for number, one in known.items() if getattr(one, "_native_id", None)}


def _others_frames() -> dict[int, FrameType]:
    frames = sys._current_frames()
    # This frame must not hold itself, or its variables would outlive it.
    frames.pop(_thread.get_ident(), None)
    return frames


def _distinct(scopes: list[Scope]) -> list[Scope]:
    return list({id(scope): scope for scope in scopes}.values())


def _globals_and_local_arrays() -> tuple[list[Scope], list[tuple[object, ...]]]:
    """It lets go of the program's frames and locals before the slower work on the globals."""
    all_globals, arrays = [main_variables()], []
    for frame in _others_frames().values() if array_type() else ():
        globals_, locals_ = users_scopes(frame)
        all_globals += globals_
        arrays += [one for scope in locals_ for one in arrays_in(scope, scope)]
    return _distinct(all_globals), arrays


class _Sightings:
    """For each thing, the times of the look before it came, of its first and last, and of the look
    after it went. There is also whether the first was late."""

    def __init__(self, keeps_glimpses: bool) -> None:
        self._keeps_glimpses = keeps_glimpses
        self._present: dict[tuple[object, ...], tuple[int, int, bool]] = {}
        self._gone: list[tuple[object, ...]] = []
        self._latest = 0
        self.is_full = False

    def add(self, things: Iterable[tuple[object, ...]], now: int, is_late: bool) -> None:
        earlier = self._present
        self._present = {one: earlier.get(one, (self._latest, now, is_late)) for one in things}
        for thing, (before, first, was_late) in earlier.items():
            if thing not in self._present and (self._keeps_glimpses or first < self._latest):
                self.is_full = len(self._gone) >= _MAX_SIGHTINGS
                if not self.is_full:
                    self._gone.append((thing, before, first, self._latest, now, was_late))
        self._latest = now

    def all(self) -> list[tuple[object, ...]]:
        return self._gone + [
            (thing, before, first, self._latest, _FOR_EVER, was_late)
            for thing, (before, first, was_late) in self._present.items()
        ]


class Watcher:
    def __init__(self, finds_arrays: bool) -> None:
        self._finds_arrays = finds_arrays
        self._arrays = _Sightings(keeps_glimpses=True)
        self._objects = _Sightings(keeps_glimpses=False)
        self._places: dict[tuple[object, ...], int] = {}  # how often each thread was at each line
        self._words: set[str] = set()  # that the threads' code uses
        self._thread_names: dict[int, str] = {}
        self._problems: set[str] = set()
        self._stopping = _thread.allocate_lock()
        self._running = _thread.allocate_lock()
        self._tid = 0
        self._pid = os.getpid()
        self._due = 0

    def start(self) -> None:
        self._stopping.acquire()
        self._running.acquire()
        # The thread takes this mask, and so none of the program's signals.
        mask = _signal.pthread_sigmask(_signal.SIG_BLOCK, _signal.valid_signals())
        try:
            _thread.start_new_thread(self._keep_looking, ())
        except RuntimeError:
            self._problems.add("no_thread")
            self._running.release()
        finally:
            _signal.pthread_sigmask(_signal.SIG_SETMASK, mask)
        if sys.version_info >= (3, 12):  # which warns of a fork in a process with threads
            _started.add(self)

    def _keep_looking(self) -> None:
        self._tid = _thread.get_native_id()
        pause = _MIN_PAUSE_SECONDS
        while True:
            self._due = time.monotonic_ns() + int(pause * 1e9)
            if self._stopping.acquire(timeout=pause):
                break
            began = time.thread_time()
            self._look()
            pause = max(_MIN_PAUSE_SECONDS, _PAUSES_PER_LOOK * (time.thread_time() - began))
        self._running.release()

    def _end_thread(self) -> bool:
        """Returns whether it was running."""
        if os.getpid() != self._pid or not self._running.locked():
            return False
        if self._stopping.locked():
            self._stopping.release()
        with self._running:
            return True

    def end_for_fork(self) -> None:
        if _thread.get_native_id() != self._tid and self._end_thread():
            self._problems.add("forked")
            for _ in range(_MAX_ENDING_POLLS):
                if not os.path.exists(f"/proc/self/task/{self._tid}"):
                    break
                time.sleep(_ENDING_SECONDS)

    def stop(self) -> None:
        _started.discard(self)
        self._end_thread()
        self._look()

    def _note_place(self, thread: Any, frame: FrameType) -> None:
        code = frame.f_code
        place = None
        if is_users(frame):
            self._words.update(code.co_names)
            last = max(line or 0 for _, _, line in code.co_lines())
            place = code.co_qualname, code.co_filename, code.co_firstlineno, last, frame.f_lineno
        key = thread._native_id, place
        self._places[key] = self._places.get(key, 0) + 1

    def _scopes_without_gil(self, frames: dict[int, FrameType]) -> list[Scope]:
        """Reading the locals of a thread that runs can crash the interpreter."""
        threads = _threads()
        scopes = [main_variables()]
        arguments = []
        for number, frame in frames.items():
            function = frame.f_code.co_name
            is_waiting = (
                function in ("join", "wait") and frame.f_globals.get("__name__") == "threading"
            )
            if is_waiting:
                globals_, locals_ = users_scopes(frame)
                scopes += globals_ + locals_
            elif number in threads:
                self._note_place(threads[number], frame)
                scopes += [frame.f_globals] if is_users(frame) else []
                arguments.append(thread_arguments(threads[number]))
        return _distinct(scopes + arguments)

    def _record_variables(self) -> None:
        now = time.monotonic_ns()
        is_late = now > self._due + _LATE_NS
        if has_gil():
            globals_, local_arrays = _globals_and_local_arrays()
            arrays = arrays_in_globals(globals_) + local_arrays
        else:
            frames = _others_frames()
            scopes = self._scopes_without_gil(frames)
            arrays = [one for scope in scopes for one in arrays_in(scope, list(scope))]
            objects = objects_in(scopes, self._words) if len(frames) > 1 else ()
            self._objects.add(objects, now, is_late)
        if self._finds_arrays:
            self._arrays.add(arrays, now, is_late)

    def _look(self) -> None:
        try:
            self._thread_names.update((one._native_id, one._name) for one in _threads().values())
            self._record_variables()
        except Exception as error:  # the program must not hear of it
            self._problems.add(f"error: {error!r}")

    def report(self) -> dict[str, object]:
        if self._arrays.is_full or self._objects.is_full:
            self._problems.add("full")
        return {
            "arrays": self._arrays.all(),
            "objects": self._objects.all(),
            "places": [(*key, count) for key, count in self._places.items()],
            "thread_names": self._thread_names,
            "watcher_tid": self._tid,
            "problems": sorted(self._problems) if array_type() or not has_gil() else [],
        }


_started: set[Watcher] = set()


def _end_threads_for_fork() -> None:
    for watcher in list(_started):
        watcher.end_for_fork()


os.register_at_fork(before=_end_threads_for_fork)
