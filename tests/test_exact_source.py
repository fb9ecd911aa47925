"""Both feeds of the exact source, on programs whose counts are known."""

import os
import platform
import signal
import sys
import tomllib
from functools import cache, partial
from zipfile import ZipFile

import pytest
from support import COMPILERS, CORPUS, PROGRAMS, cli, marked_lines, need, run, slow_unless

import hwcount
from hwcount.cache_model.compiler import compile_command

LABELS = tomllib.loads((CORPUS / "labels.toml").read_text())
ROUNDS = 1000
BETWEEN_PROCESSES = "false_shared_page.c"


def cc(compiler, *arguments, **options):
    """`hwcount cc`, less the interpreter's start."""
    run(*compile_command(need(compiler), list(map(str, arguments))), **options)


@pytest.fixture(autouse=True)
def without_system_debug_files(monkeypatch):
    """Naming the C library's own variables would take most of each emulated run."""
    monkeypatch.setattr("hwcount.elf.image.DEBUG_FOLDER", "nowhere")


@pytest.fixture(scope="module", params=["compiled", "emulated"])
def feed(request):
    if request.param == "emulated":
        need(f"qemu-{platform.machine()}")
    return request.param


@pytest.fixture(scope="module")
def exactly(feed, compiled, tmp_path_factory):
    @cache
    def instrumented(source, *flags):
        folder = tmp_path_factory.mktemp("cc")
        cc(
            COMPILERS[source.suffix],
            "-pthread",
            f"-I{CORPUS}",
            source,
            *flags,
            "-o",
            "a",
            cwd=folder,
        )
        return folder / "a"

    def profile(source, *arguments, flags=(), **options):
        program = (instrumented if feed == "compiled" else compiled)(source, "-O2", *flags)
        found = hwcount.sharing([program, *map(str, arguments)], source="exact", **options)
        assert found.source == feed
        return found

    return profile


def causes(profile):
    return [doubt.cause for doubt in profile.doubts]


def counted(profile):
    """What the pattern's own functions did, less the emulator's view of their returns."""
    rows = profile.instructions.query("function in ('poke', 'poke_wide', 'peek')")
    names = [
        "cold",
        "false",
        "true",
        "capacity",
        "conflict",
        "false_invalidations",
        "true_invalidations",
    ]
    return {name: total for name in names if (total := rows[name].sum()) > ROUNDS / 4}


@pytest.mark.parametrize(
    ("name", "options", "expected"),
    [
        ("false", {}, {"false": 2, "false_invalidations": 2}),
        ("true", {}, {"true": 2, "true_invalidations": 2}),
        ("bytes", {}, {"false": 2, "false_invalidations": 2}),
        (
            "straddle",
            {},
            {"false": 2, "true": 2, "false_invalidations": 2, "true_invalidations": 2},
        ),
        ("third", {}, {"false": 2, "true": 1, "false_invalidations": 2}),
        ("next line", {}, {}),
        ("next line", {"line_size": 128}, {"false": 2, "false_invalidations": 2}),
        ("stride", {"cache": "32K,8"}, {"conflict": 16}),
    ],
)
def test_counts(exactly, name, options, expected):
    found = counted(exactly(PROGRAMS / "patterns.c", name, ROUNDS, **options))
    assert found == {
        key: pytest.approx(count * ROUNDS, rel=0.01) for key, count in expected.items()
    }


def test_sweep(exactly):
    lines = (1 << 20) // 64
    profile = exactly(PROGRAMS / "patterns.c", "sweep", 3, cache="32K,8")
    assert counted(profile) == pytest.approx({"cold": lines, "capacity": 2 * lines}, rel=0.01)
    assert 3 * 8 * lines in set(profile.instructions.accesses)
    assert profile.verdict == "inconclusive"
    assert exactly(PROGRAMS / "patterns.c", "sweep", 1).instructions.capacity.isna().all()


def test_a_hundred_threads(exactly):
    profile = exactly(PROGRAMS / "patterns.c", "many", 200)
    # Each finds its own byte written by one of the twelve others that use it.
    expected = {"true": 100 * 200, "false_invalidations": 100 * 200}
    assert counted(profile) == pytest.approx(expected, rel=0.011)
    assert profile.thread_matrix.shape == (100, 100)


