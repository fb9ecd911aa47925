"""Counts for each iteration of a benchmark. They come from one more round, after the timed ones, so
that neither disturbs the other."""

import argparse
import inspect
from collections.abc import Callable
from functools import partial
from typing import Any

import pytest
from pytest_benchmark.fixture import BenchmarkFixture

import hwcount
from hwcount.cli.options import event_names

_COUNTED_ROUND_SECONDS = 0.1


class _CountingFixture(BenchmarkFixture):
    events: list[str]

    def _count(self, function: Callable[[], object], iterations: int) -> None:
        with hwcount.count(self.events, missing="skip") as counts:
            for _ in range(iterations):
                function()
        per_iteration = {
            name: count / iterations if count else count for name, count in counts.items()
        }
        self.extra_info["hwcount"] = {
            "iterations": iterations,
            "per_iteration": per_iteration,
            "missing": dict(counts.missing),
        }

    def __call__(self, function_to_benchmark: Any, *args: Any, **kwargs: Any) -> Any:
        result = super().__call__(function_to_benchmark, *args, **kwargs)
        if self.stats:
            iterations = max(round(_COUNTED_ROUND_SECONDS / self.stats.stats.mean), 1)
            self._count(partial(function_to_benchmark, *args, **kwargs), iterations)
        return result

    def pedantic(self, *arguments: Any, **keywords: Any) -> Any:
        result = super().pedantic(*arguments, **keywords)
        if self.stats:
            given = inspect.signature(super().pedantic).bind(*arguments, **keywords).arguments
            args = given.get("args", ())
            kwargs = given.get("kwargs") or {}
            setup = given.get("setup")
            if setup and (from_setup := setup()):
                args, kwargs = from_setup
            self._count(partial(given["target"], *args, **kwargs), self.stats.iterations)
            if teardown := given.get("teardown"):
                teardown(*args, **kwargs)
        return result


class BenchmarkCounters:
    def __init__(self, wanted: str) -> None:
        try:
            self._events = [] if wanted == "default" else event_names(wanted)
            hwcount.count(self._events, missing="skip")  # to refuse a bad name at once
        except (hwcount.Error, argparse.ArgumentTypeError) as error:
            raise pytest.UsageError(f"--hwcount-events: {error}") from None

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtest_call(self, item: pytest.Item) -> None:
        fixture = getattr(item, "funcargs", {}).get("benchmark")
        if isinstance(fixture, BenchmarkFixture):
            # The class is swapped, as pytest-benchmark refuses a wrapper in its fixture's place.
            fixture.__class__ = _CountingFixture
            vars(fixture)["events"] = self._events
