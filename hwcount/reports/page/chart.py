"""The timeline as its script takes it: bands, and the objects and source lines behind each.

A band is one access class in one column of the chart. Its number is column x classes + class.
"""

import math
from collections import defaultdict
from collections.abc import Hashable, Sequence
from typing import Any, TypeVar

import numpy as np

from hwcount._util.columns import Column, number_rows, run_starts
from hwcount.analysis.explore.function_names import FunctionNames
from hwcount.analysis.explore.timeline import ACCESS_CLASSES, Activity, Timeline
from hwcount.analysis.options import Options
from hwcount.analysis.results import Location
from hwcount.analysis.views import View
from hwcount.reports.page import limits
from hwcount.reports.page.anchors import Anchors
from hwcount.reports.page.cells import clip, file_and_line
from hwcount.reports.page.finding_links import FindingLinks

_Label = TypeVar("_Label", bound=Hashable)


def _class_titles(options: Options) -> list[str]:
    """Returns a title for each of ACCESS_CLASSES."""
    users = {
        "one": "one thread",
        "dominant": f"{options.dominant_share:.0%} by one thread",
        "few": "2 threads" if options.few_threads == 2 else f"2 to {options.few_threads} threads",
        "many": f"over {options.few_threads} threads",
    }
    titles = []
    for name in ACCESS_CLASSES:
        _, only_or_write, how_many = name.split("_")
        titles.append(f"Read-{only_or_write}, {users[how_many]}")
    return titles


def slots_per_column(timeline: Timeline) -> int:
    slots = len(timeline.edges) - 1
    return max(math.ceil(slots / limits.MAX_CHART_COLUMNS), 1)


def _totals(activity: Activity, groups: Column) -> Column:
    """Returns a row of accesses, false and true for each group."""
    counts = (activity.accesses, activity.false, activity.true)
    return np.column_stack([np.bincount(groups, count) for count in counts])


def _band_rows(timeline: Timeline, bands: Column) -> list[list[int]]:
    """Returns a row for each band: its number, the most lines in a slot of it, and its totals."""
    joined_slots = slots_per_column(timeline)
    max_lines: dict[int, int] = defaultdict(int)
    for band in timeline.bands:
        column = band.slot // joined_slots
        number = column * len(ACCESS_CLASSES) + ACCESS_CLASSES.index(band.access_class)
        max_lines[number] = max(max_lines[number], band.lines)
    groups, firsts = number_rows(bands)
    totals = _totals(timeline.activity, groups).round().astype(np.int64).tolist()
    return [
        [number, max_lines[number], *counts]
        for number, counts in zip(bands[firsts].tolist(), totals, strict=True)
    ]


def _order_of_importance(bands: Column, totals: Column) -> Column:
    """Puts each band's busiest entry before any band's second, so that a quiet band has one too."""
    accesses, false, true = totals.T
    by_band = np.lexsort((-accesses, -(false + true), bands))
    starts_band = run_starts(bands[by_band])
    band_start = np.flatnonzero(starts_band)[np.cumsum(starts_band) - 1]
    place_in_band = np.arange(len(by_band)) - band_start
    return by_band[np.argsort(place_in_band, kind="stable")]


def _break_down(
    activity: Activity, bands: Column, labels: Sequence[_Label], label_index: Column, max_names: int
) -> tuple[list[_Label], dict[str, Any]]:
    """Divides each band among the labels. `label_index` is each activity's place in `labels`.

    Returns the labels that fit, and the entries for them. "rows" has the band, label, accesses,
    false and true of each entry. "cut" has the bands that lost some of theirs.
    """
    numbers: dict[_Label, int] = {}
    label_numbers = np.array([numbers.setdefault(label, len(numbers)) for label in labels])
    entries, firsts = number_rows(bands, label_numbers[label_index])
    entry_bands = bands[firsts]
    entry_labels = label_numbers[label_index[firsts]]
    totals = _totals(activity, entries)

    order = _order_of_importance(entry_bands, totals)
    # A sample can show an access without being charged to it, which gives an entry of zeros.
    order = order[totals[order].round().any(axis=1)]
    _, first_appearances = np.unique(entry_labels[order], return_index=True)
    named = entry_labels[order[np.sort(first_appearances)]][:max_names]
    kept = order[np.isin(entry_labels[order], named)][: limits.MAX_CHART_ENTRIES]

    used, renumbered = np.unique(entry_labels[kept], return_inverse=True)
    rows = np.column_stack([entry_bands[kept], renumbered, totals[kept].round()]).astype(np.int64)
    cut = np.unique(entry_bands[np.setdiff1d(order, kept)])
    distinct_labels = list(numbers)
    used_labels = [distinct_labels[number] for number in used.tolist()]
    return used_labels, {"rows": rows.tolist(), "cut": cut.tolist()}


def _place_name(place: Location, anchors: Anchors) -> dict[str, str | None]:
    function = clip(place.function)
    return {
        "title": file_and_line(place.file, place.line) or function,
        "detail": function if place.file else "no source line",
        "anchor": anchors.line(place.function, place.file, place.line),
    }


def chart_data(
    view: View, timeline: Timeline, anchors: Anchors, links: FindingLinks, max_names: int
) -> dict[str, Any]:
    catalogue = view.recording.catalogue
    activity = timeline.activity
    joined_slots = slots_per_column(timeline)
    bands = activity.slot // joined_slots * len(ACCESS_CLASSES) + activity.access_class

    all_objects = [(found.title, found.storage) for found in catalogue.objects]
    objects, object_entries = _break_down(activity, bands, all_objects, activity.object, max_names)
    object_names = [
        {"title": clip(title), "detail": storage, "findings": links.of_object(title, storage)}
        for title, storage in objects
    ]

    all_places = FunctionNames(catalogue).locations(catalogue)
    places, place_entries = _break_down(activity, bands, all_places, activity.code, max_names)
    place_names = [_place_name(place, anchors) for place in places]
    return {
        "unit": view.evidence.timeline_unit,
        "classes": _class_titles(view.options),
        "edges": [*timeline.edges[:-1:joined_slots], timeline.edges[-1]],
        "bands": _band_rows(timeline, bands),
        "objects": {"names": object_names, **object_entries},
        "places": {"names": place_names, **place_entries},
    }


def chart_total(chart: dict[str, Any]) -> int:
    """Returns the samples or the accesses of all its bands."""
    return sum(accesses for _, _, accesses, _, _ in chart["bands"])
