"""The risks of a view: each candidate is classified and replayed under its other placement."""

from collections.abc import Hashable, Sequence
from dataclasses import replace

import numpy as np

from hwcount._util.columns import Column, distinct_values, run_starts
from hwcount.analysis.classify import thresholds
from hwcount.analysis.classify.line_accesses import LineAccesses, function_ids, objects_of
from hwcount.analysis.classify.reasons import FALSE, UNSHARED
from hwcount.analysis.replay.choice import Replayer, present_places
from hwcount.analysis.replay.layouts import Place
from hwcount.analysis.replay.uses import Use, grouped, read_uses, regular_threads
from hwcount.analysis.results import Risk, RiskCause
from hwcount.analysis.risks.placements import Placement, shifts, wider_lines
from hwcount.analysis.risks.screening import Candidate, Screen, on_lines_of
from hwcount.analysis.risks.wording import condition, field_name
from hwcount.analysis.verdict.findings import describe_object
from hwcount.analysis.views import View

_WINDOW_ACCESSES = 16_000  # this bounds the work for one candidate
_MAX_FIELDS = 8
# In a large object, only some of the accesses that would meet are seen to.
_SCREENED_PART_OF_MIN_SHARE = 0.25


def _as_they_ran(uses: Sequence[Use], line_size: int) -> list[Use]:
    """Threads that did not contend for a written line had it in turn, and so are one actor."""
    result = []
    for on_line in grouped(uses, lambda use: (use.memory, use.position // line_size)):
        first, threads = on_line[0], regular_threads(on_line)
        is_contended = any(use.reason.sharing_class >= FALSE for use in on_line)
        if is_contended or not any(use.writes for use in on_line):
            result += on_line
            continue
        actor: Hashable = min(threads) if len(threads) == 1 else first.address
        result += [replace(use, actor=actor) for use in on_line]
    return result


def _meeting_uses(
    uses: Sequence[Use], added: Column, placement: Placement, line_size: int
) -> list[Use]:
    """Returns each actor's busiest use of each present line that the worst new line would join."""

    def lines_of(use: Use) -> set[tuple[int, int]]:
        ends = (use.position, use.position + use.size - 1)
        return {(use.memory, (end + placement.shift) // placement.line_size) for end in ends}

    lines = lines_of(uses[int(added.argmax())])
    meeting = [use for use in uses if lines_of(use) & lines]
    by_actor = grouped(meeting, lambda use: (use.actor, use.position // line_size))
    busiest = [max(own, key=lambda use: (use.writes, use.weight)) for own in by_actor]
    return sorted(busiest, key=lambda use: use.position)


class _RiskSearch:
    """It searches the whole run, where all threads can be seen. A filter chooses among risks."""

    def __init__(self, view: View) -> None:
        self._view = whole = view.whole
        self._recording = whole.recording
        self._chosen = view.chosen_in_whole()
        self._counts, self._counts_at_address = whole.evidence.use_counts()
        self._screen = Screen(whole.recording, self._counts_at_address, whole.line_size)
        self._objects = objects_of(whole.recording)

    def _is_finding(self, number: int) -> bool:
        """An unnamed area holds many things, so a finding there leaves room for a risk."""
        replays = self._view.replays
        if not replays or self._recording.catalogue.objects[number].is_unnamed_area:
            return False
        return bool((replays.of_access[self._objects == number] >= 0).any())

    def _busiest_window(self, meeting: Column) -> slice:
        """Returns the stretch of the chosen accesses in which these most often change threads."""
        samples, sample_of = self._recording.samples, self._recording.accesses.sample
        first = int(self._chosen.argmax())
        end = len(self._chosen) - int(self._chosen[::-1].argmax())
        if end - first > _WINDOW_ACCESSES:
            meeting = meeting[(meeting >= first) & (meeting < end)]
            changes = meeting[run_starts(samples.thread[sample_of[meeting]])]
            within = np.searchsorted(changes, changes + _WINDOW_ACCESSES) - np.arange(len(changes))
            if len(changes):
                first = min(int(changes[within.argmax()]), end - _WINDOW_ACCESSES)
            end = first + _WINDOW_ACCESSES
        # All the rows of one of the model's slots have one time, and they must stay together.
        start_time, last_time = samples.time[sample_of[[first, end - 1]]]
        bounds = np.searchsorted(samples.time, [start_time, last_time + 1]).astype(sample_of.dtype)
        return slice(*np.searchsorted(sample_of, bounds).tolist())

    def _contended(self, candidate: Candidate, window: slice) -> LineAccesses:
        """Returns the accesses that would be contended, on the lines that the object would have."""
        rows = window.start + np.flatnonzero(self._counts_at_address[window])
        moved = on_lines_of(self._screen.placer.place(rows, candidate.placement), candidate.object)
        if not len(moved):
            return moved
        return moved.take(self._view.evidence.would_contend(moved, candidate.placement.line_size))

    def _is_busy(self, own: Column, window: slice) -> bool:
        """Returns whether these accesses matter to the run, and to the code that makes them.

        The second rules out the boundary between two threads' long chunks of an array.
        """
        view, recording = self._view, self._recording
        count = self._counts_at_address[own].sum()
        if count < view.evidence.weights.min_finding_count or not self._chosen[own].any():
            return False
        functions = function_ids(recording)
        is_peer = np.isin(
            functions[recording.accesses.code[window]], functions[recording.accesses.code[own]]
        )
        is_peer &= self._objects[window] == self._objects[own[0]]
        if recording.object_of(int(own[0])).is_unnamed_area:
            is_peer &= np.isin(recording.access_blocks[window], recording.access_blocks[own])
        counts, samples = self._counts[window], recording.accesses.sample[window]
        whole = max(counts.sum(), samples[-1] - samples[0])  # a sample may have no access
        return bool(
            count >= view.options.min_share * whole
            and count >= thresholds.MIN_RISKED_USE_PART * counts[is_peer].sum()
        )

    def _replayed(self, own: Column, others: Column, placement: Placement) -> list[Use]:
        """Returns the uses that would meet, or none if the placement adds few transfers."""
        view, recording = self._view, self._recording
        counts, reasons = self._counts_at_address, view.classes.reasons
        uses = read_uses(recording, own, others, counts, reasons, view.line_size)
        uses = _as_they_ran(uses, view.line_size)
        replayer = Replayer(recording, uses, view.line_size)
        present = present_places(uses)
        moved = [Place(area, offset + placement.shift) for area, offset in present]
        added = replayer.transfers(moved, placement.line_size) - replayer.transfers(present)
        if added.sum() < thresholds.MIN_REPLAYED_TRANSFERS:
            return []
        return _meeting_uses(uses, added, placement, view.line_size)

    def _risk(self, candidate: Candidate, cause: RiskCause) -> Risk | None:
        view, recording = self._view, self._recording
        window = self._busiest_window(candidate.meeting)
        rows = distinct_values(self._contended(candidate, window).access)
        is_own = self._objects[rows] == candidate.object
        is_own &= view.classes.of_access[rows] == UNSHARED
        if not self._is_busy(rows[is_own], window):
            return None
        uses = self._replayed(rows[is_own], rows[~is_own], candidate.placement)
        if len(uses) < 2:
            return None
        names = dict.fromkeys(field_name(recording, use.access) for use in uses)
        known = self._screen.placer.alignments
        alignments = [known[use.block] for use in uses if use.block in known]
        return Risk(
            object=describe_object(
                recording, candidate.object, recording.access_blocks[rows[is_own]]
            ),
            fields=list(names)[:_MAX_FIELDS],
            when=condition(candidate.placement, alignments, view.line_size),
            cause=cause,
        )

    def risks(self) -> list[Risk]:
        """An object has one risk at most, and one of alignment comes before one of line size."""
        line_size = self._view.line_size
        least_part = _SCREENED_PART_OF_MIN_SHARE * self._view.options.min_share
        trials: dict[RiskCause, list[Placement]] = {
            "alignment": shifts(line_size),
            "line_size": wider_lines(line_size),
        }
        found: dict[int, Risk] = {}
        for cause, placements in trials.items():
            for candidate in self._screen.candidates(placements, least_part):
                if candidate.object in found or self._is_finding(candidate.object):
                    continue
                if risk := self._risk(candidate, cause):
                    found[candidate.object] = risk
        return list(found.values())


def find_risks(view: View) -> list[Risk]:
    if len(view.recording.catalogue.threads) < 2 or not len(view.recording.accesses):
        return []
    return _RiskSearch(view).risks()
