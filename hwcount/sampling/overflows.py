"""Calling the user's function for each sample, soon after it is taken."""

import threading
from collections.abc import Callable
from typing import NamedTuple

from hwcount.data.data_source import DataSources
from hwcount.sources.live.spool import Spool

_POLL_SECONDS = 0.001


class Overflow(NamedTuple):
    """One sample, as a callback gets it."""

    time: float  # on time.monotonic's clock
    tid: int
    ip: int
    address: int | None
    period: int


class CallbackThread:
    """It calls the function for each sample in `spool`, once that is set.

    Because it reads the spool and not the rings, a slow function or a wait for the interpreter's
    lock loses nothing. The thread exists before the events do, so that it can be left out of them.
    """

    def __init__(self, function: Callable[[Overflow], object], skip_stores: bool) -> None:
        self._function = function
        self._skip_stores = skip_stores
        self._position = 0
        self.spool: Spool | None = None
        self.error: BaseException | None = None
        self._ended = threading.Event()
        self._thread = threading.Thread(target=self._run, name="hwcount callback", daemon=True)
        self._thread.start()
        self.tid = self._thread.native_id or 0

    def _catch_up(self, spool: Spool) -> None:
        for records in spool.chunks(self._position):
            self._position += records.length
            samples = records.samples
            if self._skip_stores:
                samples = samples[~DataSources(samples["data_source"]).stores]
            for time, tid, ip, address, period in samples[list(Overflow._fields)].tolist():
                self._function(Overflow(time / 1e9, tid, ip, address or None, period))

    def _run(self) -> None:
        try:
            ended = False
            while not ended:
                ended = self._ended.wait(_POLL_SECONDS)
                if self.spool and self.spool.size > self._position:
                    self._catch_up(self.spool)
        except BaseException as error:
            self.error = error

    def close(self) -> None:
        """Returns once every call is made."""
        self._ended.set()
        self._thread.join()
