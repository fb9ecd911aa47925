"""From the counts in the model's records to readings."""

from collections.abc import Collection, Sequence

from hwcount.counting.backends.base import Readings
from hwcount.kernel.perf.counters import CounterReading

# That of a counter which the model gave up on the way: it was enabled, but did not run.
LOST = CounterReading(0, 1, 0)


def add_counts(counts: Sequence[int], more: Sequence[int], factor: int = 1) -> list[int]:
    return [count + factor * other for count, other in zip(counts, more, strict=True)]


def readings_of(kinds: Sequence[int], records: Collection[Sequence[int]]) -> Readings:
    """Returns the sum of the records for each kind. With no record, nothing was measured."""
    if not records:
        return [LOST] * len(kinds)
    return [CounterReading(sum(counts[kind] for counts in records), 0, 0) for kind in kinds]