def test_report_matrix_and_recording(exactly, tmp_path):
    profile = exactly(PROGRAMS / "patterns.c", "false", ROUNDS)
    document = profile.to_dict()
    finding = next(f for f in profile.findings if f.object.name == "data")
    assert {(a.field, a.function, a.op) for a in finding.accesses} == {
        (f"data[{n}]", "poke", "write") for n in (0, 8)
    }
    assert (document["unit"], document["coverage"]) == ("misses", None)
    assert document["total"] == sum(
        profile.instructions[kind].sum() for kind in ("cold", "false", "true")
    )
    assert profile.contention_rate > 0
    matrix = profile.thread_matrix.to_numpy()
    assert min(matrix[0, 1], matrix[1, 0]) >= 0.99 * ROUNDS
    profile.save(tmp_path / "run.hwc")
    assert hwcount.load(tmp_path / "run.hwc").to_dict() == document
    with pytest.raises(hwcount.UsageError, match="lines of 64 bytes"):
        hwcount.load(tmp_path / "run.hwc", line_size=128)


@pytest.mark.parametrize(("name", "status"), [("crash", 128 + signal.SIGSEGV), ("exit", 3)])
def test_a_sudden_end_keeps_the_counts(exactly, name, status, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    profile = exactly(PROGRAMS / "patterns.c", name, ROUNDS)
    assert profile.status == status
    assert counted(profile)["false"] == pytest.approx(2 * ROUNDS, rel=0.01)
    assert profile.samples.query("object == 'data'").writes.sum() == pytest.approx(
        2 * ROUNDS, abs=2
    )


@pytest.mark.sampling
@pytest.mark.parametrize("name", [slow_unless(n % 3 == 0, name) for n, name in enumerate(LABELS)])
def test_corpus(exactly, feed, name, monkeypatch):
    label = LABELS[name]
    # Clean takes company in a quarter of the slots, so that run must outlast any brief loss of a
    # CPU to another process. A finding takes only a moment of company.
    monkeypatch.setenv("CORPUS_SECONDS", "0.5" if label["verdict"] == "clean" else "0.2")
    profile = exactly(CORPUS / name, flags=tuple(label.get("flags", [])))
    if name == BETWEEN_PROCESSES:
        assert (profile.verdict, causes(profile)) == ("inconclusive", ["shared_memory"]), profile
        return
    assert (profile.status, profile.verdict) == (0, label["verdict"]), profile
    for top in profile.findings[:1]:
        expected_name = label.get("name-O2", label.get("name"))
        if feed == "emulated" and label["storage"] == "stack":
            expected_name = "stack of a thread"  # QEMU maps the first thread's like any other
        assert (top.object.storage, top.object.name) == (label["storage"], expected_name)
        if label["storage"] == "heap":
            assert int(top.object.allocated_at.rpartition(":")[2]) in marked_lines(
                CORPUS / name, "allocated"
            )


@pytest.mark.sampling
@pytest.mark.parametrize("compiler", ["g++", "clang++"])
@pytest.mark.parametrize("level", ["-O0", "-O2"])
def test_cc_keeps_the_meaning_and_sees_copies_locks_and_atomics(tmp_path, compiler, level):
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


def test_cc_serves_make_and_cmake(tmp_path):
    (tmp_path / "p.c").write_text("int x; int main(void) { return x; }\n")
    (tmp_path / "CMakeLists.txt").write_text(
        "cmake_minimum_required(VERSION 3.10)\nproject(p C)\nadd_executable(q p.c)\n"
    )
    environment = os.environ | {"CC": f"{sys.executable} -m hwcount cc gcc"}
    for command in (["make", "p"], [need("cmake"), "."], ["make", "q"]):
        run(*command, cwd=tmp_path, env=environment)
    assert {hwcount.sharing([tmp_path / name]).source for name in "pq"} == {"compiled"}


@pytest.fixture(scope="module")
def awkward(tmp_path_factory):
    program = tmp_path_factory.mktemp("cc") / "awkward"
    cc("gcc", "-O2", "-pthread", PROGRAMS / "awkward.c", "-ldl", "-o", program)
    return program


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


def test_plug_in_brings_openmp_later(awkward, plug_in):
    run(awkward, "load", plug_in)


def test_plug_in_of_a_plain_program_is_unloaded_and_counted_once(compiled, plug_in, feed):
    program = compiled(PROGRAMS / "awkward.c", "-ldl")
    profile = hwcount.sharing([program, "load", plug_in], source=feed)
    assert profile.status == 0
    assert "work" in set(profile.instructions.function)
    assert f"of {1 + (feed == 'emulated')} thread" in " ".join(str(profile).split())


@pytest.mark.parametrize("compiler", ["gcc", "clang"])
def test_cc_builds_what_the_compiler_builds(tmp_path, compiler, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "p.h").write_text("extern long x;\n")
    (tmp_path / "p.c").write_text("long x; int main() { return !__atomic_is_lock_free(8, &x); }\n")
    cc(compiler, "p.h")
    cc(compiler, "-xc-header", "p.c", "-o", "other.gch")
    cc(compiler, "p.c", "p.h")
    run(tmp_path / "a.out")


@pytest.mark.parametrize(
    ("limit", "words"),
    [
        ("-v 8000000", "Only one thread"),
        ("-f 100000", "Only one thread"),
        ("-f 100", "higher `ulimit -f`"),
    ],
)
def test_resource_limits(awkward, limit, words):
    wrapper = ["sh", "-c", f'ulimit {limit}; OPENBLAS_NUM_THREADS=1 exec "$@"', "sh"]
    assert words in cli("sharing", awkward, "last", wrapper=wrapper).stderr


def test_a_full_arena_is_a_doubt_and_the_program_runs_on(exactly, monkeypatch):
    monkeypatch.setattr("hwcount.kernel.shared.arena._MAX_BYTES", 16 << 20)
    profile = exactly(PROGRAMS / "hungry.c", "pages")
    assert (profile.status, profile.verdict) == (0, "inconclusive")
    assert causes(profile) == ["dropped"]
    assert "16 MiB" in profile.notes[0] and "ulimit -f" in profile.notes[0]


@pytest.mark.parametrize("when", ["start", "later"])
def test_refused_memory_is_a_doubt_and_the_program_runs_on(tmp_path, when):
    cc("gcc", "-O2", "-pthread", PROGRAMS / "hungry.c", "-o", tmp_path / "hungry")
    command = [tmp_path / "hungry", "limit"]
    if when == "start":
        command = ["sh", "-c", 'ulimit -v 1000000; exec "$0" pages', tmp_path / "hungry"]
    profile = hwcount.sharing(command, source="compiled")
    assert (profile.status, profile.verdict) == (0, "inconclusive")
    assert causes(profile) == ["dropped"] and "ulimit -v" in profile.notes[0]


def test_a_program_that_leaves_the_emulator_is_a_doubt():
    need(f"qemu-{platform.machine()}")
    profile = hwcount.sharing(["sh", "-c", "/bin/true; /bin/true"], source="emulated")
    assert (profile.verdict, causes(profile)) == ("inconclusive", ["unseen_code"])


def test_emulator_says_what_it_did_not_see(tmp_path):
    need(f"qemu-{platform.machine()}")
    (script := tmp_path / "run.sh").write_text('#!/bin/sh\n/bin/true; echo "$1"; kill -ILL $$\n')
    script.chmod(0o755)
    result = cli("sharing", "--source", "exact", script, "a, b", cwd=tmp_path)
    report = " ".join(result.stderr.split())
    assert (result.stdout, result.returncode) == ("a, b\n", 128 + signal.SIGILL)
    assert "left the emulator and were not seen (1 in all)" in report
    assert "QEMU may lack an instruction" in report


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["sharing", "--source", "exact", "/bin/true"], "is not on PATH"),
        (["sharing", "--source", "compiled", "/bin/true"], "hwcount cc"),
        (["sharing", "--cache", "33K,7", "/bin/true"], "whole number of sets"),
        (["sharing", "--cache", "big", "/bin/true"], "SIZE,WAYS"),
        (["sharing", "--source", "exact", "-p", "1"], "must start the program"),
        (["cc", "gcc", "-static", "a.c"], "--source emulated"),
    ],
)
def test_refusals(arguments, words):
    result = cli(*arguments, env=os.environ | {"PATH": ""})
    assert (result.returncode, words in result.stderr) == (125, True), result.stderr


