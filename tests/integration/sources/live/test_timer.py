"""Sampling under hard conditions: crashes, signals, attaching, and few rights."""

import gc
import json
import os
import signal
import subprocess
from contextlib import contextmanager

import pytest
from support import HWCOUNT, PROGRAMS, cli, need, slow_unless, without_privilege

import hwcount
from hwcount.sources.live import spool


@pytest.fixture
def doomed(compiled):
    return compiled(PROGRAMS / "doomed.c", "-O2")


@contextmanager
def started(*command):
    """Yields once doomed.c has said that it is ready, with the id that it gave."""
    # A shell starts its background jobs with SIGINT ignored.
    command = ["env", "--default-signal=INT", *command]
    process = subprocess.Popen(command, stdout=subprocess.PIPE, start_new_session=True)
    try:
        yield process, int(process.stdout.readline().split()[1])
    finally:
        if process.poll() is None:
            os.killpg(process.pid, signal.SIGKILL)
        process.communicate()


@pytest.mark.sampling
def test_crash_is_still_saved_and_reported(doomed, tmp_path):
    result = cli("sharing", "-o", tmp_path / "run.hwc", "--", doomed)
    assert result.returncode == 128 + signal.SIGSEGV
    assert result.stderr.startswith("False sharing")
    assert "SIGSEGV" in result.stderr
    assert hwcount.load(tmp_path / "run.hwc").findings[0].object.name == "slots"


@pytest.mark.sampling
@pytest.mark.parametrize(
    ("whom", "number"),
    [
        ("group", signal.SIGINT),
        slow_unless(False, "program", signal.SIGKILL),
        slow_unless(False, "hwcount", signal.SIGTERM),
    ],
)
def test_signal_is_still_saved(doomed, tmp_path, whom, number):
    command = [*HWCOUNT, "sharing", "-o", tmp_path / "run.hwc", "--", doomed, "on"]
    with started(*command) as (process, pid):
        os.kill({"group": -process.pid, "program": pid, "hwcount": process.pid}[whom], number)
        assert process.wait(30) == 128 + number
    assert hwcount.load(tmp_path / "run.hwc").verdict == "false_sharing"


@pytest.mark.sampling
@pytest.mark.perf_events
def test_attaching_leaves_the_process_running(doomed):
    with started(doomed, "on") as (process, pid):
        result = cli("sharing", "-p", pid, "--duration", "0.4", "--json", "-")
        assert process.poll() is None
    document = json.loads(result.stdout)
    assert (result.returncode, document["status"]) == (0, None)
    assert {a["field"] for a in document["findings"][0]["accesses"]} == {"slots[0]", "slots[1]"}


@pytest.mark.sampling
@pytest.mark.perf_events
def test_attached_heap_has_no_allocation_site(compiled, monkeypatch):
    monkeypatch.setenv("CORPUS_SECONDS", "1")
    with subprocess.Popen(compiled("false_heap_blocks.c", "-O2")) as process:
        top = hwcount.sharing(pid=process.pid).findings[0]
    assert (top.kind, top.object.storage, top.object.allocated_at) == ("false", "heap", None)


def test_one_cpu_is_inconclusive(compiled):
    cpu = min(os.sched_getaffinity(0))
    program = compiled("false_struct_fields.c", "-O2")
    profile = hwcount.sharing([need("taskset"), "-c", str(cpu), program])
    assert (profile.verdict, profile.findings) == ("inconclusive", [])
    # The signal source only estimates when each thread ran.
    words = "ran at the same time" if profile.source == "signal" else "never ran at the same time"
    assert words in profile.notes[0]


@pytest.mark.sampling
@pytest.mark.slow
def test_without_privilege(compiled):
    wrapper = without_privilege()
    result = cli("sharing", "--json", "-", compiled("false_heap_blocks.c", "-O2"), wrapper=wrapper)
    finding = json.loads(result.stdout)["findings"][0]
    assert "false_heap_blocks.c:" in finding["object"]["allocated_at"]


@pytest.mark.sampling
def test_unreadable_memory_costs_only_heap_names(compiled):
    deny = [compiled(PROGRAMS / "deny.c"), "read"]
    result = cli("sharing", "--json", "-", compiled("false_heap_blocks.c", "-O2"), wrapper=deny)
    document = json.loads(result.stdout)
    assert document["verdict"] == "false_sharing"
    assert any("not permitted" in note for note in document["notes"])


@pytest.mark.sampling
def test_long_run_is_read_in_pieces(compiled, monkeypatch):
    monkeypatch.setattr(spool, "CHUNK_BYTES", 100_000)
    profile = hwcount.sharing(compiled("false_heap_blocks.c", "-O0"))
    assert profile.findings[0].object.allocated_at
    assert profile.coverage > 0.8


def test_repeated_runs_leak_no_descriptor(request):
    gc.disable()  # it would close them sooner or later
    request.addfinalizer(gc.enable)
    hwcount.sharing(["true"])
    before = len(os.listdir("/proc/self/fd"))  # noqa: PTH208
    for _ in range(5):
        hwcount.sharing(["sh", "-c", "i=0; while [ $i -lt 9000 ]; do i=$((i+1)); done"])
    assert len(os.listdir("/proc/self/fd")) <= before  # noqa: PTH208
