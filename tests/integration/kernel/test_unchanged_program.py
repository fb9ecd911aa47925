"""A program does under hwcount what it does alone."""

import os
import platform
import shutil
import signal
import subprocess
import sys
from functools import partial

import pytest
from support import (
    HWCOUNT,
    PROGRAMS,
    build,
    cli,
    limited,
    need,
    need_source,
    output_of,
    python,
    run,
    slow_unless,
    with_own_mounts,
    without_privilege,
)

import hwcount
from hwcount.cache_model.compiler import compile_command
from hwcount.include import build_flags
from hwcount.kernel.libraries import FOLDER

PRELOADED = PROGRAMS / "preloaded.c"
# The ways in which starter.c can start a program, by whether hwcount's libraries follow it.
FOLLOWED = [
    *("execve", "execv", "execvp", "execvpe", "execl", "execle", "execlp", "fexecve", "execveat"),
    *("vfork", "posix_spawn", "posix_spawnp", "system", "popen"),
]
UNFOLLOWED = ["syscall", "spawn_elsewhere"]
# The compiler and flags for each kind of program that cannot take the libraries.
UNFIT = {
    "asan": ("gcc", "-fsanitize=address"),
    "tsan": ("gcc", "-fsanitize=thread"),
    "lsan": ("gcc", "-fsanitize=leak"),
    "asan-inside": ("gcc", "-fsanitize=address", "-static-libasan"),
    "clang-tsan": ("clang", "-fsanitize=thread"),
    "clang-msan": ("clang", "-fsanitize=memory"),
    "musl": ("musl-gcc",),
    "static": ("gcc", "-static"),
}
QUICK_UNFIT = ("asan", "asan-inside", "musl", "static")
by_signals = partial(hwcount.sharing, source="signal", symbols_only=True)  # it preloads the most


@pytest.fixture(scope="module")
def programs(tmp_path_factory):
    """Gives a function that returns a folder with one kind of build of preloaded.c as `program`."""
    root = tmp_path_factory.mktemp("programs")

    def folder_of(kind):
        if not (folder := root / kind).exists():
            compiler, *flags = UNFIT.get(kind, ["gcc"])
            need(compiler)
            folder.mkdir()
            build(PRELOADED, folder / "program", *flags, compiler=compiler)
        return folder

    return folder_of


def without_randomisation():
    """Older sanitizers fail now and then under the address randomisation of newer kernels."""
    return [need("setarch"), "-R"]


def build_for_source(source, path, folder, *flags):
    need_source(source)
    words = ["-g", "-pthread", str(path), *map(str, flags), "-o", str(folder / "built")]
    if source == "compiled":
        run(*compile_command("gcc", words))
    else:
        run("gcc", *words)
    return folder / "built"


@pytest.mark.parametrize("kind", ["plain", "asan"])
def test_every_way_to_start_a_program(compiled, programs, kind, monkeypatch):
    monkeypatch.chdir(programs("plain"))  # which has another ./program
    script = 'starter=$1 folder=$2; shift 2; for how; do "$starter" $how "$folder"; echo $?; done'
    starter, ways = compiled(PROGRAMS / "starter.c"), FOLLOWED + UNFOLLOWED
    _, printed = output_of(
        by_signals,
        *without_randomisation(),
        "sh",
        "-c",
        script,
        "sh",
        starter,
        programs(kind),
        *ways,
    )
    lines = printed.splitlines()
    outputs, statuses = lines[::2], lines[1::2]
    expected = dict.fromkeys(ways, "it's without")
    if kind == "plain":
        expected |= dict.fromkeys(FOLLOWED, "it's with")
    assert dict(zip(ways, outputs, strict=True)) == expected
    assert dict(zip(ways, statuses, strict=True)) == dict.fromkeys(ways, "7")


