"""A thread that empties rings into a file, and adds what the inspector copies from the program."""

import os
import threading
import time
from queue import SimpleQueue
from typing import IO, Any

from hwcount._util.log import logger
from hwcount.kernel._native import ffi, lib
from hwcount.kernel.perf.records import Format

_POLL_SECONDS = 0.0002


class RingDrainer:
    """The thread exists before the events do, so that it can be left out of them."""

    def __init__(self, layout: Format, spool: IO[bytes], reads_maps: bool) -> None:
        if not (inspector := lib.hwc_inspector_create(layout.handle, reads_maps)):
            raise MemoryError
        self._layout, self._inspector = layout, ffi.gc(inspector, lib.hwc_inspector_destroy)
        self._spool = spool  # so that the thread keeps it open, even at exit
        fields = {"inspector": inspector, "spool": spool.fileno(), "stop": os.eventfd(0)}
        self._pump = ffi.new("struct hwc_pump *", fields)
        self._rings: SimpleQueue[Any] = SimpleQueue()
        self._thread = threading.Thread(target=self._run, name="hwcount", daemon=True)
        self._thread.start()
        self.tid = self._thread.native_id or 0

    def _run(self) -> None:
        if rings := self._rings.get():
            self._pump.rings, self._pump.ring_count = rings, len(rings)
            lib.hwc_pump_run(self._pump)

    def start(self, rings: list[Any], follows_threads: bool) -> None:
        self._pump.follows_threads = follows_threads
        self._rings.put(ffi.new("struct hwc_ring[]", [ring[0] for ring in rings]))
        # Its thread needs the interpreter's lock once more, which the program may then keep.
        while not self._pump.running and self._thread.is_alive():
            time.sleep(_POLL_SECONDS)

    def close(self) -> None:
        """Returns once the rings are empty."""
        if self._pump.stop >= 0:
            self._rings.put(None)
            os.eventfd_write(self._pump.stop, 1)
            self._thread.join()
            os.close(self._pump.stop)
            self._pump.stop = -1
            if skipped := lib.hwc_inspector_skipped(self._inspector):
                logger.debug("%d pointers were not looked up in the heap", skipped)

    @property
    def failure(self) -> str | None:
        return os.strerror(self._pump.failure) if self._pump.failure else None

    @property
    def has_untold_losses(self) -> bool:
        """Whether records were lost that no count of losses includes."""
        return bool(self._pump.untold_losses)

    @property
    def denied(self) -> bool:
        """Whether some process's memory could not be read."""
        return bool(lib.hwc_inspector_denied(self._inspector))
