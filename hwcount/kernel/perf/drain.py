"""A thread that empties rings into a file, and adds what the inspector copies from the program.

See csrc/native/drainer.h.
"""

import os
import threading
import time
from queue import SimpleQueue
from typing import IO, Any

from hwcount._util.log import logger
from hwcount.kernel._native import ffi, lib
from hwcount.kernel.perf.records import Format
from hwcount.kernel.process.held_files import HeldFiles

_POLL_SECONDS = 0.0002


class RingDrainer:
    """Make it before opening the events, so that its thread, `tid`, can be left out of them."""

    def __init__(
        self, layout: Format, spool: IO[bytes], reads_maps: bool, files: HeldFiles | None = None
    ) -> None:
        inspector = lib.hwc_inspector_create(layout.handle, reads_maps)
        if not inspector:
            raise MemoryError
        self._inspector = ffi.gc(inspector, lib.hwc_inspector_destroy)
        if files:
            lib.hwc_inspector_hold_files(inspector, files.binaries)
        # The thread keeps these alive through `self`, even at exit.
        self._files = files
        self._layout = layout
        self._spool = spool
        fields = {"inspector": inspector, "spool": spool.fileno(), "stop": os.eventfd(0)}
        self._drainer = ffi.new("struct hwc_drainer *", fields | {"format": layout.handle})
        self._rings: SimpleQueue[Any] = (
            SimpleQueue()
        )  # they come from `start`, or None from `close`
        self._thread = threading.Thread(target=self._run, name="hwcount", daemon=True)
        self._thread.start()
        self.tid = self._thread.native_id or 0

    def _run(self) -> None:
        if rings := self._rings.get():
            self._drainer.rings = rings
            self._drainer.ring_count = len(rings)
            lib.hwc_drainer_run(self._drainer)

    def start(self, rings: list[Any], follows_threads: bool) -> None:
        """With `follows_threads`, it also gives the signal source's timer to each new thread."""
        self._drainer.follows_threads = follows_threads
        self._rings.put(ffi.new("struct hwc_ring[]", [ring[0] for ring in rings]))
        # Its thread needs the interpreter's lock once more, which the program may then keep.
        while not self._drainer.running and self._thread.is_alive():
            time.sleep(_POLL_SECONDS)

    def close(self) -> None:
        """Returns once the rings are empty."""
        if self._drainer.stop < 0:
            return
        self._rings.put(None)
        os.eventfd_write(self._drainer.stop, 1)
        self._thread.join()
        os.close(self._drainer.stop)
        self._drainer.stop = -1
        if skipped := lib.hwc_inspector_skipped(self._inspector):
            logger.debug("%d pointers were not looked up in the heap", skipped)

    @property
    def failure(self) -> str | None:
        """Says why the writing ended early, if it did."""
        return os.strerror(self._drainer.failure) if self._drainer.failure else None

    @property
    def has_uncounted_losses(self) -> bool:
        """Says whether records were lost that no count of losses includes."""
        return bool(self._drainer.uncounted_losses)

    @property
    def denied(self) -> bool:
        """Says whether some process's memory could not be read."""
        return bool(lib.hwc_inspector_denied(self._inspector))
