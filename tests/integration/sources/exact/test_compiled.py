"""The compiled feed, on programs that do awkward things."""

import os
import re

import pytest
from source_support import causes, cc
from support import PROGRAMS, cli, need, need_source, run, slow_unless

import hwcount


@pytest.mark.sampling
@pytest.mark.parametrize(
    ("compiler", "level"),
    [
        ("g++", "-O2"),
        ("clang++", "-O0"),
        slow_unless(False, "g++", "-O0"),
        slow_unless(False, "clang++", "-O2"),
    ],
)
def test_cc_keeps_the_meaning_and_sees_copies_locks_and_atomics(
    tmp_path, monkeypatch, compiler, level
):
    monkeypatch.setenv("OMP_PROC_BIND", "spread")
    source = PROGRAMS / "instrumented.cpp"
    cc(compiler, level, "-fopenmp", "-c", source, "-o", tmp_path / "a.o")
    cc(compiler, "-fopenmp", tmp_path / "a.o", "-o", tmp_path / "a", "-latomic")
    run(tmp_path / "a")
    profile = hwcount.sharing([tmp_path / "a"], min_share=0)
    found = {f.object.name: (f.kind, {a.file for a in f.accesses}) for f in profile.findings}
    assert (profile.source, profile.status) == ("compiled", 0)
    kinds = {
        "copied": "false",
        "filled": "false",
        "sum": "true",
        "counter": "true",
        "guard": "true",
    }
    assert {name: found.get(name) for name in kinds} == {
        n: (k, {str(source)}) for n, k in kinds.items()
    }
    assert any("Only code built with" in note for note in profile.notes)


@pytest.fixture(scope="module")
def awkward(instrumented):
    return instrumented(PROGRAMS / "awkward.c", "-O2", "-ldl")


@pytest.mark.parametrize("name", ["jump", "cancel", "coroutine"])
def test_leaving_the_usual_flow_harms_neither_program_nor_model(awkward, name):
    profile = hwcount.sharing([awkward, name])
    assert profile.status == 0
    assert profile.instructions.query("function == 'afterwards'").accesses.sum() == 1000


def test_threads_that_seldom_meet_are_not_clean(awkward):
    profile = hwcount.sharing([awkward, "crowd"])
    assert (profile.status, profile.verdict) == (0, "inconclusive")
    assert "ran at the same time" in profile.notes[0]


def test_last_call_of_a_function_is_charged_to_it(awkward):
    rows = hwcount.sharing([awkward, "last"]).instructions
    assert rows.groupby("function").accesses.sum()[["add", "take", "take_c11"]].tolist() == [1] * 3


def test_fortran_locks_are_seen(tmp_path):
    lines = ["use omp_lib", "integer(omp_lock_kind) l", "call omp_init_lock(l)"]
    (tmp_path / "p.f90").write_text("\n".join([*lines, "call omp_set_lock(l)", "end\n"]))
    cc("gfortran", "-O2", "-fopenmp", "p.f90", cwd=tmp_path)
    assert 4 in set(hwcount.sharing([tmp_path / "a.out"]).instructions.line)


@pytest.fixture(scope="module")
def plug_in(tmp_path_factory):
    library = tmp_path_factory.mktemp("cc") / "plug.so"
    text = (
        "#include <omp.h>\nomp_lock_t l; void work(void) { omp_init_lock(&l); omp_set_lock(&l); }"
    )
    cc("gcc", "-fopenmp", "-shared", "-fPIC", "-xc", "-", "-o", library, input=text)
    return library


