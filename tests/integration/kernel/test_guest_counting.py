"""Hardware counters, through Linux's own driver for an emulated Arm PMU.

Each loop is two instructions, and each instruction two cycles. All these tests share one boot.
"""

import json

import pytest
from guest.image import COMPILER
from guest.machine import COUNTING
from support import PROGRAMS, TESTS, build

INSTRUCTIONS = 10_000_000
# These are functions in guest/counting.py. Each slow one takes as long as the boot, or longer.
MEASUREMENTS = [
    "regions",
    "new_thread",
    "command",
    "group_sizes",
    "multiplexed",
    "system_reads",
    "absent",
]
SLOW_MEASUREMENTS = ["too_brief", "overflows", "doctor", "known_counts"]


@pytest.fixture(scope="module")
def results(request, guest, tmp_path_factory):
    """Boots the guest, and makes the slow measurements too if a slow test here is to run."""
    folder, source = tmp_path_factory.mktemp("counting"), PROGRAMS / "toucher.c"
    files = [
        build(source, folder / "toucher", "-O2", compiler=COMPILER),
        build(source, folder / "toucher.so", "-O2", "-shared", "-fPIC", compiler=COMPILER),
        TESTS / "guest/counting.py",
    ]
    chosen_tests = [item for item in request.session.items if item.path == request.path]
    names = MEASUREMENTS
    if any(test.get_closest_marker("slow") for test in chosen_tests):
        names = MEASUREMENTS + SLOW_MEASUREMENTS
    written = guest.run(f"python3 /in/counting.py {' '.join(names)}", files, COUNTING)
    assert not written["log"], written["log"].decode()
    return json.loads(written["counts.json"])


def by_name(document, key="value"):
    return {event["name"]: event[key] for event in document["events"]}


def test_a_region_is_exact_but_for_the_interpreter(results):
    short, long = results["regions"]
    difference = long["TOT_INS"] - short["TOT_INS"]
    assert difference == pytest.approx(INSTRUCTIONS, abs=50)
    assert long["TOT_CYC"] - short["TOT_CYC"] == 2 * difference


def test_a_command_is_exact(results):
    short, long = results["command"]
    assert by_name(long)["TOT_INS"] - by_name(short)["TOT_INS"] == INSTRUCTIONS
    assert long["threads"][0]["values"] == short["threads"][0]["values"]


def test_a_new_thread_is_counted(results):
    short, long = results["new_thread"]
    difference = by_name(long)["TOT_INS"] - by_name(short)["TOT_INS"]
    assert difference == pytest.approx(INSTRUCTIONS, rel=0.002)  # the interpreter's part varies
    assert long["metrics"]["IPC"] == pytest.approx(0.5, rel=0.01)


def test_groups_are_as_large_as_can_run(results):
    """Seven would open, and never run: the seventh counter takes only cycles."""
    assert results["group_sizes"] == [7, 6]


def test_multiplexing(results):
    for document in results["multiplexed"]:
        for event in document["events"]:
            assert event["coverage"] == pytest.approx(0.5, abs=0.05)
            assert event["value"] == pytest.approx(25 * INSTRUCTIONS, rel=0.01)
            assert event["raw"] == pytest.approx(event["value"] * event["coverage"], rel=0.001)


@pytest.mark.slow
def test_an_event_that_never_ran_is_missing(results):
    never = [event for event in results["too_brief"]["events"] if event["coverage"] == 0]
    assert len(never) > 12
    assert all(event["value"] is None and "turn" in event["missing"] for event in never)


def test_reads_need_no_system_call(results):
    system_reads, instructions = results["system_reads"]
    assert system_reads == 0
    assert instructions == sorted(set(instructions))


def test_what_the_pmu_lacks_is_not_zero(results):
    assert set(by_name(results["absent"]).values()) == {None}
    reasons = by_name(results["absent"], "missing")
    assert "does not implement L1D_CACHE_REFILL" in reasons["L1_DCM"]
    assert "perf_event_paranoid=1" in reasons["TOT_INS:k"]


@pytest.mark.slow
def test_cycle_overflows(results):
    calls, samples, in_the_loop = results["overflows"]
    assert calls == samples
    assert in_the_loop == pytest.approx(100, abs=1)


@pytest.mark.slow
def test_doctor_finds_that_reads_need_no_system_call(results):
    assert results["doctor"]["user-space reads"]


@pytest.mark.slow
def test_the_known_counts_of_doctor_check(results):
    checks = results["known_counts"]["counts"]
    print(*(check for check in checks if check["measured"] is not None), sep="\n")
    outcomes = {(check["event"], check["through"]): check["outcome"] for check in checks}
    for through in ("count", "count of the process", "EventSet", "Regions", "stat"):
        assert outcomes["TOT_INS", through] == "agrees"
        assert outcomes["PAGE_FAULTS", through] == "agrees"
    assert outcomes["L1_DCM", "count"] == "not_tried"
    # The emulator takes two cycles for every instruction, as no real core does.
    assert outcomes["TOT_CYC", "count"] == "disagrees"
