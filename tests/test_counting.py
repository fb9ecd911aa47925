"""Known answers from software events. Touching a fresh page is one fault."""

import gc
import json
import mmap
import os
import re
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import pytest
from support import PROGRAMS, cli, need, python, run, without_privilege

import hwcount
from hwcount._util.interpreter import FREE_THREADED
from hwcount.kernel.perf.pmus import core_pmus

PAGES = 2000
pytestmark = pytest.mark.perf_events


def about(pages):
    """The interpreter has a few faults of its own. Without the GIL, each thread also has a heap."""
    spread = 200 if FREE_THREADED else 75
    return pytest.approx(pages + spread, abs=spread)


def touch(pages=PAGES):
    with mmap.mmap(-1, pages * mmap.PAGESIZE, mmap.MAP_PRIVATE) as memory:
        memory.madvise(mmap.MADV_NOHUGEPAGE)
        for offset in range(0, len(memory), mmap.PAGESIZE):
            memory[offset] = 1


def in_thread(work):
    thread = threading.Thread(target=work)
    thread.start()
    thread.join()


def descriptors():
    return len(os.listdir("/proc/self/fd"))  # noqa: PTH208


@pytest.mark.parametrize("scope", ["process", "thread"])
def test_fresh_pages(scope):
    with hwcount.count("PAGE_FAULTS", "TASK_CLOCK", scope=scope) as counts:
        touch()
        assert counts["PAGE_FAULTS"] == about(PAGES)
        touch()
    touch()
    assert counts["papi_page_faults"] == about(2 * PAGES)
    assert counts.coverage == {"PAGE_FAULTS": 1, "TASK_CLOCK": 1}
    assert counts.metrics["CPUS_USED"] == pytest.approx(counts["TASK_CLOCK"] / 1e9 / counts.seconds)
    assert list(counts.to_frame().value) == list(counts.values())
    assert f"{counts['PAGE_FAULTS']:,}" in repr(counts)


def test_old_new_and_ending_threads_count_once():
    with ThreadPoolExecutor(1) as old, ThreadPoolExecutor(1) as ending:
        tids = [pool.submit(threading.get_native_id).result() for pool in (old, ending)]
        old.submit(touch).result()
        with hwcount.count("PAGE_FAULTS") as counts:
            old.submit(touch, 1000).result()
            ending.submit(touch, 2000).result()
            ending.shutdown()
            in_thread(lambda: in_thread(lambda: touch(4000)))
    rows = counts.per_thread.set_index("tid").PAGE_FAULTS
    assert counts["PAGE_FAULTS"] == rows.sum() == about(7000)
    assert list(rows[[*tids, threading.get_native_id()]]) == list(map(about, (1000, 2000, 4000)))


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


def test_thread_scope_leaves_other_threads_out():
    with hwcount.count("PAGE_FAULTS", scope="thread") as counts:
        in_thread(touch)
    assert counts["PAGE_FAULTS"] == about(0)


def test_children_are_left_out_and_equal_blocks_are_equal():
    found = []
    for _ in range(11):
        with hwcount.count("PAGE_FAULTS") as counts:
            os.waitpid(os.posix_spawn(sys.executable, [sys.executable, "-Sc", "0"], {}), 0)
            touch()
        found.append(counts["PAGE_FAULTS"])
    assert found[1:] == [pytest.approx(PAGES, abs=5)] * 10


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
    assert parent == [pytest.approx(5200, abs=200)] * 3  # its own pages are copied on write
    assert child == [None, {"own": about(9000)}]


def test_event_set():
    with hwcount.EventSet("PAGE_FAULTS") as events:
        with pytest.raises(hwcount.UsageError, match="not started"):
            events.read()
        events.start()
        touch()
        assert events.read()["PAGE_FAULTS"] == about(PAGES)
        events.reset()
        touch(500)
        with ThreadPoolExecutor(1) as pool, pytest.raises(hwcount.UsageError, match="only it"):
            pool.submit(events.read).result()
        stopped = events.stop()
        touch()
        assert events.read()["PAGE_FAULTS"] == stopped["PAGE_FAULTS"] == about(500)
        events.start()
        assert events.read()["PAGE_FAULTS"] == about(0)
    with pytest.raises(hwcount.UsageError, match="closed"):
        events.start()


def test_regions_nest_recurse_decorate_and_survive_errors():
    regions = hwcount.Regions("PAGE_FAULTS")

    @regions("deep")
    def descend(depth):
        touch(500)
        return descend(depth - 1) if depth else 1 / 0

    with regions("outer"):
        touch(1000)
        with pytest.raises(ZeroDivisionError):
            descend(2)
    in_thread(regions("deep")(touch))
    frame = regions.to_frame().set_index("region")
    assert frame.calls.to_dict() == {"outer": 1, "deep": 4}
    assert frame.PAGE_FAULTS.to_dict() == {"outer": about(2500), "deep": about(3500)}
    assert list(regions["deep"].per_thread.PAGE_FAULTS) == [about(1500), about(PAGES)]
    assert len(regions.per_thread) == 3


