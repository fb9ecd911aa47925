"""The plugin, in test runs of its own."""

import json
import os
import platform
import sys
import textwrap
from typing import NamedTuple
from xml.etree import ElementTree

import pytest
from support import PROGRAMS, run

from hwcount.pytest_plugin.benchmarks import BenchmarkCounters

TOUCH = """
    import mmap, pytest

    def touch(pages):
        memory = mmap.mmap(-1, pages * mmap.PAGESIZE)
        for page in range(pages):
            memory[page * mmap.PAGESIZE] = 1
"""
LIMITS = """
    import sys

    def test_unasked():
        assert not {"numpy", "hwcount.kernel._native"} & set(sys.modules)

    @pytest.mark.limit_count("page faults", 500)
    def test_within():
        touch(100)

    @pytest.mark.limit_count("TASK_CLOCK", 1e12)
    @pytest.mark.limit_count(event="PAGE_FAULTS", at_most=500)
    def test_over():
        touch(1000)

    @pytest.mark.limit_count("GONE", 5)
    def test_unavailable():
        pass

    @pytest.mark.limit_count("GONE", 5)
    def test_own_failure_wins():
        assert 1 == 2

    @pytest.mark.limit_count("PAGE_FALTS", 5)
    def test_mistyped():
        pass

    def test_fixture(hwcount):
        with hwcount.count("PAGE_FAULTS") as counts:
            touch(300)
        assert 300 <= counts["PAGE_FAULTS"] < 350

    def test_fixture_skips(hwcount):
        hwcount.count("GONE")

    @pytest.fixture(autouse=True)
    def table(request, tmp_path):
        if request.node.name != "test_unasked":
            import hwcount
            (tmp_path / "t.toml").write_text('preset.GONE = { absent = "it has gone" }')
            hwcount.load_events(tmp_path / "t.toml")
"""
ABSENT = "spe" if platform.machine() == "x86_64" else "pebs"
ABSENT_SOURCE = f"""
    @pytest.mark.no_false_sharing(source="{ABSENT}")
    @pytest.mark.parametrize("fine", [True, False])
    def test_it(fine):
        assert fine
"""
UNITTEST = """
    import unittest

    @pytest.mark.limit_count("PAGE_FAULTS", 500)
    class Case(unittest.TestCase):
        def test_few(self):
            touch(1)

        def test_many(self):
            touch(1000)
"""
COUNT_IN = """
    import ctypes, numpy as np
    count_in = ctypes.CDLL({library!r}).count_in
    count_in.argtypes = (ctypes.c_void_p, ctypes.c_void_p, ctypes.c_double)

    @pytest.mark.no_false_sharing
    def test_it():
        totals = np.zeros(32, np.int64)
        count_in(totals.ctypes.data, totals.ctypes.data + {gap}, 0.8)
"""


class Outcome(NamedTuple):
    status: str
    text: str


def run_pytest(folder, code, *options):
    """Returns each test's outcome with the text that goes with it, and all that was printed."""
    (folder / "test_it.py").write_text(textwrap.dedent(TOUCH) + textwrap.dedent(code))
    # xdist's variable would turn benchmarks off, and other plugins are slow to load.
    environment = os.environ | {"PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"}
    environment.pop("PYTEST_XDIST_WORKER", None)
    command = ("-m", "pytest", "-p", "hwcount", "--strict-markers", "--junitxml=out.xml", "-rA")
    result = run(sys.executable, *command, *options, cwd=folder, env=environment, check=False)
    outcomes = {}
    for path in folder.glob("out.xml"):
        for case in ElementTree.parse(path).iter("testcase"):
            details = [Outcome(part.tag, f"{part.get('message')} {part.text}") for part in case]
            outcomes[case.get("name")] = details[0] if details else Outcome("passed", "")
    return outcomes, result.stdout + result.stderr


@pytest.fixture(scope="module")
def one_run(tmp_path_factory):
    # LIMITS comes first, since its first test checks that nothing has been imported yet.
    return run_pytest(tmp_path_factory.mktemp("run"), LIMITS + UNITTEST + ABSENT_SOURCE)


def test_limits_and_the_fixture(one_run):
    outcomes, printed = one_run
    assert "Captured hwcount call" in printed
    expected = {
        "test_unasked": "passed",
        "test_within": "passed",
        "test_fixture": "passed",
        "test_over": "failure",
        "test_own_failure_wins": "failure",
        "test_mistyped": "failure",
        "test_unavailable": "skipped",
        "test_fixture_skips": "skipped",
    }
    assert {name: outcomes[name].status for name in expected} == expected
    assert "over its limit of 500" in outcomes["test_over"].text
    assert "it has gone" in outcomes["test_unavailable"].text
    assert "PAGE_FAULTS" in outcomes["test_mistyped"].text


def test_benchmark_results(tmp_path):
    code = """
        def test_plain(benchmark):
            benchmark(touch, pages=100)

        def test_pedantic(benchmark):
            benchmark.pedantic(touch, setup=lambda: touch(500) or ((200,), {}), rounds=2)
    """
    options = ("--benchmark-json=saved.json", "--benchmark-max-time=0.02")
    run_pytest(
        tmp_path, code, "-p", "benchmark", *options, "--hwcount-events=PAGE_FAULTS,TASK_CLOCK"
    )
    saved = json.loads((tmp_path / "saved.json").read_text())["benchmarks"]
    faults = [one["extra_info"]["hwcount"]["per_iteration"]["PAGE_FAULTS"] for one in saved]
    assert faults == pytest.approx([100, 200], rel=0.05)


def test_a_mistyped_event_for_benchmarks_is_refused():
    with pytest.raises(pytest.UsageError, match="PAGE_FAULTS"):
        BenchmarkCounters("PAGE_FALTS")


def test_an_unavailable_source_skips_once_the_body_has_passed(one_run):
    outcomes, _ = one_run
    assert (outcomes["test_it[True]"].status, outcomes["test_it[False]"].status) == (
        "skipped",
        "failure",
    )


def test_markers_hold_for_unittest(one_run):
    outcomes, _ = one_run
    assert (outcomes["test_few"].status, outcomes["test_many"].status) == ("passed", "failure")


def outcome_with_gap(folder, compiled, gap):
    """Runs a marked test in which two threads count in words that are `gap` bytes apart."""
    library = compiled(PROGRAMS / "counting_library.c", "-O2", "-fopenmp", "-shared", "-fPIC")
    outcomes, _ = run_pytest(folder, COUNT_IN.format(library=str(library), gap=gap))
    return outcomes["test_it"]


@pytest.mark.sampling
def test_false_sharing_fails_a_marked_test(tmp_path, compiled):
    outcome = outcome_with_gap(tmp_path, compiled, 8)
    assert outcome.status == "failure"
    assert "totals[1]" in outcome.text and "Advice" in outcome.text


@pytest.mark.slow
@pytest.mark.sampling
def test_a_marked_test_without_false_sharing_passes(tmp_path, compiled):
    assert outcome_with_gap(tmp_path, compiled, 128) == ("passed", "")


@pytest.mark.slow
@pytest.mark.sampling
def test_a_marked_test_that_is_too_short_skips_or_fails(tmp_path):
    code = """
        pytestmark = pytest.mark.no_false_sharing

        def test_short():
            pass

        @pytest.mark.no_false_sharing(inconclusive="fail")
        def test_strict():
            pass
    """
    outcomes, _ = run_pytest(tmp_path, code)
    assert (outcomes["test_short"].status, outcomes["test_strict"].status) == ("skipped", "failure")
    assert "too short" in outcomes["test_short"].text
