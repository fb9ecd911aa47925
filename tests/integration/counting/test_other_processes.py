"""Counting across forks, in another process, and in a process with less than it needs."""

import json
import subprocess

import pytest
from page_faults import about
from support import PROGRAMS, cli, cli_in_process, python, run, without_privilege

import hwcount

pytestmark = pytest.mark.perf_events


def test_threads_born_while_counting_begins(compiled):
    """A thread that counted twice, or not at all, would change the total by 500."""
    program = compiled(PROGRAMS / "thread_churn.c", "-O2")
    with subprocess.Popen(program, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as churn:
        for _ in range(10):
            with hwcount.count("PAGE_FAULTS", pid=churn.pid) as counts:
                churn.stdin.write(b"x")
                churn.stdin.flush()
                churn.stdout.read(1)
            assert counts["PAGE_FAULTS"] == pytest.approx(20 * 500, abs=250), counts


def test_a_forked_child_disturbs_nothing():
    parent, child = python("""
        import mmap, os
        def touch(pages):
            memory = mmap.mmap(-1, pages * mmap.PAGESIZE)
            for offset in range(0, len(memory), mmap.PAGESIZE): memory[offset] = 1
        regions, events = hwcount.Regions("PAGE_FAULTS"), hwcount.EventSet("PAGE_FAULTS")
        events.start()
        read, write = os.pipe()
        with hwcount.count("PAGE_FAULTS") as counts, regions("all"):
            if pid := os.fork():
                os.waitpid(pid, 0)
                touch(5000)
        if not pid:
            events.close()
            with regions("own"):
                touch(9000)
            own = {r["region"]: r["values"]["PAGE_FAULTS"] for r in regions.to_dict()["regions"]}
            os.write(write, json.dumps([counts["PAGE_FAULTS"], own]).encode())
            os._exit(0)
        parent = [c["PAGE_FAULTS"] for c in (counts, regions["all"], events.read())]
        print(json.dumps([parent, json.loads(os.read(read, 999))]))
    """)
    # Its own pages are copied on write, and reading one result adds to those that still run.
    assert parent == [pytest.approx(5500, abs=500)] * 3
    assert child == [None, {"own": about(9000)}]


def test_counting_loads_no_large_library():
    loaded = python("""
        import sys
        with hwcount.count() as counts, hwcount.Regions()("x"): pass
        repr(counts), counts.metrics
        print(json.dumps(sorted({"numpy", "pandas", "rich"} & set(sys.modules))))
    """)
    assert loaded == []


def test_switches_are_never_a_false_zero():
    found = python(
        """
        import time
        with hwcount.count("CTX_SWITCHES", "CPU_MIGRATIONS", missing="skip") as counts:
            for _ in range(50): time.sleep(0.001)
        print(json.dumps([dict(counts), counts.missing]))
        """,
        wrapper=without_privilege(),
    )
    assert found[0]["CTX_SWITCHES"] >= 50
    if int(run("cat", "/proc/sys/kernel/perf_event_paranoid").stdout) > 1:
        assert found[0]["CPU_MIGRATIONS"] is None
        assert "perf_event_paranoid=1" in found[1]["CPU_MIGRATIONS"]


def test_descriptor_limit_is_named():
    message = python("""
        import resource, threading, time
        for _ in range(40): threading.Thread(target=time.sleep, args=(9,), daemon=True).start()
        resource.setrlimit(resource.RLIMIT_NOFILE, (32, 32))
        try:
            with hwcount.count("PAGE_FAULTS"): pass
        except hwcount.EventUnavailable as error:
            print(json.dumps(str(error)))
    """)
    assert "ulimit -n" in message


def test_doctor_names_a_seccomp_filter(compiled):
    allowed = cli_in_process("doctor", "--json=-")
    denied = cli("doctor", "--json=-", wrapper=[compiled(PROGRAMS / "deny.c"), "perf"])
    for result, ok in ((allowed, True), (denied, False)):
        check = json.loads(result.stdout)["checks"][0]
        assert (check["ok"], "seccomp" in check["detail"]) == (ok, not ok)


def test_every_way_of_counting_works_where_perf_events_are_denied(compiled):
    code = """
        import mmap
        def touch(pages):
            memory = mmap.mmap(-1, pages * mmap.PAGESIZE)
            for offset in range(0, len(memory), mmap.PAGESIZE): memory[offset] = 1
        regions, events = hwcount.Regions("PAGE_FAULTS"), hwcount.EventSet("PAGE_FAULTS")
        events.start()
        with hwcount.count("PAGE_FAULTS") as block, regions("all"):
            touch(2000)
        results = [block, regions["all"], events.stop()]
        import sys
        results.append(hwcount.stat(sys.argv[1:], events="PAGE_FAULTS", per_thread=True))
        print(json.dumps([[counts["PAGE_FAULTS"], counts.notes[0]] for counts in results]))
    """
    command = [compiled(PROGRAMS / "toucher.c", "-O2"), "2000", "1"]
    results = python(code, *command, wrapper=[compiled(PROGRAMS / "deny.c"), "perf"])
    assert [faults for faults, _ in results] == [pytest.approx(2200, abs=200)] * 4
    assert all("getrusage" in note for _, note in results)
