"""How each cache line was used in each slot of time, after SM-prof (Brorsson, 1995)."""

from dataclasses import dataclass, fields
from itertools import pairwise

import numpy as np

from hwcount._util.columns import Column, Table, number_rows, run_starts
from hwcount.analysis.classify.line_accesses import cut_by_line
from hwcount.analysis.evidence.base import LineUses
from hwcount.analysis.group_sums import any_by_group
from hwcount.analysis.options import Options
from hwcount.analysis.results import Band
from hwcount.analysis.views import View
from hwcount.data.recording import Recording
from hwcount.errors import UsageError

# From the harmless to the costly.
ACCESS_CLASSES = (
    "read_only_one",
    "read_only_few",
    "read_only_many",
    "read_write_one",
    "read_write_dominant",
    "read_write_few",
    "read_write_many",
)
_USUAL_SLOTS = 50
_MAX_SLOTS = 10_000
# A slot of the usual length is at least this long, or a line's users would seldom all be seen.
_MIN_SLOT_PERIODS = 25
LOWER_BOUND = (
    "These classes come from samples, so each is a lower bound. Threads and writes that were not "
    "sampled could only make a line more shared."
)


@dataclass(frozen=True)
class Activity(Table):
    """Each row is what one instruction did to one object's lines of one class, in one slot."""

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


def _slot_length_ns(recording: Recording, options: Options, end_ns: int) -> int:
    if not options.slot:
        period_ns = recording.catalogue.run.typical_gap_ns or 1
        rounded_up_ns = (end_ns + _USUAL_SLOTS - 1) // _USUAL_SLOTS
        return max(rounded_up_ns, _MIN_SLOT_PERIODS * period_ns)
    length_ns = min(max(round(options.slot * 1e9), 1), end_ns)
    if end_ns / length_ns > _MAX_SLOTS:
        raise UsageError(
            f"slots of {options.slot:g} s would cut this run into more than {_MAX_SLOTS:,} slots; "
            f"try {2 * end_ns / 1e9 / _MAX_SLOTS:.1g}"
        )
    return length_ns


def _slot_edges_ns(recording: Recording, options: Options) -> Column:
    times = recording.samples.time
    recorded_edges = recording.catalogue.run.slots
    end_ns = int(times[-1]) + 1 if len(times) else 1
    end_ns = max(end_ns, recorded_edges[-1] if recorded_edges else 0)
    edges = np.append(np.arange(0, end_ns, _slot_length_ns(recording, options, end_ns)), end_ns)
    if recorded_edges:  # the source's own slots cannot be cut
        allowed = np.array([*recorded_edges, end_ns])
        edges = np.unique(allowed[np.searchsorted(allowed, edges)])
    return edges


def _classify_lines(uses: LineUses, lines: Column, options: Options) -> Column:
    """Returns each line's index in ACCESS_CLASSES."""
    users, firsts = number_rows(lines, uses.accesses.thread)  # a user is one thread of one line
    line_of_user = lines[firsts]
    thread_counts = np.bincount(line_of_user)
    one = thread_counts == 1
    few = thread_counts <= options.few_threads

    by_user = np.bincount(users, uses.shown)
    first_users = np.flatnonzero(run_starts(line_of_user))
    by_busiest = np.maximum.reduceat(by_user, first_users)
    by_all = np.add.reduceat(by_user, first_users)
    dominated = (by_busiest >= options.dominant_share * by_all) & (by_all > 0)

    read_only = ~any_by_group(lines, uses.accesses.writes)
    # One for each class but the last. The first that holds decides.
    conditions = [read_only & one, read_only & few, read_only, one, dominated, few]
    return np.select(conditions, list(range(len(conditions))), default=len(conditions))


class _SlotCounter:
    """Counts a view's accesses slot by slot. A line's class comes from the whole run's."""

    def __init__(self, view: View) -> None:
        self._whole = view.whole
        self.chosen = view.chosen_in_whole()
        self._false, self._true = view.whole.evidence.sharing_by_access(view.whole.classes)

    def count(self, slot: int, rows: Column) -> tuple[Column, Activity]:
        """Returns the number of lines in each class, and the activity."""
        whole = self._whole
        uses = whole.evidence.line_uses(cut_by_line(whole.recording, rows, whole.line_size))
        lines, _ = uses.accesses.number_lines()
        line_classes = _classify_lines(uses, lines, whole.options)
        chosen = self.chosen[uses.accesses.access]
        chosen_line_classes = line_classes[any_by_group(lines, chosen)]
        line_counts = np.bincount(chosen_line_classes, minlength=len(ACCESS_CLASSES))

        access = uses.accesses.access[chosen]
        access_class = line_classes[lines[chosen]]
        objects = uses.accesses.object[chosen]
        code = whole.recording.accesses.code[access]
        groups, firsts = number_rows(access_class, objects, code)
        on_first_line = run_starts(access)  # an access on several lines has its sharing only once
        activity = Activity(
            slot=np.full(len(firsts), slot),
            access_class=access_class[firsts],
            object=objects[firsts],
            code=code[firsts],
            accesses=np.bincount(groups, uses.counted[chosen]),
            false=np.bincount(groups, np.where(on_first_line, self._false[access], 0)),
            true=np.bincount(groups, np.where(on_first_line, self._true[access], 0)),
        )
        return line_counts, activity


def timeline(view: View) -> Timeline:
    recording = view.whole.recording
    edges_ns = _slot_edges_ns(recording, view.options)
    edges = (edges_ns / 1e9).tolist()
    sample_bounds = np.searchsorted(recording.samples.time, edges_ns).astype(np.int32)
    access_bounds = np.searchsorted(recording.accesses.sample, sample_bounds).tolist()

    counter = _SlotCounter(view)
    bands = []
    no_activity = Activity(*(np.zeros(0, np.int64) for _ in fields(Activity)))
    activities = [no_activity]
    for slot, (start, end) in enumerate(pairwise(access_bounds)):
        if not counter.chosen[start:end].any():
            continue
        line_counts, activity = counter.count(slot, np.arange(start, end))
        activities.append(activity)
        totals = np.bincount(activity.access_class, activity.accesses, len(ACCESS_CLASSES))
        for name, lines, total in zip(ACCESS_CLASSES, line_counts, totals.tolist(), strict=True):
            if lines:
                bands.append(
                    Band(slot, edges[slot], edges[slot + 1], name, int(lines), round(total))
                )
    return Timeline(edges, bands, Activity.join(activities))
