"""Benchmarks report figures beside their targets. A missed target is printed, not a failure."""

import pytest

_FIGURES = pytest.StashKey[list]()


@pytest.fixture
def figure(request):
    def note(what, value, unit, at_most=None):
        outcome = "" if at_most is None else f"target {at_most:g}" + " MISSED" * (value > at_most)
        line = f"{what:<66}{value:>9.3g} {unit:<4} {outcome}"
        request.config.stash.setdefault(_FIGURES, []).append(line)

    return note


def pytest_terminal_summary(terminalreporter, config):
    terminalreporter.section("figures")
    for line in config.stash.get(_FIGURES, []):
        terminalreporter.line(line)