@pytest.mark.parametrize("kind", [slow_unless(kind in QUICK_UNFIT, kind) for kind in UNFIT])
def test_a_program_that_cannot_take_the_libraries_runs_without(programs, kind, tmp_path):
    program = programs(kind) / "program"
    (script := tmp_path / "script").write_text(f"#!{program}\n")
    script.chmod(0o755)
    profile, printed = output_of(
        by_signals,
        *without_randomisation(),
        "sh",
        "-c",
        'timeout 60 env "$0" a; "$1"',
        program,
        script,
    )
    assert (profile.status, printed) == (7, f"a without\n{script} without\n")
    why = {"musl": "uses musl", "static": "is linked statically"}.get(kind, "has a sanitizer")
    assert f"program (and 1 more like it), because it {why}" in " ".join(profile.notes)


def test_a_sanitizer_that_the_user_preloads(programs):
    runtime = run("gcc", "-print-file-name=libasan.so").stdout.strip()
    command = (
        *without_randomisation(),
        "env",
        f"LD_PRELOAD={runtime}",
        programs("plain") / "program",
    )
    profile, printed = output_of(by_signals, *command)
    assert (profile.status, printed) == (7, " without\n")


@pytest.mark.parametrize(
    ("measure", "words"),
    [
        (partial(hwcount.stat, per_thread=True), "share one row"),
        (partial(hwcount.sharing, source="emulated"), "outside the emulator"),
    ],
)
def test_a_sanitized_program_under_the_tracer_and_the_emulator(programs, measure, words):
    need(f"qemu-{platform.machine()}")
    result, printed = output_of(measure, programs("asan") / "program")
    assert (result.status, printed) == (7, " without\n")
    assert words in " ".join(result.notes)


def test_a_tracer_can_be_counted_by_thread():
    command = ("sh", "-c", f"{need('strace')} -o /dev/null sh -c 'echo ran'; exit 3")
    counts, printed = output_of(hwcount.stat, *command, events="PAGE_FAULTS", per_thread=True)
    assert (counts.status, printed, len(counts.per_thread)) == (3, "ran\n", 3)


def test_the_loader_does_not_complain_where_the_libraries_are_hidden(programs):
    hiding = with_own_mounts(f"mount -t tmpfs x {FOLDER}")
    profile, printed = output_of(by_signals, *hiding, programs("plain") / "program")
    assert (profile.status, printed) == (7, " without\n")


def test_a_small_address_space_is_left_to_the_program(programs):
    profile, printed = output_of(by_signals, *limited("-v 40000"), programs("plain") / "program")
    assert (profile.status, printed) == (7, " without\n")


def test_a_program_that_is_started_from_a_small_stack(compiled):
    program = compiled(PROGRAMS / "small_stack.c", "-Wl,-z,now")
    assert output_of(by_signals, program)[1] == "0\n"


def test_a_program_in_a_sandbox_of_its_own(compiled):
    assert hwcount.sharing([compiled(PROGRAMS / "sandboxed.c")]).status == 0


@pytest.mark.parametrize("source", ["signal", "compiled", "translated", "emulated"])
def test_an_allocator_with_only_four_functions(compiled, source, tmp_path):
    allocator = compiled(PROGRAMS / "small_allocator.c", "-shared", "-fPIC", "-fno-builtin")
    program = build_for_source(source, PRELOADED, tmp_path, "-Wl,--no-as-needed", allocator)
    profile, printed = output_of(hwcount.sharing, program, source=source, symbols_only=True)
    assert (profile.status, printed) == (7, " with\n")


def unusual_start():
    os.close(0)
    os.dup2(1, 9)
    os.umask(0o27)
    signal.signal(signal.SIGCHLD, signal.SIG_IGN)
    signal.signal(signal.SIGHUP, signal.SIG_IGN)
    signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGUSR1, signal.SIGQUIT])


