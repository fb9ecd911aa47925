"""The signal source, mostly where perf_event_open is denied to a user with no privilege."""

import json
import os
import sys

import pytest
from support import LABELS, PROGRAMS, as_ordinary_user, cli, output_of, python, run, slow_unless

import hwcount

CORPUS_PARTS = 9


@pytest.fixture(scope="module")
def locked_down(compiled):
    """Returns a wrapper that runs a command as an ordinary user who is denied perf_event_open."""
    return [*as_ordinary_user(), compiled(PROGRAMS / "deny.c"), "perf"]


def reports_of(commands, wrapper):
    """Profiles each of the named commands in one new interpreter, and returns their JSON."""
    code = """
        import sys
        commands = json.loads(sys.argv[1])
        reports = {name: hwcount.sharing(argv).to_dict() for name, argv in commands.items()}
        print(json.dumps(reports))
    """
    environment = os.environ | {"CORPUS_SECONDS": "0.8"}
    argument = json.dumps(commands, default=str)
    return python(code, argument, wrapper=wrapper, env=environment, timeout=300)


@pytest.fixture(scope="module")
def reports(locked_down, compiled):
    commands = {
        # It keeps sleeping, so it needs longer to give enough samples.
        "own signals": ["env", "CORPUS_SECONDS=1.4", compiled(PROGRAMS / "own_signals.c", "-O2")],
        "static": [compiled("false_array_slots.c", "-O2", "-static")],
        "script": ["sh", "-c", f"{compiled('false_heap_blocks.c', '-O2')}; exit 3"],
    }
    return reports_of(commands, locked_down)


@pytest.mark.sampling
@pytest.mark.parametrize("part", [slow_unless(n == 0, n) for n in range(CORPUS_PARTS)])
def test_corpus_keeps_its_verdicts(locked_down, compiled, part):
    labels = dict(list(LABELS.items())[part::CORPUS_PARTS])
    commands = {
        name: [compiled(name, "-O2", *label.get("flags", []))] for name, label in labels.items()
    }
    found = {}
    for name, report in reports_of(commands, locked_down).items():
        storage = report["findings"][0]["object"]["storage"] if report["findings"] else None
        found[name] = (report["source"], report["status"], report["verdict"], storage)
    assert found == {
        name: ("signal", 0, label["verdict"], label.get("storage"))
        for name, label in labels.items()
    }


@pytest.mark.sampling
def test_program_keeps_its_signals_and_calls(reports):
    found = reports["own signals"]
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


@pytest.mark.sampling
def test_unreached_time_is_named(reports):
    found = reports["static"]
    assert (found["verdict"], found["coverage"]) == ("inconclusive", 0)
    assert "gave no samples" in found["notes"][0]
    assert any("linked statically" in note for note in found["notes"])


@pytest.mark.sampling
def test_children_of_a_script_are_followed(reports):
    found = reports["script"]
    assert found["status"] == 3
    assert found["findings"][0]["object"]["allocated_at"].endswith("false_heap_blocks.c:23")


def test_heap_layout_is_left_alone(compiled):
    command = ["setarch", "-R", compiled(PROGRAMS / "heap_layout.cpp", "-O2")]
    _, printed = output_of(hwcount.sharing, *command, source="signal", symbols_only=True)
    assert printed == run(*command).stdout


def test_ended_threads_leave_no_timers():
    code = (
        "import threading\n"
        "for _ in range(200): thread = threading.Thread(); thread.start(); thread.join()\n"
        "print(open('/proc/self/timers').read().count('ID:'))"
    )
    if not os.path.exists("/proc/self/timers"):  # noqa: PTH110
        pytest.skip("this kernel does not list timers")
    command = [sys.executable, "-S", "-c", code]
    _, printed = output_of(hwcount.sharing, *command, source="signal", symbols_only=True)
    assert 1 <= int(printed) < 10


@pytest.mark.sampling
@pytest.mark.slow
def test_demo(locked_down):
    result = cli("demo", wrapper=locked_down)
    assert result.returncode == 0
    assert "False sharing" in result.stdout and "signal source" in result.stdout


def test_running_process_is_refused():
    with pytest.raises(hwcount.UsageError, match="must start the program"):
        hwcount.sharing(pid=os.getpid(), source="signal")
