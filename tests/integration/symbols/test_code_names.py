"""Functions, files and lines, however the program was built."""

import os
import re
import shutil

import pytest
from support import CORPUS, PROGRAMS, build, marked_lines, need, run, slow_unless

import hwcount
from hwcount.elf import open_image

SOURCE = CORPUS / "false_struct_fields.c"


def assert_fully_named(profile, source=SOURCE):
    top = profile.findings[0]
    assert (top.object.name, top.object.type) == ("stats", "struct tally[4]")
    assert {access.field for access in top.accesses} >= {"stats[0].hits", "stats[1].hits"}
    busiest = top.accesses[0]
    assert (busiest.function, busiest.file) == ("worker", str(source))
    assert busiest.line in marked_lines(SOURCE, "contended")


def split_debug(program, debug):
    run(need("objcopy"), "--only-keep-debug", "--compress-debug-sections", program, debug)
    run(need("objcopy"), "--strip-all", f"--add-gnu-debuglink={debug}", program)


@pytest.mark.sampling
@pytest.mark.parametrize(
    "build_line",
    [
        pytest.param("gcc -static-pie", marks=pytest.mark.perf_events),
        pytest.param("gcc -static", marks=[pytest.mark.perf_events, pytest.mark.slow]),
        slow_unless(False, "gcc -no-pie"),
        slow_unless(False, "gcc -gdwarf-4"),
        slow_unless(False, "gcc -gdwarf-5 -gz"),
        slow_unless(False, "gcc -flto"),
        "gcc -fno-asynchronous-unwind-tables -fno-unwind-tables",
        slow_unless(False, "clang -gdwarf-4"),
        slow_unless(False, "clang -gdwarf-5"),
    ],
)
def test_ways_of_building(compiled, build_line):
    compiler, *flags = build_line.split()
    assert_fully_named(hwcount.sharing(compiled(SOURCE, "-O2", *flags, compiler=compiler)))


@pytest.mark.sampling
def test_library_loaded_at_run_time(compiled):
    library = compiled(SOURCE, "-O2", "-shared", "-fPIC")
    assert_fully_named(hwcount.sharing([compiled(PROGRAMS / "plugin_host.c", "-ldl"), library]))


@pytest.mark.sampling
def test_separate_debug_file(tmp_path):
    program = build(SOURCE, tmp_path / "program", "-O2")
    split_debug(program, tmp_path / "program.debug")
    assert_fully_named(hwcount.sharing(program))


def test_debug_file_is_found_by_build_id_and_never_from_another_build(tmp_path):
    program = build(SOURCE, tmp_path / "program", "-O2", "-Wl,--build-id=0xabcdef12")
    debug = tmp_path / "usr/lib/debug/.build-id/ab/cdef12.debug"
    debug.parent.mkdir(parents=True)
    split_debug(program, debug)
    assert open_image(program, tmp_path).debug.path == debug
    build(SOURCE, debug, "-O0")
    shutil.copy(debug, tmp_path / debug.name)
    assert open_image(program, tmp_path).debug is None


@pytest.mark.sampling
def test_stripped_program_gives_module_and_offset(compiled):
    top = hwcount.sharing(compiled(SOURCE, "-O2", "-s")).findings[0]
    assert (top.kind, top.object.storage, top.object.type) == ("false", "global", None)
    for name in (top.object.name, top.accesses[0].function, top.accesses[0].field):
        assert re.fullmatch(r"false_struct_fields\+0x[0-9a-f]{3,5}", name)
    assert (top.accesses[0].file, top.accesses[0].line) == (None, None)


@pytest.mark.sampling
def test_symbols_without_dwarf(compiled):
    top = hwcount.sharing(compiled(SOURCE, "-O2", "-g0")).findings[0]
    assert (top.object.name, top.accesses[0].function) == ("stats", "worker")
    assert all(access.field.startswith("stats+0x") for access in top.accesses)


@pytest.mark.sampling
@pytest.mark.parametrize(
    "flags",
    [
        slow_unless(False, ["-O0"]),
        ["-O2"],
        pytest.param(["-O2", "-static"], marks=[pytest.mark.perf_events, pytest.mark.slow]),
    ],
)
def test_callers_lead_from_a_lock_to_the_line_that_takes_it(compiled, flags):
    source = CORPUS / "true_lock_guard.cpp"
    top = hwcount.sharing(compiled(source, *flags)).findings[0]
    access = next(access for access in top.accesses if "pthread_mutex_lock" in access.function)
    user = access.callers[-1]
    assert (user.file, user.line) == (access.file, access.line)
    assert "lock_guard<" in source.read_text().split("\n")[user.line - 1]


@pytest.mark.sampling
@pytest.mark.slow
def test_rust(tmp_path):
    source = PROGRAMS / "counters.rs"
    run(need("rustc"), "-g", "-O", source, "-o", tmp_path / "counters")
    top = hwcount.sharing(tmp_path / "counters").findings[0]
    assert {(a.field, a.function, a.line) for a in top.accesses} == {
        (f"counters::COUNTERS.{side}", "counters::work", *marked_lines(source, "contended"))
        for side in ("left", "right")
    }
    assert "#[repr(align(64))]" in top.advice


@pytest.mark.sampling
def test_odd_path_and_source_saved_on_windows(tmp_path):
    folder = tmp_path / "my [bold]código"
    folder.mkdir()
    source = folder / "tally.c"
    text = SOURCE.read_bytes().replace(b"\n", b"\r\n").replace(b"/* False", b"/* \xe9\x0c False")
    source.write_bytes(b"\xef\xbb\xbf" + text)
    profile = hwcount.sharing(build(source, folder / "a.out", "-O2", f"-I{CORPUS}"))
    assert_fully_named(profile, source)
    assert str(source) in profile.to_text(width=300)
    assert re.search(r"> \d+ \| .*hits.*contended \*/$", str(profile), re.MULTILINE)


@pytest.mark.sampling
def test_source_edited_after_the_build_is_flagged(tmp_path):
    source = shutil.copy(SOURCE, tmp_path)
    program = build(source, tmp_path / "a.out", "-O2", f"-I{CORPUS}")
    os.utime(source, (0, program.stat().st_mtime + 60))
    assert "changed since the program was built" in hwcount.sharing(program).to_text(300)


@pytest.mark.sampling
def test_binary_overwritten_during_the_run_lends_no_names(compiled, tmp_path):
    program, other = shutil.copy(compiled(SOURCE, "-O2"), tmp_path), compiled("true_mutex.c", "-O0")
    profile = hwcount.sharing(["sh", "-c", '"$0"; cp "$1" "$0"', program, other])
    assert profile.verdict == "false_sharing"
    assert profile.findings[0].accesses[0].line is None
    assert any("changed or removed" in note for note in profile.notes)
