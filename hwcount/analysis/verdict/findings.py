"""The description of one contended object."""

from dataclasses import replace
from itertools import takewhile

import numpy as np

from hwcount._util.columns import Column, distinct_values
from hwcount.analysis.advice.declarations import edit_of
from hwcount.analysis.advice.subject import AdviceInput
from hwcount.analysis.advice.wording import advise
from hwcount.analysis.classify import thresholds
from hwcount.analysis.classify.line_accesses import LineAccesses, cut_by_line, objects_of
from hwcount.analysis.classify.reasons import FALSE
from hwcount.analysis.explore.stacks import stacks_of
from hwcount.analysis.group_sums import evenly_thinned, largest_first
from hwcount.analysis.replay.choice import Replay, replay
from hwcount.analysis.replay.uses import read_uses
from hwcount.analysis.results import Finding, Fix, Kind, Location, SharedObject
from hwcount.analysis.verdict.accesses import describe_accesses, location_of
from hwcount.analysis.verdict.costs import doubt_about_cost
from hwcount.analysis.verdict.identities import Identifier
from hwcount.analysis.verdict.line_maps import draw_line, find_busiest_line
from hwcount.analysis.views import View
from hwcount.data.access_paths import AccessPath
from hwcount.data.code import Frame, users_frame
from hwcount.data.recording import Recording

MAX_LISTED_ACCESSES = 1000
_MAX_LISTED_LINES = 1000
_MAX_LISTED_NEIGHBOURS = 50
_MAX_ALLOCATION_FRAMES = 4
# Details that need no exact count are taken from at most this many accesses, evenly spaced.
_MAX_DETAIL_ACCESSES = 200_000


def kind_after(fix: Fix) -> Kind:
    if fix.change == "none":
        return "true"
    return "false" if fix.saves >= 1 - thresholds.MIN_MIXED_PART else "mixed"


def _commonest(values: Column) -> int:
    distinct, counts = np.unique(values, return_counts=True)
    return int(distinct[counts.argmax()])


def _allocation_calls(recording: Recording, site: Frame, blocks: Column) -> list[Location]:
    """Returns the user's line that allocated most of these blocks, and then its callers."""
    chain = _commonest(recording.blocks.allocation[blocks])
    frames = recording.catalogue.frames(chain) or [site]
    own = users_frame(frames)
    callers = takewhile(lambda frame: not frame.library, frames[own + 1 :])
    return [location_of(frame) for frame in [frames[own], *callers][:_MAX_ALLOCATION_FRAMES]]


def _type_name(recording: Recording, path: AccessPath, blocks: Column) -> str:
    layout = recording.catalogue.layouts[path.layout]
    if path.kind != "elements":
        return layout.name
    sizes = recording.blocks.size[blocks]
    length = "" if (sizes != sizes[0]).any() else int(sizes[0]) // (layout.size or 1)
    if layout.language == "fortran" and path.first_index == 1:
        return f"{layout.name}({length or ':'})"
    return f"{layout.name}[{length}]"


def describe_object(recording: Recording, number: int, blocks: Column) -> SharedObject:
    found = recording.catalogue.objects[number]
    shared = SharedObject(found.storage, found.name, type=None, allocated_at=None, allocation=[])
    if site := found.site:
        allocation = _allocation_calls(recording, site, blocks)
        shared = replace(shared, allocated_at=site.label, allocation=allocation)
    if path := found.access_path:
        type_name = _type_name(recording, path, blocks)
        shared = replace(shared, name=found.name or path.name, type=type_name)
    return shared


def _named_by_users(recording: Recording, shared: SharedObject, rows: Column) -> SharedObject:
    """Memory with no known blocks, such as Go's heap, goes by the most used pointer to it."""
    numbers = recording.access_paths[rows]
    if 2 * np.count_nonzero(numbers >= 0) < len(numbers):
        return shared
    path = recording.catalogue.paths[_commonest(numbers[numbers >= 0])]
    layout = recording.catalogue.layouts[path.layout]
    type_name = layout.name
    if path.kind == "elements":
        type_name = f"[]{type_name}" if layout.language == "go" else f"{type_name}[]"
    return replace(shared, name=path.name, type=type_name)


def _is_in_openmp_region(recording: Recording, accesses: LineAccesses) -> bool:
    catalogue = recording.catalogue
    instruction = _commonest(recording.accesses.code[accesses.access])
    callers = catalogue.call_chains[_commonest(recording.samples.callers[accesses.sample])]
    return any(catalogue.code[number].openmp for number in (instruction, *callers))


