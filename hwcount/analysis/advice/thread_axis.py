"""Which index of an array tells the threads apart."""

import re

from hwcount.analysis.advice.subject import AdviceInput
from hwcount.analysis.replay.uses import Use, grouped, weight_of
from hwcount.data.types import is_subscript

_MIN_MATCHING_PART = 0.9  # of the uses. The rest may be those of a thread that sums up.


def _indices(use: Use) -> list[str]:
    return re.findall(r"-?\d+", "".join(step.text for step in use.steps if is_subscript(step)))


def thread_axis(finding: AdviceInput) -> tuple[int, int] | None:
    """Returns the index at which each thread has one value of its own, and how many there are."""
    count = len(_indices(finding.own_uses[0]))
    uses = [use for use in finding.own_uses if len(_indices(use)) == count]

    def is_thread_number(axis: int) -> bool:
        usual = [
            max(grouped(own, lambda use: _indices(use)[axis]), key=weight_of)
            for own in grouped(uses, lambda use: use.thread)
        ]
        values = {_indices(own[0])[axis] for own in usual}
        matching = sum(map(weight_of, usual))
        return len(values) > 1 and matching >= _MIN_MATCHING_PART * weight_of(uses)

    return next(((axis, count) for axis in range(count) if is_thread_number(axis)), None)
