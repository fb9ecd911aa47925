"""Every labelled program gets its verdict, its object, its fields and its lines."""

import itertools
from functools import cache

import pytest
from support import COMPILERS, CORPUS, LABELS, marked_lines, slow_unless

import hwcount

ADVICE = {
    "false_struct_fields.c": "Begin struct tally with `_Alignas(64) volatile long int hits;`",
    "false_array_slots.c": "Give slots elements of `struct padded",
    "false_reader_writer.c": "Read-mostly data, server.limit",
    "false_heap_blocks.c": "aligned_alloc",
    "false_interleaved_large.c": "contiguous chunk",
    "false_omp_static_chunk.c": "OpenMP chunk",
    "false_fortran_partial_sums.f90": "Add a first dimension",
    "true_counter.c": "Padding will not help",
    "true_mutex.c": "Take the lock less often",
}
UNOPTIMISED_LOOPS = ["false_struct_fields.c", "false_heap_blocks.c"]
# The runs that the other tests need anyway, and one for each further language, kind of memory and
# way of being clean. The rest are slow.
QUICK_RUNS = {
    *((name, "-O2") for name in ADVICE),
    *((name, "-O0") for name in UNOPTIMISED_LOOPS),
    ("false_stack_array.c", "-O0"),
    ("false_shared_page.c", "-O2"),
    ("false_atomic_members.cpp", "-O2"),
    ("true_spin_lock.c", "-O0"),
    ("clean_block_partition.c", "-O0"),
    ("clean_forked_private.c", "-O2"),
    ("clean_padded.c", "-O2"),
    ("clean_read_only.c", "-O0"),
    ("clean_reused_heap.c", "-O2"),
    ("clean_taking_turns.c", "-O0"),
}
ALL_RUNS = list(itertools.product(LABELS, ["-O0", "-O2"]))


@pytest.fixture(scope="module")
def profile_of(compiled):
    """Runs a program once at each level of optimisation."""

    @cache
    def run_once(name, level):
        return hwcount.sharing([compiled(name, level, *LABELS[name].get("flags", []))])

    return run_once


def test_every_program_has_a_label():
    assert {path.name for path in CORPUS.iterdir() if path.suffix in COMPILERS} == set(LABELS)
    assert QUICK_RUNS.issubset(ALL_RUNS)


@pytest.mark.sampling
@pytest.mark.parametrize(
    ("name", "level"), [slow_unless(run in QUICK_RUNS, *run) for run in ALL_RUNS]
)
def test_program(profile_of, name, level):
    label = LABELS[name]
    source = CORPUS / name
    profile = profile_of(name, level)
    assert (profile.status, profile.verdict) == (0, label["verdict"]), profile
    if profile.verdict == "clean":
        return
    top = profile.findings[0]
    assert f"{top.kind}_sharing" == label["verdict"], profile
    assert top.object.storage == label["storage"]
    assert top.object.name == label.get(f"name{level}", label.get("name"))
    assert {access.field for access in top.accesses} >= set(label.get("fields", [])), profile
    if top.object.storage == "heap":
        (line,) = marked_lines(source, "allocated")
        assert top.object.allocated_at == f"{source}:{line}"
    contended_lines = {(str(source), line) for line in marked_lines(source, "contended")}
    assert {(access.file, access.line) for access in top.accesses} <= contended_lines, profile
    assert len({tid for access in top.accesses for tid in access.tids}) == 2
    assert sum(finding.object == top.object for finding in profile.findings) == 1


@pytest.mark.sampling
@pytest.mark.parametrize("name", UNOPTIMISED_LOOPS)
def test_unoptimised_loop_keeps_its_share(profile_of, name):
    assert profile_of(name, "-O0").findings[0].share >= 0.3


@pytest.mark.sampling
@pytest.mark.parametrize("name", ADVICE)
def test_advice_fits(profile_of, name):
    assert ADVICE[name] in profile_of(name, "-O2").findings[0].advice


@pytest.mark.sampling
def test_filter_keeps_a_lock_with_its_caller(profile_of):
    profile = profile_of("true_mutex.c", "-O2")
    top = profile.findings[0]
    busiest = top.accesses[0]
    caller = busiest.callers[-1].function if busiest.callers else busiest.function
    assert profile.filter(function=caller).findings[0].count > 0.8 * top.count
