"""A run that was not seen whole is never clean, and the report names the real cause."""

import json
import multiprocessing
import os
import signal
import subprocess
import sys
import time
from contextlib import suppress

import psutil
import pytest
from source_support import causes
from support import (
    CORPUS,
    HWCOUNT,
    PROGRAMS,
    need,
    output_of,
    sharing_json,
    slow_unless,
    with_own_mounts,
)

import hwcount

BACKGROUND = PROGRAMS / "background.c"


@pytest.mark.sampling
@pytest.mark.perf_events
def test_a_full_temporary_folder(clean_program, tmp_path):
    """It has room for enough of the run to call that much clean."""
    (small := tmp_path / "small").mkdir()
    wrapper = with_own_mounts(f"mount -t tmpfs -o size=800k x {small}")
    options = {"wrapper": wrapper, "env": os.environ | {"TMPDIR": str(small)}}
    saved = tmp_path / "run.hwc"
    result, report = sharing_json(
        tmp_path, "--fail-on=inconclusive", "-o", saved, clean_program, **options
    )
    assert (result.returncode, report["doubt_causes"]) == (1, ["dropped"])
    assert "No space left" in report["doubts"][0] and report["total"] > 500
    assert causes(hwcount.load(saved)) == ["dropped"]


@pytest.mark.sampling
@pytest.mark.perf_events
def test_samples_lost_while_hwcount_is_stopped(clean_program, tmp_path):
    script = 'kill -STOP $PPID; "$0"; kill -CONT $PPID; "$0"'
    _, report = sharing_json(tmp_path, "--frequency=2000", "sh", "-c", script, clean_program)
    assert (report["verdict"], report["doubt_causes"][0]) == ("inconclusive", "dropped")
    assert f"{report['lost']:,} samples" in report["notes"][0] and report["lost"] > 100


@pytest.mark.perf_events
def test_samples_lost_at_the_very_end(clean_program):
    """The kernel counts a loss only if another record follows it."""
    script = 'kill -STOP $PPID; exec "$0"'
    command = [
        *HWCOUNT,
        "sharing",
        "--frequency=2000",
        "--json=-",
        "sh",
        "-c",
        script,
        clean_program,
    ]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as profiler:
        os.waitpid(profiler.pid, os.WUNTRACED)
        (program,) = psutil.Process(profiler.pid).children()
        while program.status() != psutil.STATUS_ZOMBIE:
            time.sleep(0.05)
        profiler.send_signal(signal.SIGCONT)
        report = json.load(profiler.stdout)
    assert (report["verdict"], report["doubt_causes"][0]) == ("inconclusive", "dropped")
    assert "unknown number" in report["notes"][0]


@pytest.mark.sampling
@pytest.mark.parametrize(("name", "expected"), [("KILL", ["cut_short"]), ("TERM", [])])
def test_a_crash_is_a_doubt_and_a_request_to_end_is_not(clean_program, name, expected):
    profile = hwcount.sharing(["sh", "-c", f'"$0"; kill -{name} $$', clean_program])
    assert causes(profile) == expected
    assert f"SIG{name}" in " ".join(profile.notes)


@pytest.mark.sampling
@pytest.mark.parametrize("source", ["auto", "signal", slow_unless(False, "compiled")])
def test_a_daemon_is_followed_while_it_works(source, built_for):
    program = built_for(source, BACKGROUND)
    profile, _ = output_of(hwcount.sharing, program, "busy", source=source)
    assert (profile.verdict, profile.findings[0].object.name) == ("false_sharing", "slots")


@pytest.mark.sampling
@pytest.mark.parametrize(
    ("measure", "wrapper", "habit"),
    [
        (lambda *a, **k: hwcount.sharing(*a, source="signal", **k), [], "retitled"),
        pytest.param(hwcount.sharing, ["env", "-i"], "idle", marks=pytest.mark.perf_events),
        (hwcount.stat, [], "idle"),
    ],
)
def test_a_daemon_that_lives_on_is_named_and_left_alone(compiled, measure, wrapper, habit):
    result, printed = output_of(measure, *wrapper, compiled(BACKGROUND, "-O2"), habit)
    os.kill(int(printed), signal.SIGKILL)  # which fails if it has gone
    assert any("still running" in note for note in result.notes)
    assert not any("too short" in note for note in result.notes)
    assert measure is hwcount.stat or causes(result) == ["still_running"]


