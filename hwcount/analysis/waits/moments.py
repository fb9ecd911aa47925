"""What each thread was doing at evenly spaced moments of a run."""

from dataclasses import dataclass
from enum import IntEnum
from typing import NamedTuple

import numpy as np

from hwcount._util.columns import Column, History, Table, distinct_values
from hwcount.analysis.classify import thresholds
from hwcount.analysis.classify.reasons import FALSE
from hwcount.analysis.waits.sightings import Sightings, WaitPlace, WaitPlaces
from hwcount.data.recording import Recording
from hwcount.data.scheduling import PauseCause, Scheduling, ThreadLives, tick_ns

_MAX_MOMENTS = 100_000  # of all the threads together. Shares are then right to a third of a point.
_NEVER = np.iinfo(np.int64).max


class State(IntEnum):
    """The names are those of `Times`."""

    WORKING = 0
    STALLED = 1
    SPINNING = 2
    BLOCKED = 3
    READY = 4
    UNKNOWN = 5
    IDLE = 6


@dataclass(frozen=True)
class Moments(Table):
    """Each row is one thread at one moment. They are in the order of threads, and then of time."""

    life: Column  # the thread's row among the lives
    step: Column  # the moment's number
    state: Column
    wait: Column  # an index in `ThreadStates.places`, or -1
    region: Column  # likewise, for the end of the OpenMP region that the thread opened
    sample: Column  # the thread's nearest, or -1

    @property
    def at_work(self) -> Column:
        at_work: Column = self.state <= State.STALLED
        return at_work


class ThreadStates(NamedTuple):
    lives: ThreadLives
    moments: Moments
    step_ns: int
    places: list[WaitPlace]


def _nearest(
    keys: Column, times: Column, wanted_keys: Column, wanted_times: Column
) -> tuple[Column, Column]:
    """Returns the row with each wanted key that is nearest in time, or -1, and how far it is."""
    if not len(keys):
        return np.full(len(wanted_keys), -1), np.full(len(wanted_keys), _NEVER)
    history = History(keys, times)
    after = history.position(wanted_keys, wanted_times)
    sides = history.order[np.clip([after - 1, after], 0, len(keys) - 1)]
    distances = np.where(keys[sides] == wanted_keys, np.abs(times[sides] - wanted_times), _NEVER)
    rows = np.where(distances[0] <= distances[1], sides[0], sides[1])
    distance = distances.min(axis=0)
    return np.where(distance < _NEVER, rows, -1), distance


def pause_at(scheduling: Scheduling, tids: Column, times: Column) -> Column:
    """Returns the row of the pause that holds each time, or -1."""
    pauses = scheduling.pauses
    rows = History(pauses.tid, pauses.start).latest(tids, times)
    return np.where(times < np.append(pauses.end, [0])[rows], rows, -1)


def _stack_for(scheduling: Scheduling, pause_rows: Column, tids: Column, times: Column) -> Column:
    """Returns the row of the stack that stands for each of these pauses at that time, or -1.

    A look finds a thread in a pause by the pause's length. So the short pauses that were seen are a
    fair sample of the time in all the short ones.
    """
    pauses, stacks = scheduling.pauses, scheduling.stacks
    pause_of_stack = pause_at(scheduling, stacks.tid, stacks.time)
    own, _ = _nearest(pause_of_stack, stacks.time, pause_rows, times)
    is_short = np.append(pauses.end - pauses.start < thresholds.SHORT_PAUSE_NS, [True])
    short = np.flatnonzero(is_short[pause_of_stack])
    similar, _ = _nearest(stacks.tid[short], stacks.time[short], tids, times)
    similar = np.where(is_short[pause_rows], np.append(short, [-1])[similar], -1)
    return np.where(own >= 0, own, similar)


