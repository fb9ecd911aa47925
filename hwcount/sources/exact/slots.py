"""The model reads no clock. Its time is a slot number, which a thread of hwcount's moves on."""

import threading
import time

from hwcount.kernel.shared.arena import LAST_SLOT, Arena

# A slot lasts this share of the run so far, within these bounds.
_SLOT_SHARE = 1 / 32
_MIN_SLOT_SECONDS = 0.002
_MAX_SLOT_SECONDS = 5.0


class SlotClock:
    def __init__(self, arena: Arena) -> None:
        self._arena = arena
        self._ended = threading.Event()
        # When each slot began. The first slot is number 1, and `close` adds the end of the last.
        now = time.monotonic_ns()
        self.starts = [now, now]
        self._thread = threading.Thread(target=self._run, daemon=True)
        self._thread.start()

    def _run(self) -> None:
        slot_seconds = _MIN_SLOT_SECONDS
        while not self._ended.wait(slot_seconds) and len(self.starts) < LAST_SLOT:
            self._arena.start_slot(len(self.starts))
            self.starts.append(time.monotonic_ns())
            run_seconds = (self.starts[-1] - self.starts[0]) / 1e9
            slot_seconds = min(max(run_seconds * _SLOT_SHARE, _MIN_SLOT_SECONDS), _MAX_SLOT_SECONDS)

    def close(self) -> None:
        self._ended.set()
        self._thread.join()
        self.starts.append(time.monotonic_ns())
