"""The timeline as page.js takes it: bands, and the objects and source lines behind each."""

from collections.abc import Hashable, Sequence
from typing import Any, TypeVar

import numpy as np

from hwcount._util.columns import Column, number_rows, run_starts
from hwcount.analysis.explore.timeline import ACCESS_CLASSES, Activity, Timeline
from hwcount.analysis.options import Options
from hwcount.analysis.verdict.accesses import own_frame
from hwcount.analysis.views import View
from hwcount.reports.page import limits
from hwcount.reports.page.anchors import Anchors
from hwcount.reports.page.cells import clipped, file_and_line

_Label = TypeVar("_Label", bound=Hashable)


def class_titles(options: Options) -> list[str]:
    """As ACCESS_CLASSES."""
    few = "2 threads" if options.few_threads == 2 else f"2 to {options.few_threads} threads"
    users = {
        "one": "one thread",
        "dominant": f"{options.dominant_share:.0%} by one thread",
        "few": few,
        "many": f"over {options.few_threads} threads",
    }
    parts = (name.split("_") for name in ACCESS_CLASSES)
    return [f"Read-{use}, {users[spread]}" for _, use, spread in parts]


def slots_per_column(timeline: Timeline) -> int:
    return max(-(-(len(timeline.edges) - 1) // limits.CHART_COLUMNS), 1)


def _totals(activity: Activity, groups: Column) -> Column:
    counts = (activity.accesses, activity.false, activity.true)
    return np.column_stack([np.bincount(groups, count) for count in counts])


def _breakdown(
    activity: Activity, bands: Column, labels: Sequence[_Label], label_of: Column, most_names: int
) -> tuple[list[_Label], dict[str, Any]]:
    """The labels that lead some band; rows of band, label, accesses, false and true; and the
    bands that lost some of theirs."""
    numbers: dict[_Label, int] = {}
    keys = np.array([numbers.setdefault(label, len(numbers)) for label in labels])[label_of]
    groups, firsts = number_rows(bands, keys)
    bands, keys, totals = bands[firsts], keys[firsts], _totals(activity, groups)
    sharing = totals[:, 1] + totals[:, 2]
    order = np.lexsort((-totals[:, 0], -sharing, bands))
    starts = run_starts(bands[order])
    ranks = np.arange(len(order)) - np.flatnonzero(starts)[np.cumsum(starts) - 1]
    # Each band's first before any band's second, so that a quiet band leads somewhere too.
    order = order[np.argsort(ranks, kind="stable")]
    named = keys[order[np.sort(np.unique(keys[order], return_index=True)[1])]][:most_names]
    kept = order[np.isin(keys[order], named)][: limits.CHART_ENTRIES]
    used, renumbered = np.unique(keys[kept], return_inverse=True)
    distinct = list(numbers)
    rows = np.column_stack([bands[kept], renumbered, totals[kept].round()]).astype(np.int64)
    cut = np.unique(np.delete(bands, kept))
    return [distinct[key] for key in used.tolist()], {"rows": rows.tolist(), "cut": cut.tolist()}


def chart_data(view: View, timeline: Timeline, anchors: Anchors, most_names: int) -> dict[str, Any]:
    """A band is one class in one column, numbered column x classes + class."""
    catalogue, activity, merged = (
        view.recording.catalogue,
        timeline.activity,
        slots_per_column(timeline),
    )
    bands = activity.slot // merged * len(ACCESS_CLASSES) + activity.access_class
    groups, firsts = number_rows(bands)
    most_lines: dict[int, int] = {}
    for band in timeline.bands:
        number = band.slot // merged * len(ACCESS_CLASSES) + ACCESS_CLASSES.index(band.access_class)
        most_lines[number] = max(most_lines.get(number, 0), band.lines)
    totals = _totals(activity, groups).round().astype(np.int64).tolist()

    titles = [(found.title, found.storage) for found in catalogue.objects]
    objects, object_rows = _breakdown(activity, bands, titles, activity.object, most_names)
    frames = [own_frame(catalogue, code)[:3] for code in range(len(catalogue.code))]
    places, place_rows = _breakdown(activity, bands, frames, activity.code, most_names)
    return {
        "unit": "accesses" if view.recording.model else "samples",
        "classes": class_titles(view.options),
        "edges": [*timeline.edges[:-1:merged], timeline.edges[-1]],
        "bands": [
            [number, most_lines[number], *counts]
            for number, counts in zip(bands[firsts].tolist(), totals, strict=True)
        ],
        "objects": {
            "names": [[clipped(title), storage, None] for title, storage in objects],
            **object_rows,
        },
        "places": {
            "names": [
                [
                    file_and_line(file, line) or clipped(function),
                    clipped(function) if file else "no source line",
                    anchors.line(function, file, line),
                ]
                for function, file, line in places
            ],
            **place_rows,
        },
    }
