"""From repeats to figures."""

from collections.abc import Mapping, Sequence
from statistics import median

from hwcount.suite.results import Figures

Values = Mapping[str, float | None]


def medians(repeats: Sequence[Values]) -> dict[str, float | None]:
    known = {n: [v for repeat in repeats if (v := repeat[n]) is not None] for n in repeats[0]}
    return {name: median(values) if values else None for name, values in known.items()}


def figures_of(
    seconds: Sequence[float], counters: Sequence[Values], threads: Sequence[Sequence[Values]] = ()
) -> Figures:
    """Each has an entry for each repeat. Threads are matched in the order of their starts."""
    alike = len(set(map(len, threads))) == 1
    per_thread = [medians(own) for own in zip(*threads, strict=True)] if alike else None
    return Figures(median(seconds), min(seconds), max(seconds), medians(counters), per_thread)