def test_the_note_on_unseen_code_lists_just_the_plain_libraries(folder, plug_in, monkeypatch):
    def plain(compiler, *arguments, **options):
        run(need(compiler), *arguments, **options)

    def library(name, compile_with, link_with, *link_flags):
        text = f"int {name}_calls; int {name}(void) {{ return {name}_calls++; }}"
        compile_with("gcc", "-fPIC", "-xc", "-", "-c", "-o", f"{name}.o", input=text)
        link_with("gcc", "-shared", f"{name}.o", "-o", f"lib{name}.so", *link_flags)

    (folder / "elsewhere").mkdir()
    library("linked", cc, cc, "-Wl,-soname,liblinked.so.1")
    (folder / "liblinked.so").rename("elsewhere/renamed.so")
    (folder / "elsewhere/renamed.so").chmod(0o644)  # as Debian installs libraries
    (folder / "liblinked.so.1").symlink_to("elsewhere/renamed.so")
    library("idle", cc, cc)
    library("distant", cc, cc)
    (folder / "libdistant.so").rename("elsewhere/libdistant.so")
    monkeypatch.setenv("LD_LIBRARY_PATH", str(folder / "elsewhere"))
    library("compiled", cc, plain)
    library("plain", plain, cc)
    main = """#include <dlfcn.h>
        int linked(void), idle(void), distant(void), compiled(void), plain(void);
        int main(int count, char **words) {
            ((void (*)(void))dlsym(dlopen(words[1], RTLD_NOW), "work"))();
            return count > 2 ? idle() + distant() : linked() + compiled() + plain();
        }"""
    libraries = ["-l:liblinked.so.1", "-lidle", "-ldistant", "-lcompiled", "-lplain", "-ldl"]
    cc("gcc", "-xc", "-", "-L.", "-Lelsewhere", *libraries, "-Wl,-rpath,$ORIGIN", input=main)
    profile = hwcount.sharing(["./a.out", plug_in])
    assert profile.status == 0
    (note,) = (note for note in profile.notes if "also uses" in note)
    listed = set(re.findall(r"([\w-]+)\.so", note))
    assert listed - {"libdl", "libpthread"} == {"libplain", "libc", "libgomp"}


def test_plug_in_brings_openmp_later(awkward, plug_in):
    run(awkward, "load", plug_in)


@pytest.mark.parametrize(
    ("feed", "threads"), [("compiled", 1), ("translated", 2), slow_unless(False, "emulated", 2)]
)
def test_plug_in_of_a_plain_program_is_unloaded_and_counted_once(compiled, plug_in, feed, threads):
    need_source(feed)
    program = compiled(PROGRAMS / "awkward.c", "-ldl")
    profile = hwcount.sharing([program, "load", plug_in], source=feed)
    assert profile.status == 0
    assert "work" in set(profile.instructions.function)
    assert profile.to_dict()["threads"] == threads


@pytest.mark.parametrize(
    ("limit", "words"),
    [
        ("-v 8000000", "Only one thread"),
        slow_unless(False, "-f 100000", "Only one thread"),
        ("-f 100", "higher `ulimit -f`"),
    ],
)
def test_resource_limits(awkward, limit, words):
    wrapper = ["sh", "-c", f'ulimit {limit}; OPENBLAS_NUM_THREADS=1 exec "$@"', "sh"]
    assert words in cli("sharing", awkward, "last", wrapper=wrapper).stderr


@pytest.mark.parametrize("when", ["start", "later"])
def test_refused_memory_is_a_doubt_and_the_program_runs_on(instrumented, when):
    hungry = instrumented(PROGRAMS / "hungry.c", "-O2")
    command = [hungry, "limit"]
    if when == "start":
        command = ["sh", "-c", 'ulimit -v 1000000; exec "$0" pages', hungry]
    profile = hwcount.sharing(command, source="compiled")
    assert (profile.status, profile.verdict) == (0, "inconclusive")
    assert causes(profile) == ["dropped"] and "ulimit -v" in profile.notes[0]


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["sharing", "--source", "emulated", "/bin/true"], "is not on PATH"),
        (["sharing", "--source", "compiled", "/bin/true"], "hwcount cc"),
        (["cc", "gcc", "-static", "a.c"], "--source emulated"),
        # The unit tests of choosing have these too, apart from the exit status.
        slow_unless(False, ["sharing", "--cache", "33K,7", "/bin/true"], "whole number of sets"),
        slow_unless(False, ["sharing", "--cache", "big", "/bin/true"], "SIZE,WAYS"),
        slow_unless(False, ["sharing", "--source", "exact", "-p", "1"], "must start the program"),
    ],
)
def test_refusals(arguments, words):
    result = cli(*arguments, env=os.environ | {"PATH": ""})
    assert (result.returncode, words in result.stderr) == (125, True), result.stderr
