"""hwcount_begin and hwcount_end, in C, C++ and Fortran."""

import json
import shlex
from functools import cache

import pytest
from support import (
    PROGRAMS,
    cli,
    cli_in_process,
    need,
    output_of,
    program_for,
    run,
    slow_unless,
)

import hwcount
from hwcount.include import build_flags
from hwcount.kernel.shared import region_log


@cache
def flags(*options):
    return shlex.split(cli_in_process("flags", *options).stdout)


@pytest.fixture
def program(compiled):
    return compiled(PROGRAMS / "regions.c", "-O2", *flags())


def test_counts_by_region_and_thread(program):
    counts = hwcount.stat([program, "pages"], events="PAGE_FAULTS")
    touch, outer = (counts.regions.query(f"region == '{name}'") for name in ("touch", "outer"))
    assert sorted(touch["PAGE_FAULTS"]) == pytest.approx([200, 400], abs=2)
    assert (touch["calls"].tolist(), outer["calls"].tolist()) == ([2, 2], [1, 1])
    assert touch["tid"].nunique() == 2
    assert 0 <= outer["PAGE_FAULTS"].sum() - touch["PAGE_FAULTS"].sum() < 20
    assert "touch" in counts.to_text()


def test_where_perf_events_are_denied(program, compiled):
    deny = [compiled(PROGRAMS / "deny.c"), "perf"]
    result = cli("stat", "-e", "PAGE_FAULTS", "--json=-", program, "pages", wrapper=deny)
    totals = {row["region"]: row["values"] for row in json.loads(result.stdout)["regions"]}
    assert totals["touch"]["PAGE_FAULTS"] == pytest.approx(600, abs=4)


def test_fork_crash_and_unmatched_marks(program):
    counts = hwcount.stat([program, "faults"], events="PAGE_FAULTS")
    assert counts.regions["region"].tolist() == ["touch", "touch"]
    assert counts.regions["PAGE_FAULTS"].tolist() == pytest.approx([50, 70], abs=5)
    assert counts.regions["pid"].nunique() == 2
    notes = " ".join(counts.notes)
    assert "begun but not ended: open" in notes and "ended but not begun: stray" in notes


def test_a_full_log_is_reported(program, monkeypatch):
    monkeypatch.setattr(region_log, "_MAX_FILE_BYTES", 2048)
    assert "later ones are left out" in " ".join(hwcount.stat([program, "pages"]).notes)


def test_by_itself_it_needs_nothing_and_keeps_its_heap(program):
    command = ["setarch", "-R", program, "layout"]
    assert "hwcount" not in run("readelf", "-d", program).stdout
    assert run(*command).stdout.startswith("7 ")
    _, printed = output_of(hwcount.sharing, *command)
    assert printed == run(*command).stdout


@pytest.mark.parametrize("compiler", [["gcc", "-std=c89"], ["g++", "-xc++"], ["clang", "-std=c17"]])
def test_header_is_clean(compiler):
    strict = ("-Wall", "-Wextra", "-Werror", "-pedantic", "-c", "-o/dev/null")
    text = '#include <hwcount.h>\nint main(void) { hwcount_begin("a"); return 0; }\n'
    result = run(need(compiler[0]), "-xc", compiler[1], *strict, *flags(), "-", input=text)
    assert not result.stderr


def test_fortran(tmp_path):
    strict = ("-std=f2008", "-Wall", "-Werror", "-fopenmp")
    run(need("gfortran"), *strict, *flags("--fortran"), PROGRAMS / "regions.f90", cwd=tmp_path)
    assert run(tmp_path / "a.out").stdout == "done\n"
    regions = hwcount.stat([tmp_path / "a.out"]).regions
    assert regions[["region", "calls"]].to_numpy().tolist() == [["step", 3]] * 2


@pytest.mark.sampling
@pytest.mark.parametrize(
    "source", ["auto", "compiled", slow_unless(False, "translated"), slow_unless(False, "emulated")]
)
def test_region_narrows_a_sharing_report(tmp_path, source):
    program = program_for(source, PROGRAMS / "regions.c", tmp_path, *flags())
    hwcount.sharing([program, "phases"], source=source).save(tmp_path / "run.hwc")
    profile = hwcount.load(tmp_path / "run.hwc")
    assert profile.filter(region="apart").verdict == "clean"
    assert profile.filter(region="together").findings[0].object.name == "slots"
    accesses = profile.filter(region="second").findings[0].accesses
    assert {access.field for access in accesses} == {"slots[0][1]"}
    assert "try apart" in cli_in_process("report", tmp_path / "run.hwc", "--region", "part").stderr


def test_run_without_regions():
    with pytest.raises(hwcount.UsageError, match="no regions"):
        hwcount.sharing(["true"]).filter(region="solve")


def test_a_static_program_is_warned_of(compiled, program):
    static = compiled(PROGRAMS / "regions.c", "-O2", "-static", *build_flags())
    assert "statically" in " ".join(hwcount.stat([static, "layout"]).notes)
    assert "statically" not in " ".join(hwcount.stat([program, "layout"]).notes)
