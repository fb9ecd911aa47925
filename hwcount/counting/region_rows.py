"""Rows for regions, from what each thread added up in them."""

from collections.abc import Sequence
from typing import NamedTuple

from hwcount.counting.backends.base import Readings, add_readings
from hwcount.counting.plan import Plan
from hwcount.counting.tally import CountRow, make_row
from hwcount.kernel.perf.counters import split_words


class RegionTotals(NamedTuple):
    """What one thread counted in one region."""

    region: str
    pid: int
    tid: int
    thread: str | None
    calls: int
    words: Sequence[int]  # the sum of the calls' readings


def add_totals(plan: Plan, totals: Sequence[RegionTotals]) -> tuple[float, Readings]:
    """Returns the sum of the seconds and the sum of the readings."""
    total_ns = 0
    addends = []
    for own in totals:
        nanoseconds, readings = split_words(own.words)
        total_ns += nanoseconds
        addends.append(readings)
    return total_ns / 1e9, add_readings(len(plan.counters), addends)


def thread_rows(plan: Plan, totals: Sequence[RegionTotals]) -> list[CountRow]:
    """Returns a row for each region in each thread."""
    rows = []
    for own in totals:
        nanoseconds, readings = split_words(own.words)
        row = make_row(
            plan,
            readings,
            region=own.region,
            pid=own.pid,
            tid=own.tid,
            thread=own.thread,
            calls=own.calls,
            seconds=nanoseconds / 1e9,
        )
        rows.append(row)
    return rows


def region_rows(plan: Plan, totals: Sequence[RegionTotals]) -> list[CountRow]:
    """Returns a row for each region. Seconds are added over the threads, as counts are."""
    by_region: dict[str, list[RegionTotals]] = {}
    for own in totals:
        by_region.setdefault(own.region, []).append(own)
    rows = []
    for region, threads in by_region.items():
        seconds, readings = add_totals(plan, threads)
        calls = sum(own.calls for own in threads)
        rows.append(make_row(plan, readings, region=region, calls=calls, seconds=seconds))
    return rows
