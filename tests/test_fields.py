"""Fields of heap and stack objects, and the edit that the advice gives for them."""

import pytest
from support import CORPUS, HWCOUNT, PROGRAMS, need, run

import hwcount
from hwcount.analysis.advice.edits import edit_for
from hwcount.data.access_paths import AccessPath, spelled
from hwcount.data.types import Dimension, Layout, Member

pytestmark = pytest.mark.sampling
FIELDS = PROGRAMS / "fields"
LEVELS = pytest.mark.parametrize("level", ["-O0", "-O2"])


def fields_of(profile):
    assert profile.verdict == "false_sharing", profile
    return {access.field for access in profile.findings[0].accesses if access.count}


@LEVELS
@pytest.mark.parametrize(
    ("case", "fields", "words"),
    [
        ("heap", {"job->total"}, "`_Alignas(64) int id;`, and allocate with aligned_alloc"),
        ("stack", {"job->total"}, "Begin struct job with `_Alignas(64) int id;`."),
        ("index", {"part[0]", "part[1]"}, "struct padded { _Alignas(64) long int value; }"),
        ("chain", {"pool->tally->hits", "pool->tally->misses"}, "`_Alignas(64) long int misses;`"),
        ("openmp", {"sums[0]", "sums[1]"}, "Give sums elements of"),
        ("cast", {"+0x0", "+0x8"}, "alignas(64)"),
    ],
)
def test_c(compiled, level, case, fields, words):
    profile = hwcount.sharing([compiled(FIELDS / "fields.c", level, "-fopenmp"), case])
    assert fields_of(profile) == fields, profile
    assert words in profile.findings[0].advice


@LEVELS
def test_clang(compiled, level):
    program = compiled(FIELDS / "fields.c", level, "-fopenmp", compiler="clang")
    profile = hwcount.sharing([program, "heap"])
    # Optimising, clang may give `job` no location. The allocation's variable then names it.
    assert fields_of(profile) in ({"job->total"}, {"jobs[0].total", "jobs[1].total"})
    assert (profile.findings[0].object.name, profile.findings[0].object.type) == (
        "jobs",
        "struct job[4]",
    )


@LEVELS
def test_cxx(compiled, level):
    profile = hwcount.sharing([compiled(FIELDS / "fields.cpp", level)])
    assert fields_of(profile) == {"this->done"}
    assert "`struct alignas(64) Worker`" in profile.findings[0].advice


def test_fortran(compiled):
    profile = hwcount.sharing([compiled(FIELDS / "fields.f90", "-O2", "-fopenmp")])
    assert fields_of(profile) == {"part(1)", "part(2)"}
    assert "part(8, n), and use part(1, i)" in profile.findings[0].advice


@pytest.mark.parametrize("level", ["0", "2"])
def test_rust(tmp_path, level):
    run(need("rustc"), "-g", f"-Copt-level={level}", FIELDS / "fields.rs", "-o", tmp_path / "jobs")
    profile = hwcount.sharing([tmp_path / "jobs"])
    assert fields_of(profile) == {"job.total"}
    assert "#[repr(align(64))] on Job" in profile.findings[0].advice


def test_exact_source_and_recording(tmp_path):
    flags = ("-O2", "-pthread", "-fopenmp", f"-I{CORPUS}")
    run(*HWCOUNT, "cc", need("gcc"), *flags, FIELDS / "fields.c", "-o", tmp_path / "fields")
    hwcount.sharing([tmp_path / "fields", "heap"]).save(tmp_path / "run.hwc")
    assert fields_of(hwcount.load(tmp_path / "run.hwc")) == {"job->total"}


LAYOUTS = [
    Layout("long", 8),
    Layout("double", 8),
    Layout("int", 4),
    Layout("union value", 8, [Member("whole", 0, 0), Member("real", 0, 1), Member("low", 0, 2)]),
    Layout("struct cell", 16, [Member("named", 0, 3), Member("", 8, 3)]),
    Layout("long[2]", 16, [], 0, [Dimension(0, 2)]),
]


@pytest.mark.parametrize(
    ("offset", "size", "field"),
    [(0, 8, "p->named+0x0"), (8, 8, "(*p)+0x8"), (0, 4, "p->named.low"), (8, 4, "p->low")],
)
def test_member_of_a_union_is_not_guessed(offset, size, field):
    assert spelled(AccessPath("p", 4, "pointer").steps(LAYOUTS, offset, size)) == field


def test_padding_rows_is_not_advised_for_threads_in_columns():
    steps = (AccessPath("rows", 5, "elements").steps(LAYOUTS, offset, 8) for offset in (8, 16))
    assert "Make the thread the first index" in edit_for(LAYOUTS, *steps, False, True, 64)


def test_rust_arc(tmp_path):
    run(need("rustc"), "-g", "-O", FIELDS / "arc.rs", "-o", tmp_path / "arc")
    assert fields_of(hwcount.sharing([tmp_path / "arc"])) == {"tally.hits", "tally.misses"}
