"""The counting model inside this very process. See csrc/translated_counts/holds.c."""

import errno
import functools
import os
from typing import Any, NamedTuple

from hwcount.errors import SourceUnavailable, UsageError
from hwcount.kernel._native import ffi, lib
from hwcount.kernel._uncounted import expect_model
from hwcount.kernel.calls import checked, text_of
from hwcount.kernel.libraries import library_path
from hwcount.kernel.shared.count_kinds import ModelSettings
from hwcount.kernel.shared.ledger import CountedThread, unpack_thread
from hwcount.kernel.shared.translator_channel import Departure

LIBRARY = "libhwcount_translated_counts"
OTHER_CACHE = (
    "the model is already running with another cache, for a block or a region that has not ended, "
    "or for `hwcount stat`"
)


def _call(request: int, **members: Any) -> Any:
    call = ffi.new("struct model_call *", {"request": request, **members})
    lib.hwc_model_call(call)
    return call


def _departure(number: int) -> Departure | None:
    return None if number == lib.NO_DEPARTURE else Departure(number)


@functools.cache
def load() -> None:
    expect_model()
    failure = lib.hwc_model_load(os.fsencode(library_path(LIBRARY)))
    if failure:
        raise SourceUnavailable(f"cannot load the counting model: {text_of(failure)}")


def has_translator() -> bool:
    """That is also so in a command that `hwcount stat` runs under the model, on any machine."""
    lib.hwc_model_expect()
    return bool(lib.hwc_model_request(lib.MODEL_FIND_TRANSLATOR) == 1)


def attach(channel_file: int) -> None:
    checked(_call(lib.MODEL_ATTACH, file=channel_file).result)


def end_lingering() -> None:
    """Lets the process run natively again, unless something has a hold on the model."""
    lib.hwc_model_request(lib.MODEL_END_LINGERING)


def departure() -> Departure | None:
    """Returns why the model has stopped early, if it has done so since it last began."""
    return _departure(_call(lib.MODEL_FIND_TRANSLATOR).departure)


class Snapshot(NamedTuple):
    threads: list[CountedThread]  # each that the model has seen since it began
    departure: Departure | None


def _unpack(snapshot: Any) -> Snapshot:
    threads = [unpack_thread(snapshot.threads[index]) for index in range(snapshot.count)]
    return Snapshot(threads, _departure(snapshot.departure))


class Hold:
    """The model runs in all of the process's threads until this is released or dropped."""

    def __init__(self, settings: ModelSettings) -> None:
        members = {"settings": settings.members()}
        self._hold = ffi.gc(ffi.new("struct hwc_hold *", members), lib.hwc_hold_close)

    def take(self) -> Departure | None:
        """Returns why nothing will be counted, if so. Call it from an `uncounted` function."""
        if lib.hwc_hold_take(self._hold) == -errno.EBUSY:
            raise UsageError(OTHER_CACHE)
        return _departure(self._hold.at_start.departure)

    def release(self) -> None:
        lib.hwc_hold_release(self._hold)

    def snapshots(self) -> tuple[Snapshot, Snapshot]:
        """Returns those of when it was taken, and of now or of when it was released."""
        lib.hwc_hold_read(self._hold)
        return _unpack(self._hold.at_start), _unpack(self._hold.latest)
