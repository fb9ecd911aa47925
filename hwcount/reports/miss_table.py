"""The table of source lines that a report on misses leads with."""

from pathlib import PurePath
from typing import NamedTuple

from hwcount.analysis.explore.miss_places import MissPlace, places_by_misses
from hwcount.analysis.plurals import plural
from hwcount.analysis.results import PRIVATE_MISSES, Location, Summary
from hwcount.reports.phrases import small_percent, where

_MIN_QUOTED_SHARE = 0.01


class MissRow(NamedTuple):
    figures: list[str]
    code: str
    location: Location


class MissTable(NamedTuple):
    titles: list[str]  # of the figures
    rows: list[MissRow]
    remarks: list[str]
    worth_quoting: list[Location]


def _code(place: MissPlace) -> str:
    module = PurePath(place.module or "").name
    # A function without a name is already called after its module.
    if module and not place.location.function.startswith(f"{module}+"):
        return f"{where(place.location)} in {module}"
    return where(place.location)


def _row(place: MissPlace, classes: tuple[str, ...], total: int) -> MissRow:
    counts = [*(place.by_class[name] for name in classes), place.accesses]
    figures = [f"{place.misses:,}", small_percent(place.misses / total)]
    figures += [f"{count:,}" for count in counts]
    return MissRow(figures, _code(place), place.location)


def _remarks(places: list[MissPlace], place_count: int, total: int) -> list[str]:
    remarks = []
    if hidden := place_count - len(places):
        rest = total - sum(place.misses for place in places)
        remarks.append(
            f"Not shown: {plural(rest, 'miss')} in {plural(hidden, 'more place')}. "
            "`--by line` and `--by function` list more."
        )
    if places and not places[0].location.line:
        remarks.append(
            "Code built without `-g` is listed by function, or by offset if it has no symbol."
        )
    return remarks


def miss_table(summary: Summary, max_rows: int) -> MissTable:
    assert summary.misses and summary.total is not None
    total = summary.total
    places, place_count = places_by_misses(summary.instructions, max_rows)
    # If the cache never fills, every miss is cold, and a column for that would say nothing.
    classes = () if summary.misses.capacity is None else PRIVATE_MISSES
    return MissTable(
        titles=["misses", "share", *classes, "accesses"],
        rows=[_row(place, classes, total) for place in places],
        remarks=_remarks(places, place_count, total),
        worth_quoting=[one.location for one in places if one.misses >= _MIN_QUOTED_SHARE * total],
    )
