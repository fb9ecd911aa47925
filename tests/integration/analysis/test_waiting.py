"""Programs that are built to wait get the right kind and line. The benchmark checks the shares."""

import json
import platform
import sys

import pytest
from html_text import ParsedHtml
from source_support import without_system_debug_files  # noqa: F401
from support import cli_in_process, python, slow_unless
from waiting_programs import CASES, FOLDER, profile_of, profile_of_case

import hwcount

pytestmark = [pytest.mark.sampling, pytest.mark.perf_events]
QUICK = {
    "openmp.c-imbalance-gcc--O2-active",
    "openmp.c-barrier-clang--O2-active",
    "openmp.c-critical-gcc--O2-passive",
    "threads.c-spin-gcc--O0",
    "standard.cpp-mutex-g++--O0",
    "standard.rs-condition-rustc--O",
}


def waiting_of(profile):
    return profile.to_dict()["waiting"]


def own_waits(profile):
    """A busy machine adds small waits of its own."""
    return [wait["kind"] for wait in waiting_of(profile)["waits"] if wait["share"] > 0.2]


@pytest.mark.parametrize("case", [slow_unless(str(one) in QUICK, one) for one in CASES], ids=str)
def test_the_largest_wait(tmp_path_factory, case):
    profile = profile_of_case(tmp_path_factory, case)
    waiting = waiting_of(profile)
    wait = waiting["waits"][0]
    assert (wait["kind"], wait["file"]) == (case.kind, str(FOLDER / case.file))
    assert wait["line"] in case.lines
    assert wait["object"] == case.object or not case.object
    assert waiting["threads"] == 2  # a main thread that only joins is not among them
    assert not profile.findings
    if case.mode == "imbalance":
        assert "finish early" in wait["advice"] and wait["spinning"] == (case.policy == "active")


@pytest.mark.parametrize(("mode", "kind"), [("mutex", "lock"), slow_unless(False, "spin", "spin")])
def test_the_signal_source_says_what_it_cannot_know(tmp_path_factory, mode, kind):
    waiting = waiting_of(profile_of(tmp_path_factory, "threads.c", mode, source="signal"))
    assert waiting["waits"][0]["kind"] == kind
    assert waiting["shares"]["ready"] is None and "does not see" in waiting["caveats"][0]


@pytest.mark.parametrize("policy", ["active", slow_unless(False, "passive")])
def test_a_serial_phase_is_no_wait_of_the_idle_pool(tmp_path_factory, policy):
    profile = profile_of(tmp_path_factory, "openmp.c", "serial", policy=policy)
    waiting = waiting_of(profile)
    assert not own_waits(profile)
    assert waiting["serial_functions"][0]["function"].startswith("set_up")
    assert "Run it in parallel" in waiting["serial_advice"]
    assert "Serial: one thread works alone" in profile.to_text()


def test_a_thread_that_ends_early_leaves_a_straggler(tmp_path_factory):
    waiting = waiting_of(profile_of(tmp_path_factory, "threads.c", "straggler"))
    assert "after the others have ended" in waiting["serial_advice"]


def test_a_thread_that_only_awaits_work_is_idle(tmp_path_factory):
    profile = profile_of(tmp_path_factory, "threads.c", "pool")
    waiting = waiting_of(profile)
    assert (waiting["threads"], len(waiting["by_thread"]), own_waits(profile)) == (2, 4, [])


@pytest.mark.slow
@pytest.mark.parametrize("source", ["timer", "signal"])
def test_a_hand_over_through_spins_is_sharing(tmp_path_factory, source):
    profile = profile_of(tmp_path_factory, "threads.c", "ping_pong", source=source)
    assert (profile.verdict, profile.findings[0].object.name) == ("true_sharing", "sides")


@pytest.mark.parametrize("mode", ["take_turns", "pass_baton"])
def test_a_hand_over_through_words_that_the_spinner_writes(tmp_path_factory, mode):
    profile = profile_of(tmp_path_factory, "threads.c", mode)
    assert (profile.verdict, profile.findings[0].object.name) == ("true_sharing", "sides")


def test_brief_spins_for_each_other_s_work_are_a_wait_and_no_finding(tmp_path_factory):
    profile = profile_of(tmp_path_factory, "threads.c", "meet_often")
    wait = waiting_of(profile)["waits"][0]
    assert wait["kind"] == "spin" and not profile.findings
    assert wait["function"] in ("meet_often", "relax")


@pytest.mark.skipif(platform.machine() != "x86_64", reason="other CPUs stop before a stall")
@pytest.mark.parametrize("how", ["gcc -O2", slow_unless(False, "clang -O2")])
def test_misses_on_gates_that_are_always_open_are_no_wait(tmp_path_factory, how):
    profile = profile_of(tmp_path_factory, "open_gates.c", "", how)
    assert not profile.findings and not own_waits(profile)


def test_a_main_thread_that_awaits_futures_is_idle(tmp_path_factory):
    waiting = waiting_of(profile_of(tmp_path_factory, "futures.cpp", "", "g++ -O2"))
    assert "condition" not in [wait["kind"] for wait in waiting["waits"]]


@pytest.mark.slow
def test_a_single_thread_beside_the_idle_pool_of_openblas_is_not_serial():
    script = "import numpy\nfor _ in range(300): sum(range(100_000))"
    assert "Serial" not in hwcount.sharing([sys.executable, "-c", script]).to_text()


def test_a_wait_that_is_always_over_at_once_is_no_sharing(tmp_path_factory):
    profile = profile_of(tmp_path_factory, "threads.c", "solitaire")
    assert not profile.findings and not own_waits(profile)


def test_every_report_of_a_saved_run_has_the_waits(tmp_path_factory, folder):
    live = profile_of(tmp_path_factory, "threads.c", "mutex")
    live.save("run.hwc")
    text = cli_in_process("report", "run.hwc", "--json=run.json", "--html=run.html").stdout
    assert "Waiting for a lock: " in text and "Make the critical section shorter" in text
    waiting = json.loads((folder / "run.json").read_text())["waiting"]
    assert waiting == waiting_of(live)
    assert sum(waiting["shares"].values()) == pytest.approx(1, abs=1e-4)
    assert (live.waiting.object[0], live.waiting.attrs["useful"]) == (
        "table_lock",
        waiting["useful"],
    )
    page = (folder / "run.html").read_text()
    assert page.count("The states of thread") == 3 and "table_lock" in "".join(
        ParsedHtml(page).texts
    )

    tid = waiting["waits"][0]["tids"][0]
    assert waiting_of(live.filter(thread=tid))["waits"][0]["tids"] == [tid]
    assert waiting_of(live.filter(time=(0.1, 0.3)))["seconds"] == pytest.approx(0.2, abs=0.01)
    assert "not by function" in live.filter(function="busy").waiting.attrs["not_measured"]


def test_the_exact_source_has_no_waits():
    report = hwcount.load(FOLDER.parents[1] / "recordings/1/compiled.hwc").to_dict()
    assert report["waiting"] is None and "--source timer" in report["waiting_not_measured"]


def test_python_s_threads_wait_for_the_gil():
    waits = python("""
        import sys, threading, time
        def spin():
            while time.thread_time() < 0.3: sum(range(10_000))
        with hwcount.sharing() as profile:
            threads = [threading.Thread(target=spin) for _ in range(2)]
            [thread.start() for thread in threads]
            [thread.join() for thread in threads]
        has_gil = getattr(sys, "_is_gil_enabled", lambda: True)()
        print(json.dumps([has_gil, list(profile.waiting.object.dropna())]))
    """)
    has_gil, objects = waits
    assert ("the GIL" in objects) == has_gil
