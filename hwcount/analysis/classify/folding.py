"""Large objects, whose samples are spread too thinly to judge any one line.

If threads take alternate elements, who owns which bytes repeats every few lines. Laying those
lines on top of each other gathers enough samples to judge.
"""

from enum import Enum, auto
from typing import NamedTuple

import numpy as np

from hwcount._util.columns import Column, number_rows
from hwcount.analysis.classify.line_accesses import LineAccesses

MIN_LINES = 16
MAX_PERIOD = 64  # lines
_MAX_TOUCHES = 4096
_MIN_PAIRS = 8
_SIGNIFICANT_PAIRS = 20
_RARE = 0.1


class Pattern(Enum):
    PERIODIC = auto()
    IRREGULAR = auto()  # threads share lines but no bytes, as with alternately allocated nodes
    ROAMING = auto()  # threads come to the same lines, and may come to the same bytes


class OwnershipPattern(NamedTuple):
    pattern: Pattern
    period: int = 1  # in lines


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
    return pairs.own * odds >= _MIN_PAIRS and pairs.mixed < _RARE * pairs.own * odds


def _own_their_bytes(touches: LineAccesses, lines: Column, in_line: _Pairs, line_size: int) -> bool:
    """Whether threads meet in a line, but far less often on a byte than chance would have it."""
    on_byte = _pairs(lines * line_size + touches.first, touches.thread)
    expected = in_line.mixed * on_byte.own / max(in_line.own, 1)
    return expected >= _SIGNIFICANT_PAIRS and on_byte.mixed < _RARE * expected


def find_spread(touches: LineAccesses, line_size: int) -> OwnershipPattern | None:
    """For the touches of one object. None if nothing suggests that threads share its lines."""
    # Touches of one sample are not independent; nor, once folded, are those of one address.
    touches = touches.take(number_rows(touches.sample)[1])
    touches = touches.take(slice(None, None, len(touches) // _MAX_TOUCHES + 1))
    distinct = touches.take(number_rows(touches.line, touches.first, touches.thread)[1])
    lines, threads = distinct.line, distinct.thread
    anywhere = _pairs(np.zeros_like(lines), threads)
    if len(np.unique(lines)) < MIN_LINES or not anywhere.own or not anywhere.mixed:
        return None
    odds = min(anywhere.mixed / anywhere.own, 1)
    meeting = _pairs(touches.line, touches.thread)
    in_long_stretches = np.mean(threads[1:] != threads[:-1]) < odds / 8
    if in_long_stretches or _apart(meeting, odds):
        return None
    found = OwnershipPattern(Pattern.ROAMING) if meeting.mixed >= _MIN_PAIRS else None
    most_lines_shared = meeting.mixed > meeting.own * odds / 2
    if most_lines_shared and _own_their_bytes(touches, touches.line, meeting, line_size):
        found = OwnershipPattern(Pattern.IRREGULAR)
    for period in range(MAX_PERIOD, 0, -1):
        in_line = _pairs(lines % period, threads)
        if _apart(in_line, odds):
            return None
        if _own_their_bytes(distinct, lines % period, in_line, line_size):
            found = OwnershipPattern(Pattern.PERIODIC, period)
    return found
