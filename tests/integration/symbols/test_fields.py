"""Fields of heap and stack objects, and the edit that the advice gives for them.

Most of these live runs are slow tests, since unit/symbols/test_replays.py has the same cases.
"""

import pytest
from support import CORPUS, HWCOUNT, PROGRAMS, need, run, slow_unless

import hwcount

pytestmark = pytest.mark.sampling
FIELDS = PROGRAMS / "fields"
LEVELS = pytest.mark.parametrize("level", ["-O0", "-O2"])


def fields_of(profile):
    assert profile.verdict == "false_sharing", profile
    return {access.field for access in profile.findings[0].accesses if access.count}


@pytest.mark.parametrize("level", [slow_unless(False, "-O0"), "-O2"])
@pytest.mark.parametrize(
    ("case", "fields", "words"),
    [
        ("heap", {"job->total"}, "`_Alignas(64) int id;`, and allocate with aligned_alloc"),
        slow_unless(
            False, "stack", {"job->total"}, "Begin struct job with `_Alignas(64) int id;`."
        ),
        slow_unless(
            False, "index", {"part[0]", "part[1]"}, "struct padded { _Alignas(64) long int value; }"
        ),
        slow_unless(
            False,
            "chain",
            {"pool->tally->hits", "pool->tally->misses"},
            "`_Alignas(64) long int misses;`",
        ),
        slow_unless(False, "openmp", {"sums[0]", "sums[1]"}, "Give sums elements of"),
        slow_unless(False, "cast", {"+0x0", "+0x8"}, "`_Alignas(64)`"),
    ],
)
def test_c(compiled, level, case, fields, words):
    profile = hwcount.sharing([compiled(FIELDS / "fields.c", level, "-fopenmp"), case])
    assert fields_of(profile) == fields, profile
    assert words in profile.findings[0].advice


@pytest.mark.slow
@LEVELS
def test_clang(compiled, level):
    program = compiled(FIELDS / "fields.c", level, "-fopenmp", compiler="clang")
    profile = hwcount.sharing([program, "heap"])
    # Optimising, clang may give `job` no location. The allocation's variable then names it.
    assert fields_of(profile) in ({"job->total"}, {"jobs[0].total", "jobs[1].total"})
    found = profile.findings[0].object
    assert (found.name, found.type) == ("jobs", "struct job[4]")


@pytest.mark.slow
@LEVELS
def test_cxx(compiled, level):
    profile = hwcount.sharing([compiled(FIELDS / "fields.cpp", level)])
    assert fields_of(profile) == {"workers[0].done", "workers[1].done"}
    assert "`struct alignas(64) Worker`" in profile.findings[0].advice


@pytest.mark.slow
def test_fortran(compiled):
    profile = hwcount.sharing([compiled(FIELDS / "fields.f90", "-O2", "-fopenmp")])
    assert fields_of(profile) == {"part(1)", "part(2)"}
    assert "part(8, n), and use part(1, i)" in profile.findings[0].advice


@pytest.mark.parametrize("level", [slow_unless(False, "0"), "2"])
def test_rust(tmp_path, level):
    run(need("rustc"), "-g", f"-Copt-level={level}", FIELDS / "fields.rs", "-o", tmp_path / "jobs")
    profile = hwcount.sharing([tmp_path / "jobs"])
    assert fields_of(profile) == {"jobs[0].total", "jobs[1].total"}
    assert "#[repr(align(64))] on Job" in profile.findings[0].advice


def test_exact_source_and_recording(tmp_path):
    flags = ("-O2", "-pthread", "-fopenmp", f"-I{CORPUS}")
    run(*HWCOUNT, "cc", need("gcc"), *flags, FIELDS / "fields.c", "-o", tmp_path / "fields")
    hwcount.sharing([tmp_path / "fields", "heap"]).save(tmp_path / "run.hwc")
    assert fields_of(hwcount.load(tmp_path / "run.hwc")) == {"job->total"}


@pytest.mark.slow
def test_rust_arc(tmp_path):
    run(need("rustc"), "-g", "-O", FIELDS / "arc.rs", "-o", tmp_path / "arc")
    assert fields_of(hwcount.sharing([tmp_path / "arc"])) == {"tally.hits", "tally.misses"}
