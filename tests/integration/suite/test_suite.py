"""`hwcount suite`, on the shipped kernels and on a user's tests."""

import json
import shutil
from xml.etree import ElementTree

import psutil
import pytest
from support import CORPUS, cli_in_process, need, slow_unless
from translated_support import needs_translator

from hwcount.counting import plan
from hwcount.counting.model import feeds
from hwcount.suite.catalogue import kernels_named

TESTS = {
    "passes.c": "#include <omp.h>\nint main(void) { return omp_get_max_threads() > 2; }\n",
    "deeper/passes too.cpp": "#include <vector>\nint main() { return std::vector<int>(1)[0]; }\n",
    "passes.f90": "use omp_lib\nif (omp_get_max_threads() > 2) error stop\nend\n",
    "fails_on_two.c": "#include <omp.h>\nint main(void) { return omp_get_max_threads() - 1; }\n",
    "exits_139.c": '#include <stdio.h>\nint main(void) { puts("<a>\\1\\377"); return 139; }\n',
    "crashes.c": "int main(void) { return *(volatile int *)0; }\n",
    "broken.c": "int main(void) { return nowhere; }\n",
    "notes.txt": "no test",
    "clean.sh": "#!/bin/sh\nexit 1\n",
    "parts/passes.c": "int none(void);\nint main(void) { return none(); }\n",
    "parts/none.c": "int none(void) { return 0; }\n",
    "parts/passes.f90": "program p\nuse a\nif (one /= 1) error stop\nend\n",
    "parts/a.f90": "module a\nuse b\nend module\n",
    "parts/b.f90": "module b\ninteger :: one = 1\nend module\n",
}
HANGS = '#!/bin/sh\nsleep 600 & echo $! >> "$0.pids"; wait\n'
# Its region has 1,000,000 additions of doubles.
ADDS = """#include <hwcount.h>
int main(void) {
    volatile double sum = 0;
    hwcount_begin("adding");
    for (int term = 0; term < 1000000; term++) sum += 1;
    hwcount_end("adding");
}
"""
FAILS_THE_SECOND_TIME = '#!/bin/sh\ntest -e "$0.ran" && exit 3\n: > "$0.ran"\n'