def test_a_visit_that_is_never_left_costs_only_itself():
    regions = hwcount.Regions("PAGE_FAULTS")
    regions("torn").__enter__()
    touch()
    regions("torn")(touch)(500)
    assert regions["torn"]["PAGE_FAULTS"] == about(500)


def test_ignored_sigchld_costs_only_the_status():
    found = python("""
        import signal
        signal.signal(signal.SIGCHLD, signal.SIG_IGN)
        counts = hwcount.stat(["true"], events="PAGE_FAULTS")
        print(json.dumps([counts.status, counts["PAGE_FAULTS"] > 0]))
    """)
    assert found == [None, True]


def test_nothing_leaks():
    gc.collect()
    before = descriptors()
    regions = hwcount.Regions("PAGE_FAULTS", "TASK_CLOCK")
    for _ in range(200):
        in_thread(regions("in a thread")(lambda: None))
        with hwcount.count("PAGE_FAULTS"):
            pass
    resident = hwcount.memory().resident
    for _ in range(100_000):
        with regions("often"):
            pass
    assert hwcount.memory().resident - resident < 100_000  # less than a byte for each
    assert descriptors() == before + 2
    del regions
    assert descriptors() == before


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


def test_without_a_pmu():
    if core_pmus():
        pytest.skip("this machine has a PMU")
    with pytest.raises(hwcount.EventUnavailable, match="no hardware PMU"):
        hwcount.count("TOT_INS")
    with hwcount.count("HITM", "PAGE_FAULTS", missing="skip") as counts:
        pass
    assert (counts["HITM"], list(counts.missing)) == (None, ["HITM"])
    listed = hwcount.list_events().set_index("name").available
    assert (listed["PAGE_FAULTS"], listed["TOT_CYC"]) == (True, False)


def test_on_a_pmu(compiled):
    if not core_pmus():
        pytest.skip("this machine has no PMU")
    program = compiled(PROGRAMS / "toucher.c", "-O2")
    short, long = (hwcount.stat([program, "0", n], events="TOT_INS") for n in ("1", "50000001"))
    assert long["TOT_INS"] - short["TOT_INS"] == pytest.approx(100_000_000, rel=0.001)


def test_stat_agrees_with_perf(compiled, tmp_path):
    command = ["sh", "-c", f"{compiled(PROGRAMS / 'toucher.c', '-O2')} 5000 1; exit 3"]
    theirs = run(need("perf"), "stat", "-x,", "-e", "page-faults:u", *command, check=False).stderr
    saved = tmp_path / "run.hwc"
    result = cli("stat", "-e", "PAGE_FAULTS", "--per-thread", "--json", "-", "-o", saved, *command)
    document = json.loads(result.stdout)
    total = document["events"][0]["value"]
    assert total == pytest.approx(int(re.search(r"^\d+", theirs, re.M)[0]), abs=25)
    assert result.returncode == document["status"] == 3
    rows = [row["values"]["PAGE_FAULTS"] for row in document["threads"]]
    assert (sum(rows), rows) == (total, [about(0), about(0), about(5000)])
    assert hwcount.load(saved).to_dict() == document
    assert f"{total:,}" in cli("report", saved).stdout


def test_stat_of_a_running_process():
    code = "import time\nwhile True: bytearray(1 << 26); time.sleep(0.01)"
    with subprocess.Popen([sys.executable, "-c", code]) as process:
        result = cli("stat", "-p", process.pid, "--duration", "0.3", "--json", "-")
        process.kill()
    values = {event["name"]: event["value"] for event in json.loads(result.stdout)["events"]}
    assert values["CTX_SWITCHES"] > 0


@pytest.mark.parametrize(
    ("arguments", "status", "words"),
    [
        (["-e", "PAGE_FALTS", "true"], 125, "did you mean PAGE_FAULTS"),
        (["no-such-command"], 127, "not found"),
        (["-p", "999999999"], 125, "no process"),
        (["--json", "/no/folder", "true"], 125, "no folder"),
    ],
)
def test_stat_refusals(arguments, status, words):
    result = cli("stat", *arguments)
    assert (result.returncode, words in result.stderr) == (status, True), result.stderr


def test_doctor_names_a_seccomp_filter(compiled):
    deny = [compiled(PROGRAMS / "deny.c"), "perf"]
    for wrapper, ok in (((), True), (deny, False)):
        checks = json.loads(cli("doctor", "--json", "-", wrapper=wrapper).stdout)["checks"]
        assert (checks[0]["ok"], "seccomp" in checks[0]["detail"]) == (ok, not ok)


def test_timers_and_memory():
    before, memory = hwcount.timers(), hwcount.memory()
    block = b"x" * (200 << 20)
    time.sleep(0.001)
    after = hwcount.timers()
    assert all(getattr(after, name) > value for name, value in vars(before).items())
    assert hwcount.memory().peak >= hwcount.memory().resident >= memory.resident + 0.9 * len(block)
