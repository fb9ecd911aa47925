"""Counts in a .hwc file."""

from pathlib import Path
from zipfile import ZipFile

from hwcount.counting.tally import Tally
from hwcount.storage.container import read_json, write_json, writing

MEMBER = "counts.json"


def write_tally(tally: Tally, path: Path) -> None:
    with writing(path) as archive:
        write_json(archive, MEMBER, tally)


def read_tally(archive: ZipFile) -> Tally:
    tally = read_json(archive, MEMBER, Tally)
    names = [event.name for event in tally.events]
    for row in (*tally.threads, *tally.regions, *tally.region_threads):
        if not names == list(row.values) == list(row.raw) == list(row.coverage):
            raise ValueError("its rows and its events do not fit together")
    return tally
