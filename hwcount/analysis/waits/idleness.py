"""Telling a thread that waits from one that has nothing to do."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from hwcount._util.columns import Column, run_starts
from hwcount.analysis.classify import thresholds
from hwcount.analysis.group_sums import group_numbers, mean_of_own_group, sum_of_own_group
from hwcount.analysis.waits.moments import State, ThreadStates
from hwcount.analysis.waits.sightings import WaitPlace


def _waits_where(states: ThreadStates, fits: Callable[[WaitPlace], bool]) -> Column:
    fitting: Column = np.array([*map(fits, states.places), False])[states.moments.wait]
    return fitting


def _with_pools_at_barriers(states: ThreadStates) -> ThreadStates:
    """OpenMP's threads await the end of a region, and the next region, in the same code. So what
    they wait for is told by the thread that opens the regions."""
    moments = states.moments
    in_pool = _waits_where(states, lambda place: place.in_pool)
    at_once = group_numbers(states.lives.pid[moments.life], moments.step)
    regions = np.full(len(moments), -1)
    np.maximum.at(regions, at_once, moments.region)
    wait = np.where(in_pool, regions[at_once], moments.wait)
    state = np.where(in_pool & (wait < 0), State.IDLE, moments.state)
    return states._replace(moments=replace(moments, wait=wait, state=state))


def _may_await_work(place: WaitPlace) -> bool:
    """A pool of threads waits for work like this. Its spin loop is a library's, with no lines."""
    has_line = bool(place.location and place.location.line)
    return place.kind in ("condition", "other") or (place.kind == "spin" and not has_line)


def _awaits_work(states: ThreadStates) -> Column:
    """Such a wait is before a thread's first work, after its last, or very long."""
    moments = states.moments
    is_candidate = _waits_where(states, _may_await_work) | (moments.state == State.UNKNOWN)
    stretches = np.cumsum(run_starts(moments.life, is_candidate)) - 1
    lengths = np.bincount(stretches)[stretches] * states.step_ns
    run_ns = (moments.step.max() + 1) * states.step_ns
    is_long = lengths >= max(thresholds.MIN_IDLE_PART * run_ns, thresholds.MIN_IDLE_NS)
    starts_life = run_starts(moments.life)
    is_at_an_end = sum_of_own_group(stretches, starts_life | np.roll(starts_life, -1)) > 0
    awaits: Column = is_candidate & (is_long | is_at_an_end)
    return awaits


def _sum_by_life(states: ThreadStates, values: Column) -> Column:
    """Returns, for each moment, the sum over its thread's moments."""
    return sum_of_own_group(states.moments.life, values)


def _only_joins(states: ThreadStates) -> Column:
    """A thread that starts others and joins them was never meant to work meanwhile."""
    moments = states.moments
    has_company = sum_of_own_group(moments.step, moments.at_work) > 1
    work_beside = _sum_by_life(states, moments.at_work & has_company)
    least = thresholds.MIN_PARALLEL_WORK_PART * _sum_by_life(states, moments.at_work)
    joins = _waits_where(states, lambda place: place.kind == "join" or "future" in place.entry)
    only_joins: Column = joins & (work_beside <= least)
    return only_joins


def _only_directs(states: ThreadStates) -> Column:
    """A main thread that hands work to several others waits for them because they are the work."""
    lives, moments = states.lives, states.moments
    waits = _waits_where(states, lambda place: place.kind == "condition")
    waits &= (lives.pid == lives.tid)[moments.life]
    several_work = sum_of_own_group(moments.step, moments.at_work) > 1
    most_waits = thresholds.MAJORITY_PART * _sum_by_life(states, waits)
    works_little = mean_of_own_group(moments.life, moments.at_work) < thresholds.MAX_DIRECTING_PART
    directs: Column = (
        waits & works_little & (_sum_by_life(states, waits & several_work) > most_waits)
    )
    return directs


def _is_bystander(states: ThreadStates, is_idle: Column) -> Column:
    """Such a thread neither works nor is kept from work, like a timer's or a shell's."""
    moments = states.moments
    is_held_up = _waits_where(states, lambda place: place.kind in ("barrier", "lock", "spin"))
    is_busy = ~is_idle & (moments.at_work | is_held_up | (moments.state == State.READY))
    # The measure is its own life, since threads that are started for single tasks are all brief.
    any_work = _sum_by_life(states, sum_of_own_group(moments.step, moments.at_work) > 0)
    is_bystander: Column = _sum_by_life(states, is_busy) <= thresholds.MIN_WORK_PART * any_work
    return is_bystander


def with_idleness(states: ThreadStates) -> ThreadStates:
    """Returns the states with IDLE wherever a thread's time is no loss."""
    if not len(states.moments):
        return states
    states = _with_pools_at_barriers(states)
    moments = states.moments
    is_idle = (moments.state == State.IDLE) | _awaits_work(states) | _only_joins(states)
    is_idle |= _only_directs(states)
    is_idle |= _is_bystander(states, is_idle)
    state, wait = np.where(is_idle, State.IDLE, moments.state), np.where(is_idle, -1, moments.wait)
    return states._replace(moments=replace(moments, state=state, wait=wait))
