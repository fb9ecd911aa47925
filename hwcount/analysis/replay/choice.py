"""The least change of layout that removes most of an object's line transfers, if there is one."""

from collections.abc import Hashable, Iterable, Sequence
from dataclasses import dataclass

import numpy as np

from hwcount._util.columns import Column
from hwcount.analysis.classify import thresholds
from hwcount.analysis.classify.reasons import OwnershipPattern
from hwcount.analysis.replay.layouts import Candidate, Layouts, Place, Target
from hwcount.analysis.replay.trace import count_transfers, make_trace
from hwcount.analysis.replay.uses import Use, grouped, regular_threads, weight_of
from hwcount.analysis.results import NO_FIX, Fix
from hwcount.data.recording import Recording


@dataclass(frozen=True)
class Replay:
    fix: Fix
    target: Target
    uses: list[Use]
    threads: int  # those that used the lines. The fix is known to hold only for so many.
    # Those that the fix frees of most transfers, or that are never written.
    cured_addresses: Sequence[int] = ()
    shared_addresses: Sequence[int] = ()  # those that several threads use, and that keep theirs


class Replayer:
    """Counts the transfers of an object's uses under any layout."""

    def __init__(self, recording: Recording, uses: Sequence[Use], line_size: int) -> None:
        self._uses = uses
        self._line_size = line_size
        self._trace = make_trace(uses, recording.catalogue, line_size)
        self._is_own = np.array([use.is_own for use in uses])

    def transfers(self, places: Sequence[Place], line_size: int | None = None) -> Column:
        """Returns those of each use. A neighbour's count as 0."""
        line_size = line_size or self._line_size
        numbers: dict[tuple[Hashable, int], int] = {}

        def line_of(area: Hashable, offset: int) -> int:
            return numbers.setdefault((area, offset // line_size), len(numbers))

        firsts = [line_of(*place) for place in places]
        pairs = zip(places, self._uses, strict=True)
        lasts = [line_of(area, offset + use.size - 1) for (area, offset), use in pairs]
        counts = count_transfers(self._trace, np.array(firsts), np.array(lasts))
        return np.where(self._is_own, counts, 0)


def present_places(uses: Sequence[Use]) -> list[Place]:
    return [Place(use.memory, use.position) for use in uses]


def _folded_places(uses: Sequence[Use], period_bytes: int) -> list[Place]:
    """In a large object, two threads are seldom seen on one line, although they are on most."""
    return [Place(use.memory, use.position % period_bytes) for use in uses]


def _false_part(uses: Sequence[Use]) -> float:
    own = [use for use in uses if use.is_own] or uses
    return weight_of(use for use in own if not use.is_true) / weight_of(own)


def _is_worth_it(candidate: Candidate, saves: float, least: float) -> bool:
    is_cheap = candidate.bytes_added <= thresholds.MAX_CHEAP_PADDING_BYTES
    if is_cheap and candidate.target.change == "pad_elements":
        least = thresholds.MIN_SAVING_BY_CHEAP_PADDING
    return saves >= least


def _least_change(
    scored: Sequence[tuple[Candidate, float]], least: float
) -> tuple[Candidate, float] | None:
    scored = [(one, saves) for one, saves in scored if _is_worth_it(one, saves, least)]
    if not scored:
        return None
    best = max(saves for _, saves in scored)
    nearly_best = [pair for pair in scored if pair[1] >= thresholds.NEARLY_BEST_PART * best]
    # A slice of just one element is better described as that, although padding all adds more.
    strides = {one.target.stride for one, _ in nearly_best if one.target.change == "pad_elements"}
    nearly_best = [
        (one, saves)
        for one, saves in nearly_best
        if one.target.change != "pad_slices" or one.target.stride not in strides
    ]
    return min(nearly_best, key=lambda pair: pair[0].bytes_added)


def _without_replay(uses: list[Use], line_size: int) -> Replay:
    """The samples never showed two threads on one line, so only their classes can tell."""
    own = [use for use in uses if use.is_own] or uses
    access = max(own, key=lambda use: use.weight).access
    false_part = _false_part(uses)
    fix = NO_FIX
    if false_part >= thresholds.MIN_MIXED_PART:
        fix = Fix("separate_fields", round(false_part, 2), line_size)
    return Replay(fix, Target(fix.change, access), uses, len(regular_threads(uses)))


def _sort_addresses(
    recording: Recording, uses: Sequence[Use], before: Column, after: Column
) -> tuple[list[int], list[int]]:
    """Returns a replay's cured addresses and its shared ones."""
    numbers = {id(use): number for number, use in enumerate(uses)}
    cured, shared = [], []
    for together in grouped((use for use in uses if use.is_own), lambda use: use.address):
        rows = [numbers[id(use)] for use in together]
        address = int(recording.accesses.address[together[0].access])
        is_written = any(use.writes for use in together)
        is_shared = len({use.actor for use in together}) > 1
        if not is_written or (2 * after[rows].sum() < before[rows].sum() and not is_shared):
            cured.append(address)
        elif is_shared and len(regular_threads(together)) > 1:
            shared.append(address)
    return cured, shared


def _baseline(
    replayer: Replayer, uses: Sequence[Use], line_size: int, pattern: OwnershipPattern | None
) -> list[Place] | None:
    """Returns the places as the program ran, or None if no two threads are seen to meet there."""
    own = [use for use in uses if use.is_own]
    choices = [present_places(uses)]
    if pattern:
        choices.insert(0, _folded_places(uses, pattern.period_lines * line_size))
    elif 2 * weight_of(use for use in own if use.is_true) < weight_of(own):
        choices.append(_folded_places(uses, line_size))
    for places in choices:
        if replayer.transfers(places).sum() >= thresholds.MIN_REPLAYED_TRANSFERS:
            return places
    return None


def replay(
    recording: Recording, uses: list[Use], line_size: int, pattern: OwnershipPattern | None
) -> Replay:
    """`pattern` is how the threads divide the object, if it was large enough to be folded."""
    replayer = Replayer(recording, uses, line_size)
    present = _baseline(replayer, uses, line_size, pattern)
    if not present:
        return _without_replay(uses, line_size)
    before = replayer.transfers(present)

    # A gain on bytes that threads do share rests on the replay alone, and so must be clearer.
    seems_true = _false_part(uses) < thresholds.MIN_MIXED_PART
    least = thresholds.MIN_SAVING_ON_SHARED_BYTES if seems_true else thresholds.MIN_MIXED_PART

    def score(places: list[Place]) -> float:
        return float(1 - replayer.transfers(places).sum() / before.sum())

    def best_of(candidates: Iterable[Candidate]) -> tuple[Candidate, float] | None:
        scored = [(candidate, score(candidate.places)) for candidate in candidates]
        return _least_change(scored, least)

    layouts = Layouts(recording, uses, present, line_size)
    choice = best_of(layouts.candidates(score))
    if not choice and not seems_true:  # or it would split the words of a library's barrier
        choice = best_of(layouts.last_resorts())
    threads = len(regular_threads(uses))
    if not choice:
        busiest = max((use for use in uses if use.is_own), key=lambda use: use.weight)
        return Replay(NO_FIX, Target("none", busiest.access), uses, threads)
    candidate, saves = choice
    fix = Fix(candidate.target.change, round(saves, 2), candidate.bytes_added)
    addresses = _sort_addresses(recording, uses, before, replayer.transfers(candidate.places))
    return Replay(fix, candidate.target, uses, threads, *addresses)
