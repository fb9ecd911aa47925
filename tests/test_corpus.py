"""Every labelled program gets its verdict, its object, its fields and its lines."""

import pytest
from support import COMPILERS, CORPUS, LABELS, marked_lines, slow_unless

import hwcount


def test_every_program_has_a_label():
    assert {path.name for path in CORPUS.iterdir() if path.suffix in COMPILERS} == set(LABELS)


@pytest.mark.sampling
@pytest.mark.parametrize(
    ("name", "level"),
    [
        slow_unless(n % 2 == odd, name, level)
        for n, name in enumerate(LABELS)
        for odd, level in enumerate(("-O0", "-O2"))
    ],
)
def test_program(compiled, name, level):
    label, source = LABELS[name], CORPUS / name
    profile = hwcount.sharing([compiled(name, level, *label.get("flags", []))])
    assert (profile.status, profile.verdict) == (0, label["verdict"]), profile
    if profile.verdict == "clean":
        return
    top = profile.findings[0]
    assert f"{top.kind}_sharing" == label["verdict"], profile
    assert top.object.storage == label["storage"]
    assert top.object.name == label.get(f"name{level}", label.get("name"))
    assert {access.field for access in top.accesses} >= set(label.get("fields", [])), profile
    if top.object.storage == "heap":
        assert {top.object.allocated_at} == {
            f"{source}:{line}" for line in marked_lines(source, "allocated")
        }
    lines = {(str(source), line) for line in marked_lines(source, "contended")}
    assert {(access.file, access.line) for access in top.accesses} <= lines, profile
    assert len({tid for access in top.accesses for tid in access.tids}) == 2
    assert sum(f.object == top.object for f in profile.findings) == 1


@pytest.mark.sampling
@pytest.mark.parametrize("name", ["false_struct_fields.c", "false_heap_blocks.c"])
def test_unoptimised_loop_keeps_its_share(compiled, name):
    assert hwcount.sharing([compiled(name, "-O0")]).findings[0].share >= 0.3


@pytest.mark.sampling
@pytest.mark.parametrize(
    ("name", "words"),
    [
        ("false_struct_fields.c", "Pad and align the element type"),
        ("false_array_slots.c", "accumulate locally"),
        ("false_reader_writer.c", "read-mostly data off: reads of server.limit"),
        ("false_heap_blocks.c", "aligned_alloc"),
        ("false_interleaved_large.c", "contiguous chunk"),
        ("false_omp_static_chunk.c", "OpenMP chunk"),
        ("false_fortran_partial_sums.f90", "reduction clause"),
        ("true_counter.c", "Padding will not help"),
        ("true_mutex.c", "Take the lock less often"),
    ],
)
def test_advice_fits(compiled, name, words):
    profile = hwcount.sharing([compiled(name, "-O2", *LABELS[name].get("flags", []))])
    assert words in profile.findings[0].advice
