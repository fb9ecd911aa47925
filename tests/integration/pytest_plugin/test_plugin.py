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
from translated_support import needs_translator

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

    @pytest.mark.limit_count("BR_NTK", 1e12)
    def test_in_model():
        pass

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
# Each round of this loop is a known number of instructions.
LOOP = """
    from hwcount.checking.expectations import MIX
    from hwcount.kernel._native import lib

    def execute(instructions):
        MIX.run(round(instructions / MIX.expected["TOT_INS"].per_round))

    def is_under_model():
        lib.hwc_model_pause()
        was_paused = lib.hwc_model_pause()
        lib.hwc_model_resume(False)
        return bool(was_paused)
"""
MODELLED_LIMITS = """
    import unittest

    @pytest.fixture
    def busy_fixture():
        execute(5e6)

    @pytest.mark.limit_count("TOT_INS", 10_000)
    def test_empty(busy_fixture):
        pass

    @pytest.mark.limit_count("TOT_INS", 1.05e6)
    @pytest.mark.parametrize("instructions", [1_000_000, 1_100_000])
    def test_loop(instructions):
        execute(instructions)

    @pytest.mark.limit_count("tot ins", 1.05e6)
    class Case(unittest.TestCase):
        def test_short(self):
            execute(1e6)

        def test_long(self):
            execute(2e6)

    @pytest.mark.limit_count("TOT_INS", 1e9)
    def test_own_failure():
        assert 1 == 2

    def test_native_afterwards():
        assert not is_under_model()

    @pytest.mark.limit_count("TOT_CYC", 1e12)
    def test_not_in_model():
        pass

    @pytest.mark.limit_count("TOT_INS", 1e9)
    @pytest.mark.limit_count("TASK_CLOCK", 1)
    def test_time():
        pass

    @pytest.mark.limit_count("TOT_INS", 1e9)
    @pytest.mark.no_false_sharing(inconclusive="pass")
    def test_sharing():
        assert not is_under_model()

    def test_fixture(hwcount):
        with hwcount.count("TOT_INS") as counts:
            execute(1e6)
        assert counts.modelled == ["TOT_INS"] and 1e6 < counts["TOT_INS"] < 1.05e6
        with hwcount.count("TOT_INS", source="hardware", missing="skip") as counts:
            assert not is_under_model()
"""
MODELLED_BENCHMARKS = """
    def test_plain(benchmark):
        benchmark(execute, 1e7)

    def test_warm(benchmark):
        benchmark(bytearray(1 << 19).count, 1)

    def test_rounds(benchmark):
        seen = []

        def work():
            seen.append(is_under_model())
            touch(100)

        benchmark.pedantic(work, rounds=3)
        assert seen[-2:] == [True, False] and not any(seen[:-2])

    @pytest.mark.limit_count("TOT_INS", 1)
    def test_limited(benchmark):
        seen = []
        benchmark.pedantic(lambda: seen.append(is_under_model()))
        assert seen[0] == benchmark.disabled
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


def test_a_skip_names_the_option(one_run):
    outcomes, _ = one_run
    assert "--hwcount-source auto would not help" in outcomes["test_unavailable"].text
    assert "--hwcount-source" in outcomes["test_fixture_skips"].text
    if outcomes["test_in_model"].status != "passed":  # as it does with a PMU that has the event
        assert "With --hwcount-source auto, a model counts it" in outcomes["test_in_model"].text


@needs_translator
def test_limits_on_modelled_counts(tmp_path):
    outcomes, printed = run_pytest(tmp_path, LOOP + MODELLED_LIMITS, "--hwcount-source=model")
    assert {name: outcome.status for name, outcome in outcomes.items()} == {
        "test_empty": "passed",
        "test_loop[1000000]": "passed",
        "test_loop[1100000]": "failure",
        "test_short": "passed",
        "test_long": "failure",
        "test_own_failure": "failure",
        "test_native_afterwards": "passed",
        "test_not_in_model": "skipped",
        "test_time": "skipped",
        "test_sharing": "skipped",
        "test_fixture": "passed",
    }, printed
    for name in ("test_loop[1100000]", "test_long"):
        assert "The count is modelled" in outcomes[name].text
    assert "counted_body" not in outcomes["test_own_failure"].text
    assert "cycles are not modelled" in outcomes["test_not_in_model"].text
    assert "the model's own work" in outcomes["test_time"].text
    for name in ("test_not_in_model", "test_time", "test_sharing"):
        assert "--hwcount-source" in outcomes[name].text


def shown_instructions(printed):
    table = printed.partition("hwcount: counts for each iteration")[2]
    assert "TOT_INS (modelled)  L2_DCM (modelled)  PAGE_FAULTS\n" in table, printed
    row = next(line for line in table.splitlines() if line.startswith("test_plain "))
    return int(row.split()[1].replace(",", ""))


@needs_translator
def test_benchmarks_are_modelled_apart_from_their_timed_rounds(tmp_path, monkeypatch):
    monkeypatch.setenv("HWCOUNT_COUNT_SOURCE", "model")
    options = ("-pbenchmark", "--benchmark-json=saved.json", "--benchmark-max-time=0.02")
    events = "--hwcount-events=TOT_INS,L2_DCM,PAGE_FAULTS"
    outcomes, printed = run_pytest(tmp_path, LOOP + MODELLED_BENCHMARKS, *options, events)
    assert [outcome.status for outcome in outcomes.values()] == ["passed"] * 3 + ["skipped"]
    assert "timed rounds" in outcomes["test_limited"].text
    saved = json.loads((tmp_path / "saved.json").read_text())["benchmarks"]
    plain, warm, rounds, _ = (one["extra_info"]["hwcount"] for one in saved)
    assert plain["modelled"] == ["TOT_INS", "L2_DCM"]
    # Its 8,192 lines fit in L2, so only a first call would miss them.
    assert warm["per_iteration"]["L2_DCM"] * warm["iterations"] < 8192
    assert plain["per_iteration"]["TOT_INS"] == pytest.approx(1e7, rel=0.005)
    assert rounds["per_iteration"]["PAGE_FAULTS"] == pytest.approx(100, rel=0.1)
    assert shown_instructions(printed) == round(plain["per_iteration"]["TOT_INS"])
    assert printed.index("Legend:") < printed.index("hwcount: counts")


@needs_translator
def test_modelled_counts_under_xdist(tmp_path):
    options = ("-pbenchmark", "-pxdist", "-n1", "--hwcount-source=model")
    events = "--hwcount-events=TOT_INS,L2_DCM,PAGE_FAULTS"
    outcomes, printed = run_pytest(tmp_path, LOOP + MODELLED_BENCHMARKS, *options, events)
    assert [outcome.status for outcome in outcomes.values()] == ["passed"] * 3 + ["failure"]
    assert "The count is modelled" in outcomes["test_limited"].text
    assert shown_instructions(printed) == pytest.approx(1e7, rel=0.005)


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


@pytest.mark.sampling
def test_a_baseline_is_written_and_then_accepts(tmp_path, compiled):
    library = compiled(PROGRAMS / "counting_library.c", "-O2", "-fopenmp", "-shared", "-fPIC")
    code = COUNT_IN.format(library=str(library), gap=8).replace("0.8", "0.3")
    code = code.replace("no_false_sharing", 'no_false_sharing(baseline="base.toml")')
    outcomes, printed = run_pytest(tmp_path, code, "--hwcount-write-baseline=base.toml")
    assert outcomes["test_it"].status in ("passed", "skipped") and "Added 1 finding" in printed
    with (tmp_path / "base.toml").open("a") as file:
        file.write('[[accepted]]\nid = "python:gone"\n')
    outcomes, printed = run_pytest(tmp_path, code)
    assert outcomes["test_it"].status in ("passed", "skipped")  # the second if the run had a doubt
    assert "test_it has python:totals, which is accepted" in printed
    assert "matches no finding: python:gone." in printed


def test_a_bad_baseline_stops_the_run(tmp_path):
    (tmp_path / "base.toml").write_text("[[accepted]]\nid = 7")
    outcomes, printed = run_pytest(tmp_path, "", "--hwcount-baseline=base.toml")
    assert not outcomes and "base.toml, line 2" in printed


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
