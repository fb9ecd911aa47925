"""A lane for each thread, which shows its states over time as stacked bands."""

from typing import NamedTuple

import numpy as np

from hwcount._util.columns import Column, run_starts
from hwcount.analysis.waits.moments import State, ThreadStates
from hwcount.reports.page import limits

HEIGHT = 20
_MAX_COLUMNS = 160


class Lane(NamedTuple):
    tid: int
    bands: dict[str, str]  # the outline of each state, as the data of an SVG path


class Lanes(NamedTuple):
    lanes: list[Lane]
    columns: int
    start: float  # in seconds
    end: float
    hidden_threads: int


def _outline(heights: Column) -> str:
    """Returns the area under some steps."""
    changes = np.flatnonzero(run_starts(heights)).tolist()
    steps = "".join(f"H{column}V{HEIGHT - heights[column]}" for column in changes)
    return f"M0 {HEIGHT}{steps}H{len(heights)}V{HEIGHT}Z"


def _bands(states: Column, columns: Column, steps_in_column: Column) -> dict[str, str]:
    """Each band reaches down to the floor, so the upper ones are drawn first."""
    counts = np.zeros((len(State), len(steps_in_column)))
    np.add.at(counts, (states, columns), 1)
    tops = np.rint(HEIGHT * counts.cumsum(axis=0) / steps_in_column).astype(int)
    return {
        state.name.lower(): _outline(tops[state])
        for state in reversed(State)
        if counts[state].any()
    }


def thread_lanes(states: ThreadStates) -> Lanes:
    """Returns the lanes of the threads that had most to do. There must be some moments."""
    moments = states.moments
    first, steps = moments.step.min(), np.ptp(moments.step) + 1
    count = min(steps, _MAX_COLUMNS)
    column_of_step = np.arange(steps) * count // steps
    steps_in_column = np.bincount(column_of_step)
    present = np.flatnonzero(np.bincount(moments.life))
    activity = np.bincount(moments.life, moments.state != State.IDLE)[present]
    shown = np.sort(present[np.argsort(-activity, kind="stable")[: limits.MAX_THREADS]])
    lanes = []
    for life in shown.tolist():
        own = moments.take(moments.life == life)
        bands = _bands(own.state, column_of_step[own.step - first], steps_in_column)
        lanes.append(Lane(int(states.lives.tid[life]), bands))
    seconds = states.step_ns / 1e9
    return Lanes(
        lanes, count, first * seconds, (first + steps) * seconds, len(present) - len(shown)
    )
