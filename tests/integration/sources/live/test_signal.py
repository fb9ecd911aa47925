"""The signal source, mostly where perf_event_open is denied to a user with no privilege."""

import json
import os

import pytest
from support import LABELS, PROGRAMS, as_ordinary_user, cli, python, run, slow_unless

import hwcount

pytestmark = pytest.mark.sampling
CORPUS_PARTS = 9


@pytest.fixture
def locked_down(compiled, monkeypatch):
    monkeypatch.setenv("CORPUS_SECONDS", "0.8")
    return [*as_ordinary_user(), compiled(PROGRAMS / "deny.c"), "perf"]


def report(wrapper, *command):
    return json.loads(cli("sharing", "--json=-", "--", *command, wrapper=wrapper).stdout)


@pytest.mark.parametrize("part", [slow_unless(n == 0, n) for n in range(CORPUS_PARTS)])
def test_corpus_keeps_its_verdicts(locked_down, compiled, part):
    labels = dict(list(LABELS.items())[part::CORPUS_PARTS])
    programs = [compiled(n, "-O2", *label.get("flags", [])) for n, label in labels.items()]
    code = """
        import sys
        profiles = [hwcount.sharing([program]) for program in sys.argv[1:]]
        print(json.dumps([
            (p.source, p.status, p.verdict, p.findings[0].object.storage if p.findings else None)
            for p in profiles
        ]))
    """
    found = python(code, *programs, wrapper=locked_down, timeout=300)
    assert dict(zip(labels, found, strict=True)) == {
        name: ["signal", 0, label["verdict"], label.get("storage")]
        for name, label in labels.items()
    }


def test_program_keeps_its_signals_and_calls(locked_down, compiled):
    found = report(locked_down, compiled(PROGRAMS / "own_signals.c", "-O2"))
    assert (found["status"], found["source"], found["verdict"]) == (0, "signal", "false_sharing")
    fields = {access["field"] for access in found["findings"][0]["accesses"]}
    assert fields == {"slots[0]", "slots[1]"}
    assert found["coverage"] > 0.7
    assert any("signal source" in note and "PERFMON" in note for note in found["notes"])


@pytest.mark.parametrize("habit", ["small_stack", "reset", "vfork", "longjmp"])
def test_program_survives_its_habits(compiled, habit):
    profile = hwcount.sharing([compiled(PROGRAMS / "signal_habits.c"), habit], source="signal")
    assert profile.status == 0
    assert len(profile.samples)


def test_block_sends_nothing_to_a_thread_that_waits_for_signals():
    code = """
        import signal
        signal.pthread_sigmask(signal.SIG_BLOCK, signal.valid_signals())
        with hwcount.sharing(source="signal"):
            sum(range(3_000_000))
            print(json.dumps(signal.sigtimedwait(signal.valid_signals(), 0)))
    """
    assert python(code) is None


def test_unreached_time_is_named(locked_down, compiled):
    found = report(locked_down, compiled("false_array_slots.c", "-O2", "-static"))
    assert (found["verdict"], found["coverage"]) == ("inconclusive", 0)
    assert "gave no samples" in found["notes"][0]
    assert any("linked statically" in note for note in found["notes"])


def test_children_of_a_script_are_followed(locked_down, compiled):
    found = report(locked_down, "sh", "-c", f"{compiled('false_heap_blocks.c', '-O2')}; exit 3")
    assert found["status"] == 3
    assert found["findings"][0]["object"]["allocated_at"].endswith("false_heap_blocks.c:23")


def test_heap_layout_is_left_alone(compiled):
    command = ["setarch", "-R", compiled(PROGRAMS / "heap_layout.cpp", "-O2")]
    assert cli("sharing", "--source=signal", "--", *command).stdout == run(*command).stdout


def test_ended_threads_leave_no_timers():
    code = (
        "import threading\n"
        "for _ in range(200): thread = threading.Thread(); thread.start(); thread.join()\n"
        "print(open('/proc/self/timers').read().count('ID:'))"
    )
    if not os.path.exists("/proc/self/timers"):  # noqa: PTH110
        pytest.skip("this kernel does not list timers")
    assert 1 <= int(cli("sharing", "--source=signal", "python3", "-c", code).stdout) < 10


def test_demo(locked_down):
    result = cli("demo", wrapper=locked_down)
    assert result.returncode == 0
    assert "False sharing" in result.stdout and "signal source" in result.stdout


def test_running_process_is_refused():
    with pytest.raises(hwcount.UsageError, match="must start the program"):
        hwcount.sharing(pid=os.getpid(), source="signal")