@pytest.fixture
def suite(tmp_path, monkeypatch):
    """Runs `hwcount suite` with these variables set. Gives its result, and its JSON if any."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))

    def run_suite(*arguments, **variables):
        for name, value in variables.items():
            monkeypatch.setenv(name, value)
        report = tmp_path / "report.json"
        result = cli_in_process("suite", "--json", report, *arguments)
        return result, json.loads(report.read_text()) if report.exists() else None

    return run_suite


def junit_totals(path):
    totals = ElementTree.parse(path).getroot().attrib
    return {name: int(totals[name]) for name in ("tests", "failures", "errors")}


def test_each_kind_of_failure_is_named_and_the_rest_go_on(suite, tmp_path):
    need("g++")
    need("gfortran")
    for name, text in TESTS.items():
        (tmp_path / "own" / name).parent.mkdir(exist_ok=True)
        (tmp_path / "own" / name).write_text(text)
        (tmp_path / "own" / name).chmod(0o755)
    shutil.copy(shutil.which("false"), tmp_path / "own/passes")
    options = ("--threads=1,2", "--repeats=1", "--source=none", "--junit=out.xml")
    result, report = suite("own", *options, "--count-source=hardware")
    statuses = {}
    for row in report["results"]:
        statuses.setdefault(row["kernel"].removeprefix("own/"), []).append(row["status"])
        assert (row["seconds"] is None) == (row["status"] != "passed")
    assert statuses == {
        **{name: ["passed"] * 2 for name in TESTS if "passes" in name},
        "fails_on_two.c": ["passed", "failed"],
        "exits_139.c": ["failed"] * 2,
        "crashes.c": ["crashed"] * 2,
        "broken.c": ["compile_failed"] * 2,
    }
    assert result.returncode == 1 and "5 passed, 4 failed" in result.stdout
    assert "nowhere" in result.stdout and "SIGSEGV" in result.stdout
    assert junit_totals(tmp_path / "out.xml") == {"tests": 18, "failures": 3, "errors": 4}


def test_a_test_that_hangs_is_ended_with_its_children(suite, tmp_path):
    (tmp_path / "hangs").write_text(HANGS)
    (tmp_path / "hangs").chmod(0o755)
    options = ("--threads=1,2", "--repeats=1", "--timeout=0.4", "--source=none", "--junit=out.xml")
    result, report = suite("hangs", *options)
    assert [row["status"] for row in report["results"]] == ["timed_out"] * 2
    assert [row["seconds"] for row in report["results"]] == [None] * 2
    assert result.returncode == 1 and "0 passed, 1 failed" in result.stdout
    assert junit_totals(tmp_path / "out.xml") == {"tests": 2, "failures": 0, "errors": 2}
    alive = {p.pid for p in psutil.process_iter(["status"]) if p.info["status"] != "zombie"}
    assert alive.isdisjoint(map(int, (tmp_path / "hangs.pids").read_text().split()))


@pytest.mark.sampling
def test_own_tests_get_scaling_counters_and_a_verdict(suite):
    result, report = suite(CORPUS / "false_omp_partial_sums.c", "--threads=1,2", "--repeats=1")
    alone, pair = report["results"]
    assert result.returncode == 0 and alone["speedup"] == 1 and alone["sharing"] == []
    assert pair["efficiency"] == pytest.approx(alone["seconds"] / pair["seconds"] / 2)
    assert pair["counters"]["PAGE_FAULTS"] > 0
    assert [sharing["verdict"] for sharing in pair["sharing"]] == ["false_sharing"]
    assert (alone["waiting"], pair["waiting"]["threads"]) == (None, 2)
    assert "At work" in result.stdout


@pytest.mark.sampling
@pytest.mark.parametrize(
    ("compiler", "names"),
    [
        pytest.param("clang", ["lock", "read_sharing", "imbalance"], id="one of each sign"),
        pytest.param("clang", [], id="all with clang", marks=pytest.mark.slow),
        pytest.param("gcc", [], id="all with gcc", marks=pytest.mark.slow),
    ],
)
def test_every_kernel_is_counted_and_judged(suite, compiler, names):
    kernels = kernels_named(names)
    options = ["--threads=1,2", "--repeats=3", "--source=none", *(f"-k{name}" for name in names)]
    result, report = suite(*options, "--count-source=hardware", CC=need(compiler))
    assert result.returncode == 0, result.stdout + result.stderr
    rows = {(row["kernel"], row["threads"]): row for row in report["results"]}
    assert set(rows) == {(kernel.name, threads) for kernel in kernels for threads in (1, 2)}
    for (_, threads), row in rows.items():
        assert len(row["per_thread"]) == len(row["control"]["per_thread"]) == threads
        assert row["counters"]["TASK_CLOCK"] > 0
    judged = {(cell["bottleneck"], cell["preset"]): cell for cell in report["presets"]}
    assert set(judged) == {(kernel.name, p) for kernel in kernels for p in kernel.presets}
    for (name, preset), cell in judged.items():
        if preset in rows[name, 2]["missing"]:
            assert cell["verdict"] == "unavailable" and cell["reason"]
            assert rows[name, 2]["counters"][preset] is None


@pytest.mark.sampling
@pytest.mark.parametrize(
    ("kernel", "deserved"),
    [
        ("chunk_size", "false_sharing"),
        slow_unless(False, "atomic", "true_sharing"),
        slow_unless(False, "producer_consumer", "true_sharing"),
    ],
)
def test_sources_tell_a_kernel_from_its_control(suite, kernel, deserved):
    options = ("--threads=2", "--repeats=1", "--source=auto,compiled", "--count-source=hardware")
    _, report = suite("-k", kernel, *options)
    (row,) = report["results"]
    assert [sharing["verdict"] for sharing in row["sharing"]] == [deserved] * 2
    assert [sharing["verdict"] for sharing in row["control_sharing"]] == ["clean"] * 2


@needs_translator
@pytest.mark.sampling
@pytest.mark.parametrize(
    "names",
    [
        pytest.param(["migratory", "read_sharing", "cache_capacity"], id="some"),
        pytest.param([], id="all", marks=pytest.mark.slow),
    ],
)
def test_modelled_presets_detect_the_bottlenecks(suite, tmp_path, names):
    options = ("--threads=2", "--source=model", "--junit=out.xml", *(f"-k{name}" for name in names))
    result, report = suite(*options)
    assert result.returncode == 0 and report["count_source"] == "model"
    for cell in report["presets"]:
        assert cell["modelled"] == (cell["preset"] not in ("TASK_CLOCK", "TOT_CYC", "RES_STL"))
        if cell["modelled"]:
            assert (cell["verdict"], len(cell["kernel"])) == ("detects", 5), cell
    rows = {row["kernel"]: row for row in report["results"]}
    assert all(row["sharing"] == [] for row in rows.values())
    # Each operation is one load, from twice as many lines as the model's L2 holds.
    capacity = rows["cache_capacity"]["modelled"]
    assert capacity["counters"]["L1_DCM"] == pytest.approx(1, rel=0.02)
    assert capacity["counters"]["L2_DCM"] > 0.5  # a repeat may begin on lines that L2 still has
    assert capacity["control"]["counters"]["L1_DCM"] < 0.01
    assert not {"seconds", "TASK_CLOCK"} & {*capacity, *capacity["counters"], *capacity["control"]}
    assert "Modelled presets" in result.stdout
    junit = ElementTree.parse(tmp_path / "out.xml")
    cases = junit.findall("testsuite[@name='modelled presets']/testcase")
    assert len(cases) == sum(cell["modelled"] for cell in report["presets"])


@needs_translator
def test_own_tests_get_modelled_counts_from_a_run_that_cannot_fail_them(suite, tmp_path):
    (tmp_path / "adds.c").write_text(ADDS)
    (tmp_path / "once").write_text(FAILS_THE_SECOND_TIME)
    (tmp_path / "once").chmod(0o755)
    options = ("--threads=1", "--repeats=1", "--source=model", "-eDP_OPS")
    result, report = suite("adds.c", "once", *options)
    adds, once = report["results"]
    assert adds["modelled"]["regions"]["adding"]["counters"]["DP_OPS"] == 1_000_000
    assert "Modelled counts" in result.stdout and "1,000,000" in result.stdout
    assert (result.returncode, once["status"]) == (0, "passed")
    assert once["modelled"]["counters"]["TOT_INS"] is None
    assert "cannot be modelled: under the model, its exit status was 3" in " ".join(
        result.stdout.split()
    )


def test_where_the_model_cannot_run_its_presets_are_unavailable(suite, monkeypatch):
    monkeypatch.setattr(feeds, "why_not_modelled", lambda _: "there is no translator")
    result, report = suite("-kcache_conflict", "--threads=1", "--source=model")
    (cell,) = (cell for cell in report["presets"] if cell["modelled"])
    assert (cell["verdict"], cell["reason"]) == ("unavailable", "there is no translator")
    assert result.returncode == 0 and report["results"][0]["seconds"] > 0


def test_the_default_source_of_counts_cannot_bring_in_the_model(suite, monkeypatch):
    monkeypatch.setattr(plan, "ModelBackend", lambda *_: pytest.fail("the model was asked"))
    options = ("--threads=1", "--source=none", "--count-source=hardware")
    _, report = suite("-kcache_conflict", *options, HWCOUNT_COUNT_SOURCE="model")
    assert report["count_source"] == "hardware" and report["results"][0]["modelled"] is None
    assert [cell["modelled"] for cell in report["presets"]] == [False] * 3


def test_one_thread_shows_no_sharing_and_says_so(suite):
    _, report = suite("-k", "false_sharing", "--threads=1")
    assert {cell["verdict"] for cell in report["presets"]} == {"unavailable"}
    for sharing in report["results"][0]["sharing"]:
        assert sharing["verdict"] is None and "two threads" in sharing["reason"]


def test_a_missing_compiler_names_its_package(suite, tmp_path):
    result, _ = suite(PATH=str(tmp_path), CC="")
    assert result.returncode == 2 and "apt install gcc" in result.stderr


def test_a_missing_runtime_names_its_package(suite, tmp_path):
    (fake := tmp_path / "clang").write_text(
        '#!/bin/sh\ncase "$*" in --version) echo clang 14; exit;; *-fopenmp*) exit 1;; esac\n'
        f'exec {shutil.which("gcc")} "$@"\n'
    )
    fake.chmod(0o755)
    result, _ = suite(CC=str(fake))
    assert result.returncode == 2 and "apt install libomp-dev" in result.stderr
