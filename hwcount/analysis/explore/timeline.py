"""How each cache line was used in each slot of time, after SM-prof (Brorsson, 1995)."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from hwcount._util.columns import Column, Table, number_rows, run_starts
from hwcount.analysis.classify.exact import sharing_counts
from hwcount.analysis.classify.line_accesses import LineAccesses, each_line, touches_of
from hwcount.analysis.classify.rules import FALSE, TRUE
from hwcount.analysis.options import Options
from hwcount.analysis.results import Band
from hwcount.analysis.views import View
from hwcount.data.recording import Recording
from hwcount.errors import UsageError

# From the harmless to the costly.
ACCESS_CLASSES = (
    *("read_only_one", "read_only_few", "read_only_many"),
    *("read_write_one", "read_write_dominant", "read_write_few", "read_write_many"),
)
_READ_WRITE_ONE, _DOMINANT = 3, 4
USUAL_SLOTS, MAX_SLOTS = 50, 10_000
MIN_PERIODS = 25  # in a slot of the usual length, or a line's users would seldom all be seen
LOWER_BOUND = (
    "From samples, a line's class is a lower bound: threads and writes that were not sampled "
    "could only make it more shared."
)


@dataclass(frozen=True)
class Activity(Table):
    """What one instruction did to one object's lines of one class, in one slot."""

    slot: Column
    access_class: Column  # an index of ACCESS_CLASSES
    object: Column
    code: Column
    accesses: Column  # or samples
    false: Column  # samples, or misses
    true: Column


@dataclass(frozen=True)
class Timeline:
    edges: list[float]  # of the slots, in seconds
    bands: list[Band]
    activity: Activity


def _edges(recording: Recording, options: Options) -> Column:
    run, times = recording.catalogue.run, recording.samples.time
    end = max(int(times[-1]) + 1 if len(times) else 1, run.slots[-1] if run.slots else 0)
    length = max(-(-end // USUAL_SLOTS), MIN_PERIODS * (run.typical_gap_ns or 1))
    if options.slot:
        length = min(max(round(options.slot * 1e9), 1), end)
        if end / length > MAX_SLOTS:
            raise UsageError(
                f"slots of {options.slot:g} s cut this run into more than {MAX_SLOTS:,}; "
                f"try {2 * end / 1e9 / MAX_SLOTS:.1g}"
            )
    edges = np.append(np.arange(0, end, length), end)
    if run.slots:  # the exact model's own slots cannot be cut
        own = np.array([*run.slots, end])
        edges = np.unique(own[np.searchsorted(own, edges)])
    return edges


def _uses(
    recording: Recording, rows: Column, line_size: int
) -> tuple[LineAccesses, Column, Column]:
    """Touches, how many accesses each shows, and how many it is to count for."""
    touches = touches_of(recording, rows, line_size)
    if not recording.model:
        counted = recording.accesses.charged[touches.access] & run_starts(touches.access)
        return touches, np.ones(len(touches)), counted
    miss_rows = recording.model.miss_rows.take(touches.access)
    touches, owners = each_line(touches, miss_rows.lines)
    counts = ((miss_rows.reads + miss_rows.writes) / np.bincount(owners))[owners]  # about equal
    return touches, counts, counts


def _classes(touches: LineAccesses, lines: Column, shown: Column, options: Options) -> Column:
    """Of each line."""
    users, firsts = number_rows(lines, touches.thread)
    threads, by_user = np.bincount(lines[firsts]), np.bincount(users, shown)
    starts = np.flatnonzero(run_starts(lines[firsts]))
    most, total = np.maximum.reduceat(by_user, starts), np.add.reduceat(by_user, starts)
    spread = (threads > 1).astype(np.int32) + (threads > options.few_threads)
    dominated = (most >= options.dominant_share * total) & (total > 0)
    written = np.where(spread == 0, _READ_WRITE_ONE, _DOMINANT + spread * ~dominated)
    return np.where(np.bincount(lines, touches.writes) > 0, written, spread)


def _sharing(view: View) -> list[Column]:
    """False and true, for each access."""
    if model := view.recording.model:
        counts = sharing_counts(model.miss_rows)
        return [counts["false"], counts["true"]]
    return [view.recording.accesses.charged & (view.classes.of_access == k) for k in (FALSE, TRUE)]


def _slots(view: View, edges: Column) -> Iterator[tuple[Column, Activity]]:
    """For each slot with accesses: the number of lines in each class, and the activity."""
    recording, chosen, sharing = view.whole.recording, view.chosen(), _sharing(view.whole)
    samples = np.searchsorted(recording.samples.time, edges).astype(np.int32)
    bounds = np.searchsorted(recording.accesses.sample, samples).tolist()
    for slot, (start, end) in enumerate(pairwise(bounds)):
        if not chosen[start:end].any():
            continue
        touches, shown, counted = _uses(recording, np.arange(start, end), view.line_size)
        lines, _ = number_rows(touches.memory, touches.line)
        classes, own = _classes(touches, lines, shown, view.options), chosen[touches.access]
        access = touches.access[own]
        keys = (classes[lines[own]], touches.object[own], recording.accesses.code[access])
        kinds, firsts = number_rows(*keys)
        once = run_starts(access)
        counts = (counted[own], *(column[access] * once for column in sharing))
        yield (
            np.bincount(classes[np.bincount(lines, own) > 0], minlength=len(ACCESS_CLASSES)),
            Activity(
                np.full(len(firsts), slot),
                *(key[firsts] for key in keys),
                *(np.bincount(kinds, column) for column in counts),
            ),
        )


def timeline(view: View) -> Timeline:
    """A line's class comes from all its users, whatever part of the run the view counts."""
    edges = _edges(view.whole.recording, view.options)
    seconds, bands = (edges / 1e9).tolist(), []
    parts = [Activity(*[np.zeros(0, np.int64)] * 7)]
    for lines, activity in _slots(view, edges):
        slot = int(activity.slot[0])
        accesses = np.bincount(activity.access_class, activity.accesses, len(ACCESS_CLASSES))
        bands += [
            Band(slot, seconds[slot], seconds[slot + 1], name, int(count), round(total))
            for name, count, total in zip(ACCESS_CLASSES, lines, accesses.tolist(), strict=True)
            if count
        ]
        parts.append(activity)
    return Timeline(seconds, bands, Activity.join(parts))