@pytest.mark.parametrize(
    ("verb", "variables"),
    [
        ("stat", {"LANG": "C"}),
        slow_unless(False, "stat --per-thread", {"LC_CTYPE": "POSIX"}),
        slow_unless(False, "sharing", {}),
        ("sharing env", {"LC_CTYPE": "C.UTF-8", "LD_PRELOAD": "libm.so.6"}),
        ("sharing --source=signal", {"LANG": "C", "LD_PRELOAD": "", "ODD": "\udcff\n="}),
        ("sharing --source=translated", {"LANG": "C"}),
        slow_unless(False, "sharing --source=emulated", {"LANG": "C"}),
        ("cc", {"LANG": "C"}),
    ],
)
def test_what_a_command_inherits(compiled, verb, variables):
    need_source(verb.partition("--source=")[2])

    def inherited(*command):
        environment = {"PATH": os.environ["PATH"], **variables}
        options = {"env": environment, "preexec_fn": unusual_start, "close_fds": False}
        command = ["prlimit", "--nofile=300:", *command, compiled(PROGRAMS / "inherited.c")]
        printed = subprocess.run(command, capture_output=True, check=True, **options).stdout
        return sorted(printed.splitlines())  # QEMU reverses the environment

    alone = inherited()
    assert {b"descriptor 9", b"signal 17 0 1", b"auxiliary vector 1"} <= set(alone)
    assert inherited(*HWCOUNT, *verb.split()) == alone


@pytest.mark.parametrize("source", ["stat", slow_unless(False, "signal"), "compiled", "translated"])
def test_locking_all_memory(source, tmp_path):
    program = build_for_source(source, PROGRAMS / "locker.c", tmp_path, *build_flags())
    verb = ["stat"] if source == "stat" else ["sharing", f"--source={source}"]
    wrapper = [*limited("-l 8192"), *without_privilege()]
    result = cli(*verb, "sh", "-c", '"$0" 1; "$0" 9', program, wrapper=wrapper)
    assert result.stdout.splitlines() == [
        *("error 0, block 1, mapping 1", "locked 1 1"),
        *("error 12, block 1, mapping 1", "locked 0 0"),  # as alone, since it is over the limit
    ]


@pytest.mark.parametrize(
    "source", [slow_unless(False, "compiled"), slow_unless(False, "translated"), "emulated"]
)
def test_locking_does_not_fill_the_arena(source, tmp_path):
    """Root may lock any amount. The limit keeps the arena to a size that can do no harm."""
    program = build_for_source(source, PROGRAMS / "locker.c", tmp_path, *build_flags())
    code = """
        import resource, sys
        profile = hwcount.sharing([sys.argv[1], "1"], source=sys.argv[2], symbols_only=True)
        print(json.dumps([profile.status, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss]))
    """
    status, kibibytes = python(code, program, source, wrapper=["prlimit", f"--fsize={2 << 30}"])
    assert status == 0 and kibibytes < 500_000


@pytest.mark.perf_events
@pytest.mark.parametrize(
    "block",
    [
        slow_unless(False, "sharing()"),
        slow_unless(False, "sample('TASK_CLOCK')"),
        "count('PAGE_FAULTS')",
    ],
)
def test_events_leave_the_descriptor_limit_to_the_program(block):
    code = f"""
        import os, resource, threading
        resource.setrlimit(resource.RLIMIT_NOFILE, (200, 4096 + 400 * os.cpu_count()))
        threading.stack_size(1 << 18)
        for _ in range(300):
            threading.Thread(target=threading.Event().wait, daemon=True).start()
        with hwcount.{block}:
            highest = max(os.open(os.devnull, os.O_RDONLY) for _ in range(100))
            soft = resource.getrlimit(resource.RLIMIT_NOFILE)[0]
        resource.setrlimit(resource.RLIMIT_NOFILE, (200, 200))
        try:
            with hwcount.{block}:
                error = None
        except hwcount.Error as failure:
            error = str(failure)
        print(json.dumps([highest < 200, soft, "ulimit -n" in error]))
    """
    assert python(code) == [True, 200, True]


def test_libraries_in_a_folder_that_needs_quoting(programs, tmp_path):
    site = tmp_path / "a b:c,d"
    shutil.copytree(FOLDER.parent, site / "hwcount")
    code = "import sys; sys.path.insert(0, sys.argv.pop(1)); import hwcount.__main__"
    command = ("sharing", "--source=signal", "env", programs("plain") / "program")
    result = run(sys.executable, "-c", code, site, *command, check=False)
    assert (result.returncode, result.stdout) == (7, " with\n")
    assert "ld.so" not in result.stderr
