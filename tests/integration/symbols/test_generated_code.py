"""The names of code that a JVM or Node compiled."""

import subprocess
from contextlib import ExitStack, contextmanager
from pathlib import Path

import psutil
import pytest
from support import PROGRAMS, in_pid_namespace, marked_lines, need, output_of, run, with_own_mounts

import hwcount
from hwcount.launch.runtimes import RuntimeLaunch

pytestmark = pytest.mark.perf_events
TALLY, SPIN = PROGRAMS / "runtimes/Tally.java", PROGRAMS / "runtimes/spin.js"
DUMP_MAP = ["-XX:+UnlockDiagnosticVMOptions", "-XX:+DumpPerfMapAtExit"]
BY_SHELL = ["sh", "-c", 'exec "$@"', "sh"]


@pytest.fixture(scope="module")
def tally(tmp_path_factory):
    folder = tmp_path_factory.mktemp("java")
    run(need("javac"), "-d", folder, TALLY)
    return ["-cp", folder, "Tally", "1000"]


def remove_map(profile):
    Path(f"/tmp/perf-{profile.samples['pid'].iloc[0]}.map").unlink()


def assert_churn_is_named(profile):
    busiest = profile.by("line").sort_values("samples").iloc[-1]
    assert (busiest["function"], busiest["file"]) == ("churn", str(SPIN))
    assert {busiest["line"]} == marked_lines(SPIN, "hot")
    assert not [note for note in profile.notes if "Generated code" in note]


def contained(*command):
    """The mount would hide a project or a program that is under /tmp."""
    if any(str(word).startswith("/tmp/") for word in command):
        pytest.skip("the project is under /tmp")
    return [
        *with_own_mounts("mount -t tmpfs none /tmp"),
        *in_pid_namespace("--kill-child"),
        *command,
    ]


@contextmanager
def started(command):
    with subprocess.Popen(command, stdout=subprocess.PIPE) as process:
        try:
            process.stdout.readline()
            yield process
        finally:
            process.kill()


@pytest.mark.sampling
def test_two_fields_of_a_java_object(tally):
    profile, printed = output_of(hwcount.sharing, need("java"), *tally)
    assert printed == "done\n"
    assert profile.to_dict()["command"] == [need("java"), *map(str, tally)]
    lines = {tuple(row) for row in profile.by("line")[["function", "file", "line"]].to_numpy()}
    for function, mark in (("Tally.send", "sends"), ("Tally.receive", "receives")):
        assert (function, "Tally.java", *marked_lines(TALLY, mark)) in lines
    # The JVM may put the two fields on two lines.
    for finding in profile.findings:
        assert len({tid for access in finding.accesses for tid in access.tids}) > 1


@pytest.mark.parametrize(
    ("before", "gets_agent"),
    [
        ("env LANG=C taskset -c 0,1 timeout 5s", True),
        ("env -C tools ./count-lines", False),
        ("uv run count-lines --language", False),
    ],
)
def test_an_argument_called_java_is_not_the_program(before, gets_agent):
    command = [*before.split(), need("java"), "Main"]
    with ExitStack() as cleanup:
        launch = RuntimeLaunch(command, None, True, cleanup)
    assert (launch.argv != command) == gets_agent


@pytest.mark.slow
def test_a_jvm_that_is_not_the_command_needs_its_map(tally):
    profile, _ = output_of(hwcount.sharing, *BY_SHELL, need("java"), *tally[:-1], "300")
    assert [note for note in profile.notes if " ".join(DUMP_MAP) in note]

    profile, _ = output_of(hwcount.sharing, *BY_SHELL, "java", *DUMP_MAP, *tally[:-1], "300")
    remove_map(profile)
    assert profile.by("function").sort_values("samples")["function"].iloc[-1].startswith("Tally.")


@pytest.mark.slow
def test_node_needs_its_flag(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)  # for the log that V8 writes
    profile, _ = output_of(hwcount.sharing, need("node"), SPIN, 300)
    assert [note for note in profile.notes if "`--perf-basic-prof`" in note]
    # Node's own builds have lines for libuv, which calls all of the user's code.
    frames = [frame for one in profile._view.recording.catalogue.code for frame in one.frames]
    assert not [frame for frame in frames if "/deps/uv/" in str(frame.file) and not frame.library]

    profile, _ = output_of(hwcount.sharing, "node", "--perf-basic-prof", SPIN, 300)
    remove_map(profile)
    assert_churn_is_named(profile)


@pytest.mark.sampling
@pytest.mark.slow
def test_node_without_a_map_gets_advice_for_javascript():
    profile = hwcount.sharing([need("node"), PROGRAMS / "runtimes/votes.js"])
    assert "SharedArrayBuffer" in profile.findings[0].advice


@pytest.mark.slow
def test_a_command_with_its_own_tmp_and_pids(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    profile, _ = output_of(
        hwcount.sharing, *contained(need("node"), "--perf-basic-prof", SPIN, 900)
    )
    assert_churn_is_named(profile)


def test_attaching_to_a_container_that_then_ends(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with started(contained(need("node"), "--perf-basic-prof", SPIN, "1500")) as process:
        (node,) = psutil.Process(process.pid).children()
        assert_churn_is_named(hwcount.sharing(pid=node.pid))
