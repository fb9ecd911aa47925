"""The `limit_count` marker."""

import gc
import inspect
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import wraps
from typing import Any

import pytest

import hwcount
from hwcount.counting.api.blocks import CountedBlock
from hwcount.counting.counts import ByEvent, Counts
from hwcount.counting.model.request import Source
from hwcount.counting.tally import IN_PART
from hwcount.pytest_plugin.count_source import advice_on_missing, modelled_among, source_in_force


def _checked_limit(event: str, at_most: float) -> tuple[str, float]:
    if not isinstance(event, str) or not isinstance(at_most, int | float) or not at_most >= 0:
        raise hwcount.UsageError(f"limit_count takes an event and a count, not {event, at_most}")
    return event, at_most


def _why_not_modelled(item: pytest.Function, events: Sequence[str]) -> str | None:
    if getattr(item.funcargs.get("benchmark"), "enabled", False):
        return "the model would slow the benchmark's timed rounds; add --benchmark-disable"
    if item.get_closest_marker("no_false_sharing"):
        return "the model would disturb no_false_sharing; give each marker a test of its own"
    try:
        with hwcount.count(events, source="model"):  # some obstacles show only as a block begins
            pass
    except hwcount.EventUnavailable as error:
        return str(error).rstrip(".")
    return None


@contextmanager
def _counting_call(block: CountedBlock) -> Iterator[list[Counts]]:
    """Counts all of pytest's call. Yields a list, which has the counts afterwards."""
    with block:
        yield [block]


@contextmanager
def _counting_body(item: pytest.Function, block: CountedBlock) -> Iterator[list[Counts]]:
    """Counts only the test's function. Yields a list, which has the counts if that was called."""
    body: Callable[..., Any] = item.obj
    counted: list[Counts] = []

    @wraps(body)
    def counted_body(*arguments: Any, **keywords: Any) -> Any:
        __tracebackhide__ = True
        counted.append(block)
        with block:
            return body(*arguments, **keywords)

    item.obj = counted_body
    try:
        yield counted
    finally:
        item.obj = body


def _judge(
    limits: Mapping[str, float], counts: Counts, source: Source, reasons_to_skip: list[str]
) -> None:
    for event, why in counts.missing.items():
        reasons_to_skip.append(
            f"{event} was not counted: {why}. {advice_on_missing(event, source)}"
        )
    if counts.missing and source == "auto" and not counts.modelled:
        reasons_to_skip += counts.notes  # they say why the model did not step in
    modelled = ByEvent.fromkeys(counts.modelled)
    excesses = []
    for event, at_most in limits.items():
        count = counts[event]
        if count is None or count <= at_most:
            if IN_PART in counts.caveats.get(event, ""):
                reasons_to_skip.append(f"{event} is within its limit, but {IN_PART}.")
            continue
        excess = f"{event} counted {count:,}, over its limit of {at_most:,.0f}"
        if event in modelled:
            excesses.append(f"{excess}. The count is modelled, and not from a PMU.")
        elif modelled:
            reasons_to_skip.append(
                f"{excess}, but that includes the model's own work. Limit it in a test of its "
                "own, or with --hwcount-source hardware."
            )
        else:
            excesses.append(excess)
    if excesses:
        pytest.fail("\n".join([*excesses, "", counts.to_text(per_thread=True)]), pytrace=False)


@contextmanager
def check_limits(
    item: pytest.Function, markers: Sequence[pytest.Mark], reasons_to_skip: list[str]
) -> Iterator[None]:
    # The marker nearest to the test comes first, and wins.
    limits = dict(_checked_limit(*marker.args, **marker.kwargs) for marker in reversed(markers))
    source = source_in_force(item.config.getoption("hwcount_source"))
    modelled = modelled_among(limits, source)
    if modelled and (obstacle := _why_not_modelled(item, modelled)):
        names = ", ".join(modelled)
        reasons_to_skip.append(f"--hwcount-source {source} did not count {names}: {obstacle}.")
        dropped = ByEvent.fromkeys(modelled)
        limits = {event: at_most for event, at_most in limits.items() if event not in dropped}
        modelled = []
    if not limits:
        yield
        return
    block = hwcount.count(limits, missing="skip", source=source)
    if modelled:
        gc.collect()  # or pytest's garbage could set off a collection in the test
    # A coroutine does its work after its function has returned.
    is_narrow = modelled and not inspect.iscoroutinefunction(item.obj)
    with _counting_body(item, block) if is_narrow else _counting_call(block) as counted:
        yield
    if counted:
        _judge(limits, counted[0], source, reasons_to_skip)
    else:
        reasons_to_skip.append("Nothing was counted, because the test's function was not called.")
