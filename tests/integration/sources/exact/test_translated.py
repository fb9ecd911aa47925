"""A translated program behaves as it does alone, and what cannot be translated runs natively."""

import os
import signal
import subprocess
import sys
from contextlib import ExitStack, suppress

import psutil
import pytest
from support import PROGRAMS, limited, need, output_of, run, slow_unless
from translated_support import cpu_flags, needs_translator, translated

import hwcount
from hwcount.sources.base import SourceRequest
from hwcount.sources.choose import choose_source

pytestmark = needs_translator

CASES = PROGRAMS / "translated"
SKIPPED = 77
PROFILER = [
    sys.executable,
    "-c",
    "import sys, hwcount\n"
    "profile = hwcount.sharing(sys.argv[1:], source='translated', symbols_only=True)\n"
    "print('status', profile.status, *[doubt.message for doubt in profile.doubts])",
]


@pytest.fixture
def program(compiled):
    return lambda name, *flags: compiled(CASES / name, "-O1", "-ldl", *flags)


@pytest.fixture
def plugin(program):
    return lambda *flags: program("plugin.c", "-shared", "-fPIC", *flags)


def as_alone(*command):
    """Returns the translated run of a program of cases, once they have passed in both ways."""
    alone = run(*command, check=False)
    if alone.returncode == SKIPPED:
        pytest.skip("this kernel cannot do that")
    assert alone.returncode == 0 and "passed" in alone.stdout, alone.stdout
    result = translated(*command)
    assert (result.output, result.status) == (alone.stdout, 0)
    return result


def test_signals(program):
    result = as_alone(program("signals.c"))
    assert result.doubts == ""
    assert result.counts.count(30_000_001) == 2  # a load and a store, amid a storm


def test_faults(program):
    assert as_alone(program("faults.c")).doubts == ""


def test_each_row_of_a_tile_is_an_access(program):
    if "amx_tile" not in cpu_flags():
        pytest.skip("this CPU has no AMX")
    profile, _ = output_of(hwcount.sharing, program("tiles.c"), source="translated")
    busiest = profile.instructions.sort_values("accesses").groupby("function").last()
    counts = busiest.loc[["load_wide_rows", "store_narrow_rows_backwards"], ["accesses", "cold"]]
    assert counts.to_numpy().tolist() == [[13 * 1000, 13 * 2], [7 * 1000, 7]]


def test_unwinding_through_signal_frames(program):
    assert as_alone(program("unwinding.cpp", "-fnon-call-exceptions")).doubts == ""


def test_threads_and_processes(program):
    result = as_alone(program("children.c"))
    assert result.doubts == ""
    for count in (100_003, 100_019, 100_043, 100_049, 100_057, 100_069):
        assert result.counts.count(count) == 2, count
    assert result.counts.count(1009) >= 2 * 200


def test_code_that_changes(program, plugin, monkeypatch):
    monkeypatch.setenv("FIRST", str(plugin("-DANSWER=1")))
    monkeypatch.setenv("SECOND", str(plugin("-DANSWER=2")))
    assert as_alone(program("changing_code.c")).doubts == ""


def test_a_thread_from_a_constructor_is_translated(program, plugin):
    library = plugin("-DANSWER=1", "-DTHREAD")
    result = as_alone(program("faults.c", "-Wl,--no-as-needed", library), "breakpoint")
    assert (result.doubts, result.counts.count(100_003)) == ("", 2)


def test_a_thread_from_before_the_runtime_is_a_doubt(program, plugin):
    library = plugin("-DANSWER=1", "-DTHREAD", "-Wl,-z,initfirst")
    result = as_alone(program("faults.c", "-Wl,--no-as-needed", library), "breakpoint")
    assert "it had threads before" in result.doubts
    assert 100_003 not in result.counts


@pytest.mark.parametrize(
    ("case", "reason"),
    [
        ("gs", "it uses the gs register"),
        ("instruction", "an instruction that hwcount cannot translate"),
        ("alignment_check", "an instruction that hwcount cannot translate"),
        ("single_steps", "an instruction that hwcount cannot translate"),
        ("unreadable_code", "code that cannot be read"),
        ("restartable_sequence", "restartable sequences"),
        ("shared_address_space", "shares all its memory"),
        ("sandbox", "its system calls are restricted"),
        ("inherited_sandbox", "(and 1 more like it) ran natively, because its system calls"),
        ("no_executable_memory", "refused it memory for generated code"),
        ("traced", "(and 1 more like it) ran natively, because a debugger"),
        ("address_space_limit", "no more memory for its translation"),
        ("data_limit", "no more memory for its translation"),
        pytest.param("endless_code", "no more memory for its translation", marks=pytest.mark.slow),
        ("raw_exec", "without the C library's exec functions (1 in all)"),
        ("raw_vfork", "without the C library's vfork ran natively (1 in all)"),
    ],
)
def test_what_cannot_be_translated_runs_natively(program, case, reason):
    assert reason in as_alone(program("departures.c"), case).doubts


def test_a_limit_on_address_space_from_the_start(program):
    result = run(*limited("-v 4000000"), *PROFILER, program("faults.c"), "stack_overflow")
    assert "stack_overflow passed" in result.stdout
    assert "status 0" in result.stdout and "natively" not in result.stdout


def kill_if_alive(process):
    with suppress(psutil.NoSuchProcess):
        process.kill()


@pytest.mark.parametrize(
    ("victim", "number"),
    [
        ("hwcount", signal.SIGKILL),
        ("translator", signal.SIGKILL),
        slow_unless(False, "translator", signal.SIGSTOP),
    ],
)
def test_the_program_outlives_hwcount_and_the_translator(program, victim, number):
    command = [*PROFILER, program("departures.c"), "no_translator"]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
    with subprocess.Popen(command, text=True, **pipes) as profiler, ExitStack() as cleanup:
        cleanup.callback(profiler.kill)
        assert profiler.stdout.readline() == "waiting\n"
        children = psutil.Process(profiler.pid).children()
        for child in children:
            cleanup.callback(kill_if_alive, child)
        (translator,) = [
            each for each in children if "hwcount.translation.server" in each.cmdline()
        ]
        os.kill(profiler.pid if victim == "hwcount" else translator.pid, number)
        # The pipe ends only when the translator has ended too. A stopped one is given 20 seconds,
        # and the limit leaves no room for the program's children to wait as well.
        output, _ = profiler.communicate("x", timeout=50)
    assert "no_translator passed" in output
    if victim == "translator":
        assert "status 0" in output
        assert "the translator had ended, or did not answer" in output


def test_a_static_program_is_left_to_qemu(program):
    need("qemu-x86_64")
    static = program("faults.c", "-static")
    options = {"source": "exact", "symbols_only": True}
    profile, output = output_of(hwcount.sharing, static, "breakpoint", **options)
    assert (profile.source, output) == ("emulated", "breakpoint passed\n")
    assert any("ran under QEMU, because" in note and "static" in note for note in profile.notes)
    with pytest.raises(hwcount.SourceUnavailable, match=r"static.*--source emulated"):
        translated(static)


def test_a_jvm_is_left_to_qemu(program, plugin, tmp_path):
    """A launcher is known by the library that it needs."""
    library = tmp_path / "libjli.so"
    library.symlink_to(plugin("-DANSWER=1"))
    java = str(program("faults.c", "-Wl,--no-as-needed", library))
    assert choose_source(SourceRequest("exact", [java])).name == "emulated"
    with pytest.raises(hwcount.SourceUnavailable, match=r"starts a JVM.*--source emulated"):
        translated(java)