@pytest.mark.sampling
@pytest.mark.parametrize(
    ("wrapper", "flags", "words"),
    [
        ([], ["-static"], "linked statically"),
        slow_unless(False, ["env", "-i"], [], "cleared environment"),
    ],
)
def test_a_part_that_the_signal_source_cannot_reach(compiled, clean_program, wrapper, flags, words):
    hidden = [*wrapper, "env", "CORPUS_SECONDS=0.2", compiled("false_bytes.c", "-O2", *flags)]
    profile = hwcount.sharing(["sh", "-c", '"$0"; "$@"', clean_program, *hidden], source="signal")
    assert (profile.verdict, causes(profile)) == ("inconclusive", ["unseen_code"])
    assert words in profile.notes[0]


@pytest.mark.sampling
def test_an_unreached_orphan_whose_time_nobody_collects(compiled, monkeypatch):
    monkeypatch.setenv("CORPUS_SECONDS", "0.2")
    hidden = compiled("false_heap_blocks.c", "-O2", "-static")
    profile = hwcount.sharing(["sh", "-c", '("$0" &) | cat', hidden], source="signal")
    assert "unseen_code" in causes(profile)


def test_a_traced_program_gets_no_signals(compiled, monkeypatch, tmp_path):
    monkeypatch.setenv("CORPUS_SECONDS", "0.2")
    tracer = [need("strace"), "-f", "-e", "trace=none", "-o", log := tmp_path / "log"]
    profile = hwcount.sharing([*tracer, compiled("clean_padded.c", "-O2")], source="signal")
    assert "SIGRT" not in log.read_text() and "debugger" in profile.doubts[0].message


def test_a_crash_behind_a_script():
    profile = hwcount.sharing(["sh", "-c", "sh -c 'kill -KILL $$'; exit $?"])
    assert (profile.status, causes(profile)[0]) == (137, "cut_short")


@pytest.mark.sampling
def test_a_server_that_only_ticks_is_not_waited_for():
    began = time.monotonic()
    ticking = "import time\nfor _ in range(300): time.sleep(0.1); sum(range(50000))"
    command = ("sh", "-c", '"$0" -S -c "$1" >&- 2>&- & echo $!', sys.executable, ticking)
    profile, printed = output_of(hwcount.sharing, *command, symbols_only=True)
    os.kill(int(printed), signal.SIGKILL)
    assert "still_running" in causes(profile) and time.monotonic() - began < 8


@pytest.mark.sampling
def test_threads_that_get_no_timer(sharing_program):
    profile = hwcount.sharing(["prlimit", "--sigpending=0", sharing_program], source="signal")
    assert causes(profile)[0] == "unseen_code" and "ulimit -i" in profile.notes[0]


@pytest.mark.sampling
@pytest.mark.perf_events
def test_a_block_follows_its_children(sharing_program):
    with hwcount.sharing() as profile:
        subprocess.run([sharing_program], check=True)
    assert profile.verdict == "false_sharing"
    assert profile.findings[0].accesses[0].file == str(CORPUS / "false_heap_blocks.c")


@pytest.mark.sampling
@pytest.mark.slow
@pytest.mark.perf_events
@pytest.mark.filterwarnings("ignore:.*fork")
def test_a_block_follows_a_pool_that_it_had_before(sharing_program):
    with multiprocessing.get_context("fork").Pool(1) as pool, hwcount.sharing() as profile:
        pool.apply(subprocess.call, [sharing_program])
    assert profile.verdict == "false_sharing"


def test_a_block_names_the_children_that_it_cannot_follow(sharing_program):
    with hwcount.sharing(source="signal") as profile:
        subprocess.run([sharing_program], check=True)
    assert causes(profile) == ["unseen_code"] and "Child processes" in profile.notes[0]


@pytest.mark.sampling
def test_a_block_doubts_what_a_brief_child_may_have_left_running():
    with hwcount.sharing(source="signal") as profile:
        subprocess.run(["sh", "-c", "true &"], check=True)
    assert causes(profile) == ["unseen_code"]


@pytest.mark.sampling
@pytest.mark.perf_events
def test_attaching_follows_the_children_that_a_process_has(compiled):
    command = ["sh", "-c", '"$0" on; true', compiled(PROGRAMS / "doomed.c", "-O2")]
    with subprocess.Popen(command, stdout=subprocess.PIPE) as parent:
        child = int(parent.stdout.readline().split()[1])
        try:
            profile = hwcount.sharing(pid=parent.pid, duration=0.4)
        finally:
            with suppress(ProcessLookupError):
                os.kill(child, signal.SIGKILL)
    assert profile.findings[0].object.name == "slots"


@pytest.mark.parametrize(
    ("source", "option"),
    [("compiled", "frequency"), ("compiled", "min_latency"), ("signal", "min_latency")],
)
def test_an_option_that_the_source_cannot_honour(source, option, built_for):
    program = built_for(source, PROGRAMS / "preloaded.c")
    profile, _ = output_of(hwcount.sharing, program, source=source, **{option: 100})
    assert f"--{option.replace('_', '-')} was ignored" in " ".join(profile.notes)
