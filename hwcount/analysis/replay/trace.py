"""A run of accesses that fits the evidence, and the line transfers that it takes under a layout.

The evidence says how often each use comes, but not in what order. So a thread makes *visits*, at
random times. A visit has the uses that one function makes of one element, in the order of the code.
It lasts until the next on average, so another thread's accesses can come in between.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from hwcount._util.columns import Column, number_rows, run_starts
from hwcount.analysis.classify import thresholds
from hwcount.analysis.replay.uses import Use, grouped
from hwcount.data.recording import Catalogue
from hwcount.data.types import is_subscript

_ACCESSES = 30_000  # enough to give a part of the transfers within about 0.01


class Trace(NamedTuple):
    """Each row is an access, and they are in order of time."""

    use: Column
    actor: Column
    writes: Column


class _Visit(NamedTuple):
    uses: list[int]
    chances: list[float]  # with which each is part of a visit
    weight: float


def _visits(uses: Sequence[Use], catalogue: Catalogue, line_size: int) -> list[_Visit]:
    numbers = {id(use): number for number, use in enumerate(uses)}

    def kind_of_visit(use: Use) -> tuple[object, ...]:
        place = use.element if use.steps else (use.memory, use.position // line_size)
        # Locking a shard, using it and unlocking it are one visit, though in three functions.
        is_shard = use.is_true and any(map(is_subscript, use.steps[:-1]))
        return use.actor, None if is_shard else catalogue.code[use.code].function_id, place

    visits = []
    for together in grouped(uses, kind_of_visit):
        # One instruction's accesses to an address may be several uses, with different reasons.
        steps = grouped(together, lambda use: (use.code, use.address, use.writes))
        steps.sort(key=lambda same: (catalogue.code[same[0].code].ip, same[0].writes))
        weights = [sum(use.weight for use in same) for same in steps]
        usual = max(weights) * thresholds.REGULAR_USE_PART
        chances = [min(weight / usual, 1) for weight in weights]
        visits.append(_Visit([numbers[id(same[0])] for same in steps], chances, max(weights)))
    return visits


def make_trace(uses: Sequence[Use], catalogue: Catalogue, line_size: int) -> Trace:
    random = np.random.default_rng(0)  # so that a recording always gives the same report
    visits = _visits(uses, catalogue, line_size)
    scale = _ACCESSES / sum(visit.weight * len(visit.uses) for visit in visits)
    actor_numbers = {use.actor: number for number, use in enumerate(uses)}
    actors = np.array([actor_numbers[use.actor] for use in uses])
    threads = len({use.thread for use in uses})
    duration = threads / (scale * sum(visit.weight for visit in visits))

    chosen, times = [], []
    for visit in visits:
        shape = (max(round(visit.weight * scale), 1), len(visit.uses))
        happens = random.random(shape) < visit.chances
        progress = np.cumsum(happens, axis=1) / happens.sum(axis=1, keepdims=True)
        chosen.append(np.broadcast_to(visit.uses, shape)[happens])
        times.append((random.random((shape[0], 1)) + duration * progress)[happens])
    in_order = np.concatenate(chosen)[np.argsort(np.concatenate(times))]
    writes = np.array([use.writes for use in uses])
    return Trace(in_order, actors[in_order], writes[in_order])


def count_transfers(trace: Trace, first_lines: Column, last_lines: Column) -> Column:
    """Returns the transfers of each use, given the lines on which it begins and ends.

    A read needs one if another has written since the actor last had the line. A write needs one if
    another has the line.
    """
    straddles = (first_lines != last_lines)[trace.use]
    rows = np.repeat(np.arange(len(trace.use)), 1 + straddles)
    lines = np.where(run_starts(rows), first_lines[trace.use[rows]], last_lines[trace.use[rows]])
    by_line = np.argsort(lines, kind="stable")
    rows, lines = rows[by_line], lines[by_line]
    actors, writes = trace.actor[rows], trace.writes[rows]

    # A version of a line lasts from one write up to the next.
    is_first = run_starts(lines)
    begins = writes | is_first
    versions = np.cumsum(begins) - 1
    _, first_sights = number_rows(versions, actors)
    is_first_sight = np.zeros(len(rows), bool)
    is_first_sight[first_sights] = True
    reads_miss = is_first_sight & ~begins & writes[begins][versions]

    holders = np.bincount(versions, is_first_sight)
    before = np.maximum(versions - 1, 0)
    had_it_alone = (holders[before] == 1) & (actors[begins][before] == actors)
    writes_miss = writes & ~is_first & ~had_it_alone
    return np.bincount(trace.use[rows], reads_miss | writes_miss, len(first_lines))
