"""A heap block is named after the calls that made that very block, or a note says why it is not."""

import shutil

import pytest
from support import (
    CORPUS,
    PROGRAMS,
    marked_lines,
    need,
    need_library,
    need_source,
    run,
    slow_unless,
)

import hwcount
from hwcount.launch import preload

pytestmark = pytest.mark.sampling
PATHS = PROGRAMS / "allocation_paths.cpp"
BLOCKS = CORPUS / "false_heap_blocks.c"


@pytest.fixture
def run_case(compiled, monkeypatch):
    """Runs a case in a library that a C program loads, so that operator new is just a wrapper."""

    def sharing(case, level="-O2", wrapper=(), **options):
        monkeypatch.setenv("CASE", case)
        library = compiled(PATHS, level, "-std=c++17", "-shared", "-fPIC")
        host = compiled(PROGRAMS / "plugin_host.c", "-O2")
        return hwcount.sharing([*wrapper, host, library], **options)

    return sharing


def assert_allocated_through(profile, mark):
    (line,) = marked_lines(PATHS, mark)
    assert (str(PATHS), line) in [
        (call.file, call.line) for call in profile.findings[0].object.allocation
    ], profile


def notes_on_sites(profile):
    return [note for note in profile.notes if "allocation site" in note]


@pytest.mark.parametrize(
    ("case", "level", "mark"),
    [
        ("after_new", "-O2", "after_new"),
        slow_unless(False, "after_new", "-O0", "after_new"),
        slow_unless(False, "wrapper", "-O0", "wrapper"),
        ("busy_wrapper", "-O2", "wrapper"),
        slow_unless(False, "busy_wrapper", "-O0", "wrapper"),
        slow_unless(False, "larger_last", "-O2", "last_of_many"),
        slow_unless(False, "recursion", "-O2", "recursion"),
        ("among_kept", "-O2", "among_kept"),
        slow_unless(False, "among_kept", "-O0", "among_kept"),
        slow_unless(False, "coroutine", "-O2", "after_new"),
        ("many_paths", "-O2", "wrapper"),
    ],
)
def test_earlier_blocks_do_not_lend_their_name(run_case, case, level, mark):
    profile = run_case(case, level)
    assert_allocated_through(profile, mark)
    assert not notes_on_sites(profile)


def test_a_skipped_block_has_a_note_and_not_the_name_of_its_address(run_case):
    profile = run_case("between_recorded")
    assert profile.findings[0].object.allocated_at is None
    (note,) = notes_on_sites(profile)
    assert "short-lived blocks in quick succession" in note


def test_the_exact_source_skips_nothing(run_case):
    need_source("translated")
    assert_allocated_through(run_case("last_of_some", source="translated"), "last_of_many")


@pytest.mark.parametrize(
    "library",
    [
        "libjemalloc.so.2",
        slow_unless(False, "libtcmalloc_minimal.so.4"),
        slow_unless(False, "libmimalloc.so.2"),
    ],
)
def test_new_is_seen_in_an_allocator_that_env_preloads(run_case, library):
    profile = run_case("after_new", wrapper=["env", f"LD_PRELOAD={need_library(library)}"])
    assert_allocated_through(profile, "after_new")


def test_an_allocator_that_is_linked_in_is_named_as_the_cause(compiled, tmp_path):
    program = compiled(BLOCKS, "-O2", str(need_library("libjemalloc_pic.a")), "-lm")
    hwcount.sharing(program).save(tmp_path / "run.hwc")
    profile = hwcount.load(tmp_path / "run.hwc")
    assert profile.findings[0].object.allocated_at is None
    (note,) = notes_on_sites(profile)
    assert "in false_heap_blocks, because it has jemalloc linked in" in note


@pytest.mark.slow
def test_memory_that_is_not_from_malloc_is_said_to_be_so(tmp_path):
    run(need("rustc"), "-g", "-O", PROGRAMS / "own_allocator.rs", "-o", tmp_path / "program")
    profile = hwcount.sharing(tmp_path / "program")
    assert profile.findings[0].object.allocated_at is None
    (note,) = notes_on_sites(profile)
    assert "#[global_allocator]" in note


@pytest.mark.slow
def test_paths_are_told_apart_without_a_recent_glibc(compiled, tmp_path, monkeypatch):
    """Before 2.35 there is no _dl_find_object, so a copy of the library asks for another name."""
    folder = shutil.copytree(preload.FOLDER, tmp_path / "kernel")
    library = folder / "libhwcount_heap.abi3.so"
    library.write_bytes(library.read_bytes().replace(b"_dl_find_object", b"_dl_lacks_these"))
    monkeypatch.setattr(preload, "FOLDER", folder)
    monkeypatch.setenv("CASE", "wrapper")
    plugin = compiled(PATHS, "-O2", "-std=c++17", "-shared", "-fPIC")
    profile = hwcount.sharing([compiled(PROGRAMS / "plugin_host.c", "-O2"), plugin])
    assert_allocated_through(profile, "wrapper")
