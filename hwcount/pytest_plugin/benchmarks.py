"""Counts for each iteration of a benchmark. They come from further rounds, after the timed ones, so
that neither disturbs the other."""

import argparse
import inspect
import time
from collections.abc import Callable, Generator, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from functools import partial
from typing import Any, TypeAlias

import pytest
from pytest_benchmark.fixture import BenchmarkFixture

import hwcount
from hwcount.cli.options import event_names
from hwcount.counting.counts import ByEvent
from hwcount.counting.model.request import Source
from hwcount.pytest_plugin.benchmark_table import BenchmarkCounts, table_lines
from hwcount.pytest_plugin.count_source import modelled_among, source_in_force

_COUNTED_ROUND_SECONDS = 0.1  # of native time
# Prepares a round, and gives the function to call in it.
_Round: TypeAlias = Callable[[], AbstractContextManager[Callable[[], object]]]


class _CountingFixture(BenchmarkFixture):
    events: list[str]
    source: Source

    def _count_round(
        self,
        events: list[str],
        source: Source,
        prepare: _Round,
        iterations: int,
        warms_up: bool = False,
    ) -> BenchmarkCounts:
        block = hwcount.count(events, missing="skip", source=source)
        before: dict[str, int | None] = {}
        with prepare() as function, block as counts:
            if warms_up:  # the model's caches start empty in each block
                function()
                before = {name: counts[name] for name in events}
            for _ in range(iterations):
                function()
        per_iteration = {
            name: (count - (before.get(name) or 0)) / iterations if count else count
            for name, count in counts.items()
        }
        return BenchmarkCounts(
            iterations=iterations,
            per_iteration=per_iteration,
            missing=dict(counts.missing),
            modelled=counts.modelled,
        )

    def _count(self, prepare: _Round, iterations: int, may_warm_up: bool) -> None:
        modelled = modelled_among(self.events, self.source)
        if not modelled:
            found = self._count_round(self.events, self.source, prepare, iterations)
            self.extra_info["hwcount"] = found
            return
        try:
            found = self._count_round(modelled, "model", prepare, iterations, may_warm_up)
        except hwcount.EventUnavailable as error:
            found = BenchmarkCounts(
                iterations=iterations,
                per_iteration=dict.fromkeys(modelled),
                missing=dict.fromkeys(modelled, str(error)),
                modelled=modelled,
            )
        # These get a round of their own, as they would count the model's work too.
        if others := [event for event in self.events if event not in ByEvent.fromkeys(modelled)]:
            more = self._count_round(others, "hardware", prepare, iterations)
            found["per_iteration"] |= more["per_iteration"]
            found["missing"] |= more["missing"]
        self.extra_info["hwcount"] = found

    def __call__(self, function_to_benchmark: Any, *args: Any, **kwargs: Any) -> Any:
        began = time.perf_counter()
        result = super().__call__(function_to_benchmark, *args, **kwargs)
        # With timing disabled, as it is under pytest-xdist, there was just one call.
        seconds = self.stats.stats.mean if self.stats else time.perf_counter() - began
        function = partial(function_to_benchmark, *args, **kwargs)
        iterations = max(round(_COUNTED_ROUND_SECONDS / seconds), 1)
        self._count(lambda: nullcontext(function), iterations, may_warm_up=True)
        return result

    def pedantic(self, *arguments: Any, **keywords: Any) -> Any:
        result = super().pedantic(*arguments, **keywords)
        given = inspect.signature(super().pedantic).bind(*arguments, **keywords).arguments

        @contextmanager
        def set_up() -> Iterator[Callable[[], object]]:
            args = given.get("args", ())
            kwargs = given.get("kwargs") or {}
            setup = given.get("setup")
            if setup and (from_setup := setup()):
                args, kwargs = from_setup
            yield partial(given["target"], *args, **kwargs)
            if teardown := given.get("teardown"):
                teardown(*args, **kwargs)

        self._count(set_up, given.get("iterations", 1), may_warm_up=False)
        return result


class BenchmarkCounters:
    def __init__(self, wanted: str, source: str | None = None) -> None:
        try:
            self._events = [] if wanted == "default" else event_names(wanted)
            self._source = source_in_force(source)
            hwcount.count(self._events, missing="skip", source=self._source)  # to refuse a bad name
        except (hwcount.Error, argparse.ArgumentTypeError) as error:
            raise pytest.UsageError(f"--hwcount-events: {error}") from None
        self._counts_by_test: dict[str, BenchmarkCounts] = {}

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtest_call(self, item: pytest.Item) -> None:
        fixture = getattr(item, "funcargs", {}).get("benchmark")
        if isinstance(fixture, BenchmarkFixture):
            # The class is swapped, as pytest-benchmark refuses a wrapper in its fixture's place.
            fixture.__class__ = _CountingFixture
            vars(fixture).update(events=self._events, source=self._source)

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_makereport(
        self, item: pytest.Item
    ) -> Generator[None, pytest.TestReport, pytest.TestReport]:
        report = yield
        fixture = (getattr(item, "funcargs", None) or {}).get("benchmark")
        if report.when == "call" and isinstance(fixture, _CountingFixture):
            # A report's attributes reach the main process from a worker of pytest-xdist.
            vars(report)["hwcount_counts"] = fixture.extra_info.get("hwcount")
        return report

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        if counts := getattr(report, "hwcount_counts", None):
            self._counts_by_test[report.nodeid] = counts

    @pytest.hookimpl(trylast=True)  # after pytest-benchmark's table
    def pytest_terminal_summary(self, terminalreporter: "pytest.TerminalReporter") -> None:
        if self._counts_by_test:
            terminalreporter.write_sep("-", "hwcount: counts for each iteration")
            for line in table_lines(self._counts_by_test, self._source):
                terminalreporter.write_line(line)