def _grid(lives: ThreadLives, tick: int) -> tuple[Column, Column, int]:
    """Returns the life and the step of each moment, and the length of a step."""
    ticks = max((lives.end - lives.start).sum(dtype=float), lives.end.max(initial=0)) / tick
    step_ns = tick * (1 + int(ticks / _MAX_MOMENTS))
    firsts = -(-np.maximum(lives.start, 0) // step_ns)
    counts = np.maximum(-(-lives.end // step_ns) - firsts, 0)
    life = np.repeat(np.arange(len(lives), dtype=np.int32), counts)
    return life, np.arange(len(life)) + (firsts - np.cumsum(counts) + counts)[life], step_ns


def _at(column: Column, rows: Column) -> Column:
    """Returns these rows of a column of numbers, and -1 for the row -1."""
    values: Column = np.append(column, [-1])[rows]
    return values


def _waits_on_cpu(
    recording: Recording,
    seen: Sightings,
    sampled_tids: Column,
    tids: Column,
    times: Column,
    sample: Column,
    distance: Column,
) -> Column:
    """Samples miss the time in the kernel, where a thread that yields spends most of its wait."""
    samples, period = recording.samples, recording.catalogue.run.typical_gap_ns or 1
    rows = np.flatnonzero(seen.yields)
    nearest, how_far = _nearest(sampled_tids[rows], samples.time[rows], tids, times)
    is_yielding = (distance > period / 2) & (how_far < thresholds.MAX_YIELDING_PERIODS * period)
    return _at(seen.wait, np.where(is_yielding, _at(rows, nearest), sample))


def thread_states(recording: Recording, access_classes: Column, has_clock: bool) -> ThreadStates:
    """Without a clock, the samples do not stand for time, and a thread on a CPU is at work."""
    scheduling, samples, catalogue = recording.scheduling, recording.samples, recording.catalogue
    assert scheduling
    life, step, step_ns = _grid(scheduling.lives, tick_ns(catalogue.run.typical_gap_ns))
    tids, times = scheduling.lives.tid[life], step * step_ns
    sampled_tids = np.array([tid for _, tid in catalogue.threads], np.int32)[samples.thread]
    sample, distance = _nearest(sampled_tids, samples.time, tids, times)

    places = WaitPlaces(recording)
    seen = places.in_samples(distinct_values(sample[sample >= 0]), access_classes)
    state = np.full(len(life), State.WORKING, np.uint8)
    wait, region = np.full(len(life), -1), _at(seen.region, sample)
    if has_clock:
        accesses = recording.accesses
        state[np.isin(sample, accesses.sample[accesses.charged & (access_classes >= FALSE)])] = (
            State.STALLED
        )
        wait = _waits_on_cpu(recording, seen, sampled_tids, tids, times, sample, distance)
        state[wait >= 0] = State.SPINNING

    pause = pause_at(scheduling, tids, times)
    cause = _at(scheduling.pauses.cause, pause)
    # A thread that only spins loses nothing more for want of a CPU.
    state[(cause == PauseCause.PREEMPTED) & (wait < 0)] = State.READY
    rows = np.flatnonzero((cause == PauseCause.BLOCKED) | (cause == PauseCause.UNKNOWN))
    stack = _stack_for(scheduling, pause[rows], tids[rows], times[rows])
    is_blocked = (cause[rows] == PauseCause.BLOCKED) | (stack >= 0)
    unknown = rows[~is_blocked]
    state[unknown[_at(seen.yields, sample[unknown]) != 1]] = State.UNKNOWN
    wait[state == State.UNKNOWN] = -1
    rows, stack = rows[is_blocked], stack[is_blocked]
    in_stacks = places.in_stacks(scheduling.stacks)
    state[rows] = State.BLOCKED
    wait[rows] = np.maximum(_at(in_stacks.wait, stack), 0)
    region[rows] = _at(in_stacks.region, stack)
    moments = Moments(life, step, state, wait, region, sample)
    return ThreadStates(scheduling.lives, moments, step_ns, places.places)
