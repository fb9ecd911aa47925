"""From the counts in the model's records to readings."""

from collections import Counter
from collections.abc import Collection, Sequence

from hwcount.counting.backends.base import Readings
from hwcount.kernel.perf.counters import CounterReading
from hwcount.kernel.shared.count_kinds import KINDS
from hwcount.kernel.shared.ledger import CountedThread

# That of a counter which the model gave up on the way: it was enabled, but did not run.
LOST = CounterReading(0, 1, 0)
SEVERAL_THREADS = (
    "Several threads were busy. The counts include any spinning, and may differ from run to run "
    "with the threads' timing."
)
RANDOM_ADDRESSES = (
    "The command's addresses were randomised, because the system does not let hwcount turn that "
    "off. Its misses may differ from run to run."
)
_BUSY_PART = 0.01  # of the instructions


def add_counts(counts: Sequence[int], more: Sequence[int], factor: int = 1) -> list[int]:
    return [count + factor * other for count, other in zip(counts, more, strict=True)]


def readings_of(kinds: Sequence[int], records: Collection[Sequence[int]]) -> Readings:
    """Returns the sum of the records for each kind. With no record, nothing was measured."""
    if not records:
        return [LOST] * len(kinds)
    return [CounterReading(sum(counts[kind] for counts in records), 0, 0) for kind in kinds]


def several_threads_notes(threads: Collection[CountedThread]) -> list[str]:
    instructions = KINDS.index("instructions")
    least = _BUSY_PART * sum(thread.counts[instructions] for thread in threads)
    busy = Counter(thread.pid for thread in threads if thread.counts[instructions] > least)
    if max(busy.values(), default=0) < 2:
        return []
    return [SEVERAL_THREADS]