def test_a_buffer_that_is_handed_over_is_no_finding(exactly):
    profile = exactly(PROGRAMS / "hand_over.c")
    assert profile.instructions["false"].sum() >= 20_000 and not profile.findings
    assert any("handed over" in note for note in profile.notes)


def in_sweep(profile):
    return [f for f in profile.findings if f.accesses[0].function == "sweep"]


@pytest.mark.parametrize(
    ("words", "lines", "rounds", "kind"),
    [
        ([], 1, 1500, "false"),
        (["true"], 1, 1500, "true"),
        (["heap"], 200, 10, "false"),
        ([], 2000, 5, "false"),
    ],
)
def test_a_table_that_is_handed_over_hides_no_hot_lines(exactly, words, lines, rounds, kind):
    profile = exactly(PROGRAMS / "beside_a_table.c", *words, lines, rounds)
    (finding,) = in_sweep(profile)
    assert (finding.kind, finding.object.storage) == (kind, "heap" if "heap" in words else "global")
    # Each thread's first miss on a line is cold, and its next two could be a hand-over.
    assert finding.count == 2 * lines * (rounds - 3)
    assert finding.cache_line_count <= lines
    assert any("handed over" in note for note in profile.notes)


@pytest.mark.parametrize(("lines", "found"), [(0, 0), (1, 1)])
def test_a_recording_that_marks_no_repeats_is_judged_by_line(exactly, lines, found, tmp_path):
    exactly(PROGRAMS / "beside_a_table.c", lines, 1500).save(tmp_path / "new.hwc")
    with ZipFile(tmp_path / "new.hwc") as new, ZipFile(tmp_path / "old.hwc", "w") as old:
        for member in new.infolist():
            if member.filename != "tallies/repeated":
                old.writestr(member, new.read(member))
    findings = in_sweep(hwcount.load(tmp_path / "old.hwc"))
    assert [(f.kind, f.cache_line_count) for f in findings] == [("false", 1)] * found


