"""Rows for regions, from what each thread added up in them."""

from collections.abc import Sequence
from typing import NamedTuple

from hwcount.counting.plan import Plan
from hwcount.counting.tally import Row, add_readings, make_row
from hwcount.kernel.perf.counters import Reading, split_words


class RegionVisitTotals(NamedTuple):
    """Those of one thread to one region."""

    region: str
    pid: int
    tid: int
    thread: str | None
    calls: int
    words: Sequence[int]  # the sum of their readings


def summed(plan: Plan, visits: Sequence[RegionVisitTotals]) -> tuple[float, list[Reading | None]]:
    parts = [split_words(own.words) for own in visits]
    return sum(time for time, _ in parts) / 1e9, add_readings(plan, (r for _, r in parts))


def thread_rows(plan: Plan, visits: Sequence[RegionVisitTotals]) -> list[Row]:
    rows = []
    for region, pid, tid, thread, calls, words in visits:
        time, readings = split_words(words)
        who = {"pid": pid, "tid": tid, "calls": calls}
        rows.append(
            make_row(plan, readings, region=region, thread=thread, seconds=time / 1e9, **who)
        )
    return rows


def region_rows(plan: Plan, visits: Sequence[RegionVisitTotals]) -> list[Row]:
    """Seconds are added over the threads, as counts are."""
    by_region: dict[str, list[RegionVisitTotals]] = {}
    for own in visits:
        by_region.setdefault(own.region, []).append(own)
    rows = []
    for region, some in by_region.items():
        seconds, readings = summed(plan, some)
        calls = sum(own.calls for own in some)
        rows.append(make_row(plan, readings, region=region, calls=calls, seconds=seconds))
    return rows
