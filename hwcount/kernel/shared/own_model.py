"""The counting model inside this very process. See csrc/translated_counts/holds.c."""

import errno
import functools
import os
from collections.abc import Callable
from typing import Any, NamedTuple, ParamSpec, TypeVar

from hwcount.errors import SourceUnavailable, UsageError
from hwcount.kernel._native import ffi, lib
from hwcount.kernel.calls import checked, text_of
from hwcount.kernel.libraries import library_path
from hwcount.kernel.shared.count_kinds import ModelSettings
from hwcount.kernel.shared.ledger import CountedThread, Table, unpack_thread
from hwcount.kernel.shared.translator_channel import Departure

LIBRARY = "libhwcount_translated_counts"
OTHER_CACHE = "the model is running with another cache, for a block or a region that has not ended"

Arguments = ParamSpec("Arguments")
Returned = TypeVar("Returned")
_pause, _resume = lib.hwc_model_pause, lib.hwc_model_resume


def uncounted(function: Callable[Arguments, Returned]) -> Callable[Arguments, Returned]:
    """Keeps the function's work out of the model's counts."""

    @functools.wraps(function)
    def paused(*args: Arguments.args, **kwargs: Arguments.kwargs) -> Returned:
        was_paused = False
        try:
            was_paused = _pause()
            return function(*args, **kwargs)
        finally:
            _resume(was_paused)

    return paused


def _call(request: int, **members: Any) -> Any:
    call = ffi.new("struct model_call *", {"request": request, **members})
    lib.hwc_model_call(call)
    return call


def _departure_in(call: Any) -> Departure | None:
    is_none = call.result == lib.UNANSWERED or call.departure == lib.NO_DEPARTURE
    return None if is_none else Departure(call.departure)


@functools.cache
def load() -> None:
    failure = lib.hwc_model_load(os.fsencode(library_path(LIBRARY)))
    if failure:
        raise SourceUnavailable(f"cannot load the counting model: {text_of(failure)}")


def has_translator() -> bool:
    return bool(lib.hwc_model_request(lib.MODEL_FIND_TRANSLATOR) == 1)


def attach(channel_file: int) -> None:
    checked(_call(lib.MODEL_ATTACH, file=channel_file).result)


def end_lingering() -> None:
    """Lets the process run natively again, unless something has a hold on the model."""
    lib.hwc_model_request(lib.MODEL_END_LINGERING)


class Hold:
    """The model runs in all of the process's threads until this is released or dropped."""

    def __init__(self, settings: ModelSettings) -> None:
        members = {"settings": settings.members()}
        self._hold = ffi.gc(ffi.new("struct hwc_hold *", members), lib.hwc_hold_release)

    def take(self) -> Departure | None:
        """Returns why nothing will be counted, if so. Call it from an `uncounted` function."""
        if lib.hwc_hold_take(self._hold) == -errno.EBUSY:
            raise UsageError(OTHER_CACHE)
        return departure()

    def release(self) -> None:
        lib.hwc_hold_release(self._hold)


def departure() -> Departure | None:
    """Returns why the model has stopped early, if it has done so since it last began."""
    call = _call(lib.MODEL_FIND_TRANSLATOR)
    if call.ledger and call.ledger.memory_refused:
        return Departure.NO_MEMORY
    return _departure_in(call)


class Snapshot(NamedTuple):
    threads: list[CountedThread]  # each that the model has seen since it began
    is_whole: bool


def snapshot() -> Snapshot:
    """The caller must have a hold."""
    call = _call(lib.MODEL_PUBLISH)
    array = call.ledger.arrays[Table.THREADS]
    records = ffi.cast("struct counted_thread *", ffi.cast("char *", call.ledger) + array.offset)
    threads = [unpack_thread(records[index]) for index in range(min(array.taken, array.room))]
    return Snapshot(threads, not departure())
