"""The result of counting."""

import os
from collections.abc import Iterator, Mapping
from dataclasses import asdict, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

from hwcount.counting.metrics import derive_metrics
from hwcount.counting.places import regrouped
from hwcount.counting.render.html import counts_html
from hwcount.counting.render.text import render_counts
from hwcount.counting.tally import Tally
from hwcount.errors import NotMeasured, UsageError
from hwcount.events.names import split_modes
from hwcount.events.presets import preset_name

if TYPE_CHECKING:
    import pandas as pd

SCHEMA = 1
Value = TypeVar("Value")
REGION_KEYS = ("region", "calls", "seconds")
REGION_THREAD_KEYS = ("region", "pid", "tid", "thread", "calls", "seconds")


def _canonical(spelling: object) -> tuple[str, str]:
    name, modes = split_modes(str(spelling))
    return preset_name(name), modes


class ByEvent(dict[str, Value]):
    """A dict that takes any spelling of an event's name as its key."""

    def _stored_name(self, spelling: object) -> str | None:
        if super().__contains__(spelling):
            return str(spelling)
        wanted = _canonical(spelling)
        return next((name for name in self if _canonical(name) == wanted), None)

    def __missing__(self, spelling: str) -> Value:
        if (name := self._stored_name(spelling)) is None:
            raise NotMeasured(f"{spelling} is not among {', '.join(self) or 'no events'}")
        return self[name]

    def __contains__(self, spelling: object) -> bool:
        return self._stored_name(spelling) is not None

    def get(self, spelling: str, default: Any = None) -> Any:
        return self[spelling] if spelling in self else default  # noqa: SIM401


class Counts(Mapping[str, int | None]):
    """Each event's count by its name, or None if it is missing."""

    def __init__(self, tally: Tally) -> None:
        self._final = tally

    @property
    def _tally(self) -> Tally:
        return self._final

    def _by_event(self, field: str) -> ByEvent[Any]:
        return ByEvent((event.name, getattr(event, field)) for event in self._tally.events)

    def __getitem__(self, name: str) -> int | None:
        value: int | None = self._by_event("value")[name]
        return value

    def __iter__(self) -> Iterator[str]:
        return iter(self._by_event("value"))

    def __len__(self) -> int:
        return len(self._tally.events)

    @property
    def seconds(self) -> float:
        """The wall time that was counted."""
        return self._tally.seconds

    @property
    def missing(self) -> dict[str, str]:
        """The reason, for each event that has no count."""
        return ByEvent((name, why) for name, why in self._by_event("missing").items() if why)

    @property
    def modelled(self) -> list[str]:
        """The events whose counts come from the model, and not from a PMU."""
        return self._tally.modelled_names()

    @property
    def caveats(self) -> dict[str, str]:
        """The way in which each approximate event differs from its name."""
        return ByEvent((name, text) for name, text in self._by_event("caveat").items() if text)

    @property
    def raw(self) -> dict[str, int | None]:
        """What the counters read, before a multiplexed event's count was scaled up."""
        return self._by_event("raw")

    @property
    def coverage(self) -> dict[str, float | None]:
        """The part of the time in which each event had a counter."""
        return self._by_event("coverage")

    @property
    def metrics(self) -> dict[str, float]:
        """IPC, miss rates and the like, where their events were counted. None of them mixes a
        modelled count with time."""
        tally = self._tally
        values = {event.name: event.value for event in tally.events}
        return derive_metrics(values, tally.seconds, tally.modelled_names())

    @property
    def notes(self) -> list[str]:
        return self._tally.notes

    @property
    def status(self) -> int | None:
        """The exit status, if these are the counts of a command."""
        return self._tally.status

    @property
    def per_thread(self) -> "pd.DataFrame":
        from hwcount.counting.render.frames import row_frame

        tally = self._tally
        return row_frame(tally.threads, ("pid", "tid", "thread"), tally.events)

    @property
    def regions(self) -> "pd.DataFrame":
        """The regions that a compiled program marked, by thread."""
        from hwcount.counting.render.frames import row_frame

        tally = self._tally
        return row_frame(tally.region_threads, REGION_THREAD_KEYS, tally.events)

    def by(self, key: str) -> "pd.DataFrame":
        """Return the modelled counts of each "function" or "line", the largest first.

        They are kept by `stat(by=...)`. Counts that were kept by line can be had by function too.
        """
        from hwcount.counting.render.frames import place_frame

        tally = self._tally
        return place_frame(regrouped(tally.by, key), list(tally.modelled_totals()))

    def _tally_by(self, key: str | None) -> Tally:
        tally = self._tally
        return tally if key is None else replace(tally, by=regrouped(tally.by, key))

    def to_frame(self) -> "pd.DataFrame":
        """Return a row for each event."""
        from hwcount.counting.render.frames import event_frame

        return event_frame(self._tally.events).rename(columns={"name": "event"})

    def to_dict(self, by: str | None = None) -> dict[str, Any]:
        """Return what `hwcount stat --json` writes. `by` defaults to the key that `stat` had."""
        return {"schema": SCHEMA, "metrics": self.metrics, **asdict(self._tally_by(by))}

    def to_text(self, per_thread: bool = False, by: str | None = None) -> str:
        return render_counts(self._tally_by(by), per_thread)

    def to_html(self, per_thread: bool = False, by: str | None = None) -> str:
        """Return the tables that a notebook shows."""
        return counts_html(self._tally_by(by), per_thread)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write a recording, for `hwcount.load` and `hwcount report`."""
        from hwcount.counting.file import write_tally

        write_tally(self._tally, Path(path))

    def __repr__(self) -> str:
        return self.to_text()

    def _repr_html_(self) -> str | None:
        try:
            return self.to_html()
        except UsageError:  # the block has not begun, which its text says
            return None
