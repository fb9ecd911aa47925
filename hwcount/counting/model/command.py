"""The model's counts of a command."""

import resource
import time
from collections import defaultdict
from collections.abc import Sequence
from contextlib import ExitStack, closing
from dataclasses import replace
from typing import TYPE_CHECKING

from hwcount.counting.backends.base import PendingCommand, Readings
from hwcount.counting.model.feeds import start_feed
from hwcount.counting.model.readings import LOST, readings_of, several_threads_notes
from hwcount.counting.places import NOT_PLACED, add_up, remainder
from hwcount.kernel.shared.count_kinds import ModelSettings, Part
from hwcount.kernel.shared.ledger import Gaps, Ledger, Table

if TYPE_CHECKING:
    from hwcount.counting.tally import Tally

_UNFINISHED = (
    "A process was killed, or was still running when the command ended. Its counts lack whatever "
    "it did later, and perhaps the last few thousand runs of each instruction."
)
_PLACES_FULL = (
    f"The model's table of instructions was full, so some counts are in the row {NOT_PLACED}."
)
_MAPPINGS_FULL = "The model's table of modules was full, so some code has no name."
_PLACES_DIFFER = (
    f"The counts of the instructions differ from the totals by the row {NOT_PLACED}. That happens "
    "if a process is killed, or is still running."
)


def _is_out_of_memory(gaps: Gaps) -> bool:
    return gaps.memory_refused or Table.THREADS in gaps.full


class ModelledCommand:
    """It changes `command` so that the command runs under the model."""

    def __init__(
        self, settings: ModelSettings, kinds: Sequence[int], by: str | None, command: PendingCommand
    ) -> None:
        self._kinds = kinds
        self._by = by
        self._began_ns = time.time_ns()
        self._records_read = 0
        self._records_by_tid: dict[int, list[int]] = defaultdict(list)
        # Which lines compete for a set depends on where they lie, so misses repeat only with this.
        command.fixed_addresses = bool(settings.parts & (Part.L1 | Part.TLB))
        with ExitStack() as cleanup:
            self._ledger = cleanup.enter_context(closing(Ledger(settings, by is not None)))
            self._feed = start_feed(command, self._ledger, cleanup)
            self._cleanup = cleanup.pop_all()

    def add_thread(self, tid: int, inherit: bool, before_exec: bool) -> None:
        pass  # each thread takes a record by itself

    def end_thread(self, tid: int) -> Readings:
        for thread in self._ledger.threads(self._records_read):
            if not thread.tid:  # it is being written
                break
            self._records_by_tid[thread.tid].append(self._records_read)
            self._records_read += 1
        records = [self._ledger.threads(index, 1)[0] for index in self._records_by_tid.pop(tid, [])]
        return readings_of(self._kinds, [thread.counts for thread in records])

    def total(self, rusage: resource.struct_rusage | None) -> Readings:
        if _is_out_of_memory(self._ledger.gaps()):
            return [LOST] * len(self._kinds)
        return readings_of(self._kinds, [thread.counts for thread in self._ledger.threads()])

    def _with_places(self, tally: "Tally", key: str, gaps: Gaps) -> "Tally":
        from hwcount.counting.model.place_records import read_places

        totals = tally.modelled_totals()
        if not totals:
            return tally
        rows, notes = read_places(self._ledger, list(totals), self._began_ns)
        rest = remainder(totals, rows)
        if any(rest.values.values()):
            is_full = Table.INSTRUCTIONS in gaps.full or Table.EVENTS in gaps.full
            notes.append(_PLACES_FULL if is_full else _PLACES_DIFFER)
        if Table.MAPPINGS in gaps.full:
            notes.append(_MAPPINGS_FULL)
        places = add_up(key, [*rows, rest], list(totals))
        return replace(tally, by=places, notes=[*tally.notes, *notes])

    def amend(self, tally: "Tally") -> "Tally":
        gaps = self._ledger.gaps()
        unseen = self._feed.unseen(gaps.escapes)
        notes = [*tally.notes, *self._feed.notes(tally.status), *unseen]
        if _is_out_of_memory(gaps):
            notes.append("The model ran out of memory.")
        if gaps.unfinished > 0:
            notes.append(_UNFINISHED)
        notes += several_threads_notes(self._ledger.threads())
        tally = replace(tally, notes=notes)
        if unseen or gaps.unfinished > 0:
            tally = tally.modelled_in_part()
        return self._with_places(tally, self._by, gaps) if self._by else tally

    def close(self) -> None:
        self._cleanup.close()
