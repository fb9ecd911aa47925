"""The plugin, in test runs of its own."""

import json
import platform
import sys
import textwrap
from xml.etree import ElementTree

import pytest
from support import PROGRAMS, run

TOUCH = """
    import mmap, pytest

    def touch(pages):
        memory = mmap.mmap(-1, pages * mmap.PAGESIZE)
        for page in range(pages):
            memory[page * mmap.PAGESIZE] = 1
"""


@pytest.fixture
def outcomes(tmp_path, monkeypatch):
    """Runs some tests. Gives each one's outcome and the text that goes with it."""
    monkeypatch.delenv("PYTEST_XDIST_WORKER", raising=False)  # it turns benchmarks off

    def run_tests(code, *options):
        (tmp_path / "test_it.py").write_text(textwrap.dedent(TOUCH) + textwrap.dedent(code))
        command = ("-m", "pytest", "--strict-markers", "--junitxml=out.xml", "-rA", *options)
        printed = run(sys.executable, *command, cwd=tmp_path, check=False)
        found = {"printed": printed.stdout + printed.stderr}
        for path in tmp_path.glob("out.xml"):
            for case in ElementTree.parse(path).iter("testcase"):
                told = [(part.tag, f"{part.get('message')} {part.text}") for part in case]
                found[case.get("name")] = told[0] if told else ("passed", "")
        return found

    return run_tests


def test_limits_and_the_fixture(outcomes):
    found = outcomes("""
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
    """)
    assert "Captured hwcount call" in found.pop("printed")
    assert {name: outcome for name, (outcome, _) in found.items()} == {
        **dict.fromkeys(["test_unasked", "test_within", "test_fixture"], "passed"),
        **dict.fromkeys(["test_over", "test_own_failure_wins", "test_mistyped"], "failure"),
        **dict.fromkeys(["test_unavailable", "test_fixture_skips"], "skipped"),
    }
    assert "over its limit of 500" in found["test_over"][1]
    assert "it has gone" in found["test_unavailable"][1]
    assert "PAGE_FAULTS" in found["test_mistyped"][1]


@pytest.mark.sampling
def test_false_sharing_marker(outcomes, compiled):
    library = compiled(PROGRAMS / "counting_library.c", "-O2", "-fopenmp", "-shared", "-fPIC")
    found = outcomes(f"""
        import ctypes, numpy as np
        count_in = ctypes.CDLL({str(library)!r}).count_in
        count_in.argtypes = (ctypes.c_void_p, ctypes.c_void_p, ctypes.c_double)
        pytestmark = pytest.mark.no_false_sharing

        @pytest.mark.parametrize("gap", [8, 128])
        def test_gap(gap):
            totals = np.zeros(32, np.int64)
            count_in(totals.ctypes.data, totals.ctypes.data + gap, 0.8)

        def test_short():
            pass

        @pytest.mark.no_false_sharing(inconclusive="fail")
        def test_strict():
            pass
    """)
    names = ("test_gap[8]", "test_gap[128]", "test_short", "test_strict")
    assert [found[name][0] for name in names] == ["failure", "passed", "skipped", "failure"], found
    assert "totals[1]" in found["test_gap[8]"][1] and "Advice" in found["test_gap[8]"][1]
    assert "too short" in found["test_short"][1]


def test_benchmark_results(outcomes, tmp_path):
    code = """
        def test_plain(benchmark):
            benchmark(touch, pages=100)

        def test_pedantic(benchmark):
            benchmark.pedantic(touch, setup=lambda: touch(500) or ((200,), {}), rounds=2)
    """
    options = ("--benchmark-json=saved.json", "--benchmark-max-time=0.02")
    outcomes(code, *options, "--hwcount-events=PAGE_FAULTS,TASK_CLOCK")
    saved = json.loads((tmp_path / "saved.json").read_text())["benchmarks"]
    faults = [one["extra_info"]["hwcount"]["per_iteration"]["PAGE_FAULTS"] for one in saved]
    assert faults == pytest.approx([100, 200], rel=0.05)
    assert "PAGE_FAULTS" in outcomes(code, "--hwcount-events=PAGE_FALTS")["printed"]


def test_an_unavailable_source_skips_once_the_body_has_passed(outcomes):
    absent = "spe" if platform.machine() == "x86_64" else "pebs"
    found = outcomes(f"""
        @pytest.mark.no_false_sharing(source="{absent}")
        @pytest.mark.parametrize("fine", [True, False])
        def test_it(fine):
            assert fine
    """)
    assert (found["test_it[True]"][0], found["test_it[False]"][0]) == ("skipped", "failure")


def test_markers_hold_for_unittest(outcomes):
    found = outcomes("""
        import unittest

        @pytest.mark.limit_count("PAGE_FAULTS", 500)
        class Case(unittest.TestCase):
            def test_few(self):
                touch(1)

            def test_many(self):
                touch(1000)
    """)
    assert (found["test_few"][0], found["test_many"][0]) == ("passed", "failure")
