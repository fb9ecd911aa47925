"""From repeats to figures."""

from collections.abc import Mapping, Sequence
from statistics import median

from hwcount.suite.results import Figures

Values = Mapping[str, float | None]


def _medians(repeats: Sequence[Values]) -> dict[str, float | None]:
    medians: dict[str, float | None] = {}
    for name in repeats[0]:
        values = [repeat[name] for repeat in repeats]
        known = [value for value in values if value is not None]
        medians[name] = median(known) if known else None
    return medians


def figures_of(
    seconds: Sequence[float], counters: Sequence[Values], threads: Sequence[Sequence[Values]] = ()
) -> Figures:
    """Returns the medians. Each argument has an entry for each repeat.

    Threads are matched in the order of their starts, if every repeat had as many.
    """
    per_thread = None
    if len({len(repeat) for repeat in threads}) == 1:
        per_thread = [_medians(thread) for thread in zip(*threads, strict=True)]
    return Figures(median(seconds), min(seconds), max(seconds), _medians(counters), per_thread)