class FindingMaker:
    """Makes the findings of one view. `number` is an object's, and `rows` are its accesses."""

    def __init__(self, view: View) -> None:
        self._view = view
        self._recording = view.recording
        self.contended = np.flatnonzero(view.classes.of_access >= FALSE).astype(np.int32)
        self._all_accesses = self._thinned_by_line(self.contended)
        self._all_lines, _ = self._all_accesses.number_lines()
        self._identifier = Identifier(view)

    def _thinned_by_line(self, rows: Column) -> LineAccesses:
        rows = evenly_thinned(rows, _MAX_DETAIL_ACCESSES)
        return cut_by_line(self._recording, rows, self._view.line_size)

    def _line_addresses(self, rows: Column) -> Column:
        line_size = np.uint64(self._view.line_size)
        starts: Column = self._recording.accesses.address[rows] // line_size * line_size
        return starts

    def neighbour_rows(self, number: int, rows: Column) -> Column:
        """Returns the contended accesses to other objects on the same lines."""
        accesses = self._all_accesses
        own_lines = self._all_lines[np.isin(accesses.access, rows)]
        is_neighbour = np.isin(self._all_lines, own_lines) & (accesses.object != number)
        others = distinct_values(accesses.access[is_neighbour])
        # A block that has one of the object's addresses had it at another time.
        blocks, numbers = self._recording.blocks, self._recording.access_blocks
        objects = self._recording.catalogue.objects
        if objects[number].site:
            own = distinct_values(numbers[rows])
            theirs = distinct_values(numbers[others])
            has_site = [bool(objects[blocks.object[block]].site) for block in theirs]
            theirs = theirs[np.array(has_site, bool)]
            others = others[~np.isin(numbers[others], blocks.overlapping(theirs, own))]
        return others

    def replay(self, number: int, rows: Column, neighbours: Column) -> Replay:
        view = self._view
        counts, reasons = view.evidence.weights.counts, view.classes.reasons
        uses = read_uses(self._recording, rows, neighbours, counts, reasons, view.line_size)
        return replay(self._recording, uses, view.line_size, view.classes.interleavings.get(number))

    def _replay_in_whole_run(self, rows: Column) -> Replay | None:
        """A filter may make a finding of what is none in the whole run, and so has no replay."""
        replays = self._view.replays
        numbers = replays.of_access[rows] if replays else rows[:0]
        if replays and (numbers >= 0).any():
            return replays.results[_commonest(numbers[numbers >= 0])]
        return None

    def on_the_same_lines(self, number: int, rows: Column) -> Column:
        """Returns all the object's contended accesses to the lines of `rows`.

        For an interleaved object that is all of them, since its lines are judged together.
        """
        own: Column = self.contended[objects_of(self._recording, self.contended) == number]
        if number not in self._view.classes.interleavings:
            own = own[np.isin(self._line_addresses(own), self._line_addresses(rows))]
        return own

    def make(self, number: int, rows: Column) -> Finding:
        view = self._view
        recording = self._recording
        near = self.neighbour_rows(number, rows)
        result = self._replay_in_whole_run(rows) or self.replay(number, rows, near)
        kind = kind_after(result.fix)
        cost_doubt = doubt_about_cost(view, rows, result.fix)
        lines, line_counts = np.unique(self._line_addresses(rows), return_counts=True)
        accesses, access_count = describe_accesses(view, rows, MAX_LISTED_ACCESSES)
        neighbours, _ = describe_accesses(view, near, _MAX_LISTED_NEIGHBOURS)

        own = self._thinned_by_line(rows)
        shared = describe_object(recording, number, recording.access_blocks[own.access])
        if shared.storage == "global" and recording.catalogue.objects[number].is_unnamed_area:
            lowest = min(accesses, key=lambda access: access.address)
            shared = replace(shared, name=lowest.field)
        elif shared.storage in ("heap", "mapping") and not (shared.name or shared.allocated_at):
            shared = _named_by_users(recording, shared, own.access)

        pattern = view.classes.interleavings.get(number)
        busiest = find_busiest_line(view, own, self._all_accesses, pattern)
        advice_input = AdviceInput(
            recording=recording,
            replay=result,
            object=shared,
            is_mixed=kind == "mixed",
            line_size=view.line_size,
            openmp=_is_in_openmp_region(recording, own),
        )
        return Finding(
            kind=kind,
            share=view.evidence.weights.share(rows),
            count=view.evidence.count(rows),
            object=shared,
            cache_lines=lines[largest_first(line_counts)[:_MAX_LISTED_LINES]].tolist(),
            cache_line_count=len(lines),
            accesses=accesses,
            access_count=access_count,
            neighbours=neighbours,
            line_map=draw_line(view, busiest),
            advice=advise(advice_input),
            fix=result.fix,
            edit=edit_of(advice_input),
            cost="doubtful" if cost_doubt else "likely",
            cost_doubt=cost_doubt,
            stacks=stacks_of(view, rows),
            identity=self._identifier.identity(recording.catalogue.objects[number], rows),
        )
