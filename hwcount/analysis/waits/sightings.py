"""The wait, if any, that each sample and each stack of a blocked thread shows."""

import re
from typing import NamedTuple

import numpy as np

from hwcount._util.columns import Column, number_rows
from hwcount.analysis.classify.spin_waits import polling_accesses, spinning_samples
from hwcount.analysis.results import Location
from hwcount.analysis.waits.results import WaitKind
from hwcount.analysis.waits.sites import Site, Sites
from hwcount.data.recording import Recording
from hwcount.data.scheduling import BlockedStacks

_LIBRARY_NAME = re.compile(r"std::|__|lib\S+\.so")
_CRITICAL_NAME = re.compile(r"\.gomp_critical_user_(\w+)")


class WaitPlace(NamedTuple):
    kind: WaitKind
    location: Location | None
    object: str | None = None
    entry: str = ""
    in_pool: bool = False


NOWHERE = WaitPlace("other", None)


class Sightings(NamedTuple):
    """Each column has an index in `WaitPlaces.places` for each row, or -1."""

    wait: Column
    region: Column  # the barrier at the end of the OpenMP region that the thread opened
    yields: Column  # this one is a mask


def lock_title(entry: str, name: str | None) -> str | None:
    """Returns what to call the object of a wait. A runtime's own goes by what it is for."""
    if entry == "take_gil":
        return "the GIL"
    if not entry.startswith(("GOMP_", "gomp_", "__kmpc_")):
        return None if not name or _LIBRARY_NAME.match(name) else name
    if "critical" in entry:
        named = _CRITICAL_NAME.match(name or "")
        return f"omp critical({named[1]})" if named else "omp critical"
    return next((f"omp {word}" for word in ("atomic", "ordered", "task") if word in entry), None)


class WaitPlaces:
    """Numbers the distinct places of waits."""

    def __init__(self, recording: Recording) -> None:
        self._recording = recording
        self._sites = Sites(recording.catalogue)
        self._numbers: dict[WaitPlace, int] = {NOWHERE: 0}

    @property
    def places(self) -> list[WaitPlace]:
        return list(self._numbers)

    def _number(self, place: WaitPlace) -> int:
        return self._numbers.setdefault(place, len(self._numbers))

    def _number_of(self, site: Site, otherwise: WaitKind, name: str | None) -> int:
        title = lock_title(site.entry, name) if name and site.kind != "join" else None
        return self._number(
            WaitPlace(site.kind or otherwise, site.location, title, site.entry, site.in_pool)
        )

    def _regions(self, chains: Column) -> Column:
        numbers, firsts = number_rows(chains)
        lines = map(self._sites.parallel_region, chains[firsts].tolist())
        regions = [self._number(WaitPlace("barrier", line)) if line else -1 for line in lines]
        found: Column = np.array(regions, np.int32)[numbers]
        return found

    def _polled_names(self, spinning: Column) -> tuple[Column, list[str | None]]:
        """Returns an index in a list of names for each sample. The last of those is None."""
        recording = self._recording
        rows = polling_accesses(recording, spinning)
        numbers, firsts = number_rows(
            recording.access_blocks[rows], recording.accesses.address[rows]
        )
        of_sample = np.full(len(spinning), -1, np.int32)
        of_sample[recording.accesses.sample[rows]] = numbers
        return of_sample, [*map(recording.lock_name, rows[firsts].tolist()), None]

    def in_samples(self, rows: Column, access_classes: Column) -> Sightings:
        """Only these rows of the samples are looked at, since that is slow."""
        samples, code = self._recording.samples, self._recording.catalogue.code
        spinning = spinning_samples(self._recording, access_classes)
        name_numbers, names = self._polled_names(spinning)
        in_library = np.array([one.frames[0].library for one in code], bool)[samples.code]
        rows_to_ask = rows[(spinning | in_library)[rows]]
        keys = (samples.code, samples.callers, spinning, name_numbers)
        numbers, firsts = number_rows(*(column[rows_to_ask] for column in keys))
        waits, yields = [], []
        for row in rows_to_ask[firsts].tolist():
            site = self._sites.at(samples.code[row], samples.callers[row])
            is_waiting = spinning[row] or site.is_all_waiting or site.yields
            waits.append(
                self._number_of(site, "spin", names[name_numbers[row]]) if is_waiting else -1
            )
            yields.append(site.yields)
        none = np.full(len(samples), -1, np.int32)
        found = Sightings(none, none.copy(), np.zeros(len(samples), bool))
        found.wait[rows_to_ask] = np.array(waits, np.int32)[numbers]
        found.yields[rows_to_ask] = np.array(yields, bool)[numbers]
        found.region[rows] = self._regions(samples.callers[rows])
        return found

    def in_stacks(self, stacks: BlockedStacks) -> Sightings:
        names = self._recording.catalogue.futex_names
        numbers, firsts = number_rows(stacks.code, stacks.callers, stacks.futex)
        waits = [
            self._number_of(
                self._sites.at(stacks.code[row], stacks.callers[row]), "other", names.get(row)
            )
            for row in firsts.tolist()
        ]
        regions = self._regions(stacks.callers)
        return Sightings(np.array(waits, np.int32)[numbers], regions, np.zeros(len(stacks), bool))
