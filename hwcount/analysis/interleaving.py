"""Large objects, whose samples are spread too thinly to judge any one line.

If threads take alternate elements, who owns which bytes repeats every few lines. Laying those
lines on top of each other gathers enough samples to judge.
"""

from typing import NamedTuple

import numpy as np

from hwcount.analysis.touches import Touches
from hwcount.columns import Column, number_rows

FEWEST_LINES = 16
LONGEST_PERIOD = 64  # lines
_MOST_TOUCHES = 4096
_FEWEST_PAIRS = 8
_SIGNIFICANT_PAIRS = 20
_RARE = 0.1


class Spread(NamedTuple):
    period: int
    interleaved: bool  # else the threads roam over the same lines, in no pattern


class _Pairs(NamedTuple):
    """Of touches in one place."""

    own: int
    mixed: int


def _pairs(places: Column, threads: Column) -> _Pairs:
    def count(keys: Column) -> int:
        sizes = np.unique(keys, return_counts=True)[1]
        return int((sizes * (sizes - 1)).sum()) // 2

    own = count(places * (int(threads.max()) + 1) + threads)
    return _Pairs(own, count(places) - own)


def _apart(pairs: _Pairs, odds: float) -> bool:
    """Whether different threads meet far less often than `odds` times a thread meets itself."""
    return pairs.own * odds >= _FEWEST_PAIRS and pairs.mixed < _RARE * pairs.own * odds


def find_spread(touches: Touches, line_size: int) -> Spread | None:
    """For the touches of one object. None if the threads keep to lines of their own."""
    # Touches of one sample are not independent, and nor are repeated ones of one address.
    touches = touches.take(number_rows(touches.sample)[1])
    touches = touches.take(slice(None, None, len(touches) // _MOST_TOUCHES + 1))
    meeting = _pairs(touches.line, touches.thread)
    touches = touches.take(number_rows(touches.line, touches.first, touches.thread)[1])
    lines, threads = touches.line, touches.thread
    anywhere = _pairs(np.zeros_like(lines), threads)
    if len(np.unique(lines)) < FEWEST_LINES or not anywhere.own or not anywhere.mixed:
        return None
    odds = anywhere.mixed / anywhere.own
    changes = np.mean(threads[1:] != threads[:-1])
    if changes < 0.25 * odds / (1 + odds) or _apart(meeting, min(odds, 1)):
        return None
    found = Spread(1, False)
    for period in range(LONGEST_PERIOD, 0, -1):
        in_line = _pairs(lines % period, threads)
        if _apart(in_line, min(odds, 1)):
            return None
        in_cell = _pairs(lines % period * line_size + touches.first, threads)
        expected = in_line.mixed * in_cell.own / max(in_line.own, 1)
        if expected >= _SIGNIFICANT_PAIRS and in_cell.mixed < _RARE * expected:
            found = Spread(period, True)
    return found