def shared_memory_doubts(profile):
    assert profile.status == 0
    return [doubt.message for doubt in profile.doubts if doubt.cause == "shared_memory"]


MEMORY_NAMES = {
    "anonymous": "anonymous shared memory",
    "file": "/counters",
    "memfd": "/memfd:counters",
    "posix": "/dev/shm/counters",
    "sysv": "System V shared memory",
}


@pytest.fixture
def mapped(exactly, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return partial(exactly, PROGRAMS / "shared_mappings.c")


@pytest.mark.parametrize(
    ("memory", "place", "users"),
    [
        *((memory, "anywhere", "fork") for memory in MEMORY_NAMES),
        ("memfd", "anywhere", "twice"),
        ("anonymous", "freed", "fork"),
        ("anonymous", "reserved", "fork"),
        ("anonymous", "unmapped", "fork"),
        ("memfd", "moved", "fork"),
        ("memfd", "unseen", "fork"),
        ("sysv", "reserved", "fork"),
    ],
)
def test_a_line_that_is_used_through_two_mappings_is_a_doubt(mapped, memory, place, users):
    profile = mapped(memory, place, users)
    (message,) = shared_memory_doubts(profile)
    assert (profile.verdict, len(profile.doubts)) == ("inconclusive", 1)
    assert "several processes" in message and "--source timer" in message
    assert MEMORY_NAMES[memory] in message


def test_a_line_that_is_shared_across_exec_is_a_doubt(mapped, feed):
    expected = "shared_memory" if feed == "compiled" else "unseen_code"
    assert expected in causes(mapped("memfd", "anywhere", "exec"))


@pytest.mark.parametrize(
    ("memory", "place"), [("file", "anywhere"), ("sysv", "freed"), ("memfd", "unseen")]
)
def test_writing_alone_to_memory_with_a_name_is_a_doubt(mapped, memory, place):
    profile = mapped(memory, place, "alone")
    (message,) = shared_memory_doubts(profile)
    assert causes(profile) == ["shared_memory"]
    assert MEMORY_NAMES[memory] in message and "not seen" in message


@pytest.mark.parametrize(
    "words",
    [
        "anonymous anywhere apart",
        "anonymous freed apart",
        "anonymous anywhere alone",
        "file freed readers",
        "file unmapped readers",
    ],
)
def test_shared_memory_that_cannot_be_contended_is_no_doubt(mapped, words):
    profile = mapped(*words.split())
    assert not shared_memory_doubts(profile) and not profile.findings
    assert profile.samples.query("function == 'work'").reads.sum() > 0
