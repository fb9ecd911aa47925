"""hwcount in pytest. It does nothing unless a test or an option asks."""

from collections.abc import Generator
from contextlib import ExitStack
from typing import Any

import pytest

from hwcount.defaults import COUNT_SOURCES
from hwcount.pytest_plugin import baselines
from hwcount.pytest_plugin.fixture import Recorder
from hwcount.pytest_plugin.markers import MARKERS, check_sharing, failing_clearly


def pytest_addoption(parser: pytest.Parser) -> None:
    group = parser.getgroup("hwcount")
    group.addoption(
        "--hwcount-events",
        metavar="A,B",
        help="show these events' counts for each iteration of a benchmark, and add them to "
        "pytest-benchmark's results; 'default' is a useful set",
    )
    group.addoption(
        "--hwcount-source",
        choices=COUNT_SOURCES,
        help="model: count without a PMU, in a slowed run; auto: do so only if the PMU cannot "
        "count every event (default: hardware, or HWCOUNT_COUNT_SOURCE)",
    )
    group.addoption(
        "--hwcount-baseline",
        metavar="FILE.toml",
        help="no_false_sharing accepts the findings in this file, unless it names one of its own",
    )
    group.addoption(
        "--hwcount-write-baseline",
        metavar="FILE.toml",
        help="add what no_false_sharing finds to this file, and do not fail on it",
    )


def pytest_configure(config: pytest.Config) -> None:
    for line in MARKERS:
        config.addinivalue_line("markers", line)
    config.pluginmanager.register(baselines.Baselines(config), baselines.NAME)
    if (wanted := config.getoption("hwcount_events")) is not None:
        if not config.pluginmanager.hasplugin("benchmark"):
            raise pytest.UsageError("--hwcount-events needs pytest-benchmark")
        from hwcount.pytest_plugin.benchmarks import BenchmarkCounters

        config.pluginmanager.register(BenchmarkCounters(wanted, config.getoption("hwcount_source")))


@pytest.fixture(name="hwcount")
def _recorder(pytestconfig: pytest.Config) -> Recorder:
    """The hwcount module, except that what cannot be measured here skips the test, that results
    are added to the test's report, and that --hwcount-source is the default source of counts."""
    return Recorder(pytestconfig.getoption("hwcount_source"))


@pytest.hookimpl(wrapper=True)
def pytest_runtest_call(item: pytest.Item) -> Generator[None, Any, Any]:
    if not isinstance(item, pytest.Function):
        return (yield)
    reasons_to_skip: list[str] = []  # the checks add to this
    with ExitStack() as checks:
        recorder = item.funcargs.get("hwcount")
        if isinstance(recorder, Recorder):
            checks.callback(recorder.add_to_report, item)
        with failing_clearly():
            if marker := item.get_closest_marker("no_false_sharing"):
                checks.enter_context(
                    check_sharing(item, reasons_to_skip, *marker.args, **marker.kwargs)
                )
            if limits := list(item.iter_markers("limit_count")):
                from hwcount.pytest_plugin.limits import check_limits

                checks.enter_context(check_limits(item, limits, reasons_to_skip))
        result = yield
    if reasons_to_skip:
        pytest.skip(" ".join(reasons_to_skip))
    return result
