"""Counts in a .hwc file."""

from pathlib import Path
from zipfile import ZipFile

from hwcount.counting.tally import Tally
from hwcount.storage.container import converted, read_json, write_json, writing
from hwcount.storage.schema import COUNTS_MEMBER, StoredCounts


def write_tally(tally: Tally, path: Path) -> None:
    with writing(path) as archive:
        write_json(archive, COUNTS_MEMBER, converted(tally, StoredCounts))


def read_tally(archive: ZipFile) -> Tally:
    tally = converted(read_json(archive, COUNTS_MEMBER, StoredCounts), Tally)
    names = [event.name for event in tally.events]
    for row in (*tally.threads, *tally.regions, *tally.region_threads):
        if any(list(by_event) != names for by_event in (row.values, row.raw, row.coverage)):
            raise ValueError("its rows and its events do not fit together")
    modelled = list(tally.modelled_totals())
    if tally.by and any(list(place.values) != modelled for place in tally.by.rows):
        raise ValueError(f"its counts by {tally.by.key} and its events do not fit together")
    return tally
