"""Hybrid CPUs, on made-up machines whose CPUs 0 and 1 are P-cores and 2 and 3 are E-cores."""

import os
import threading

import pytest

import hwcount
from hwcount.counting import plan as planning
from hwcount.counting import probe, tally
from hwcount.counting.api import commands
from hwcount.counting.backends import meters
from hwcount.counting.region_rows import Visits, region_rows, thread_rows
from hwcount.events.names import resolve
from hwcount.kernel.host import core_types
from hwcount.kernel.perf.counters import Reading

P_CORES, E_CORES, BOTH = {0, 1}, {2, 3}, {0, 1, 2, 3}


@pytest.fixture
def machine(fake_machine, monkeypatch):
    def pretend(name, allowed, types="PPEE"):
        fake_machine(name)
        monkeypatch.setattr(os, "sched_getaffinity", lambda pid: allowed)
        monkeypatch.setattr(core_types, "core_type", lambda cpu: types[cpu])
        monkeypatch.setattr(planning, "open_error", lambda group: None)
        monkeypatch.setattr(planning, "try_group", one_counter)

    return pretend


def one_counter(group):
    return probe.ProbeResult("too many" if len(group) > 1 else None, counted=True)


def configs(name, **options):
    return [native.attr.config for part in resolve(name, **options).parts for _, native in part]


@pytest.mark.parametrize("name", ["alder-lake-one-pmu", "alder-lake-vm", "alder-lake-vm-cpu-core"])
def test_one_pmu_counts_only_what_both_kinds_mean(machine, name):
    machine(name, BOTH)
    assert (configs("TOT_INS"), configs("BR_INS"), configs("cycles")) == ([0xC0], [0xC4], [0])
    assert configs("PAGE_FAULTS") == [2]
    assert "micro-ops" in resolve("LD_INS").caveats[0]
    for event in ("L1_DCM", "HITM", "BR_MSP", "DP_OPS", "L1D.REPLACEMENT", "LLC-load-misses"):
        assert ("count on the host" if "vm" in name else "taskset -c 0-1") in resolve(event).absent
    assert resolve("mem-loads").absent
    assert (configs("r151"), resolve("r151").quality) == ([0x151], "approximate")


@pytest.mark.parametrize(("allowed", "hitm"), [(P_CORES, 0x4D2), (E_CORES, 0x20D1)])
def test_one_pmu_takes_the_table_of_the_kind_that_is_bound(machine, allowed, hitm):
    machine("alder-lake-one-pmu", allowed)
    assert configs("HITM") == [hitm]
    assert resolve("LLC-load-misses").absent
    assert "was bound" in planning.make_plan(["HITM"], "raise", False).notes[0]


def test_binding_proves_nothing_in_a_vm_or_on_a_cpu_of_unknown_kind(machine):
    machine("alder-lake-vm", P_CORES)
    assert resolve("HITM").absent
    machine("alder-lake-one-pmu", P_CORES, ["P", None, "E", "E"])
    assert "taskset -c 0," in resolve("HITM").absent


def test_every_thread_must_be_bound(machine, monkeypatch):
    machine("alder-lake-one-pmu", P_CORES)
    done = threading.Event()
    free = threading.Thread(target=done.wait)
    free.start()
    monkeypatch.setattr(os, "sched_getaffinity", lambda t: BOTH if t == free.native_id else P_CORES)
    try:
        assert resolve("HITM").absent
    finally:
        done.set()
        free.join()


def test_a_part_with_one_kind_keeps_its_whole_table(machine):
    machine("alder-lake-one-pmu", BOTH, "PPPP")
    assert (configs("L1_DCM"), resolve("L1_DCM").quality) == ([0x151], "exact")
    assert not planning.make_plan(["L1_DCM"], "raise", False).notes
    machine("alder-lake-n", BOTH)
    assert configs("HITM") == [0x20D1]


def test_asking_cpuid_leaves_the_affinity_alone():
    allowed = os.sched_getaffinity(0)
    assert core_types.core_type(min(allowed)) in ("P", "E")
    assert os.sched_getaffinity(0) == allowed


QUARTER, IDLE, ELSEWHERE = Reading(50, 100, 25), Reading(0, 100, 0), Reading(9, 100, 10)


@pytest.mark.parametrize(
    ("event", "allowed", "readings", "value"),
    [
        ("TOT_INS", P_CORES, [QUARTER, IDLE], 200),
        ("TOT_INS", E_CORES, [QUARTER, IDLE], 200),
        ("TOT_INS", BOTH, [IDLE, QUARTER], 200),
        ("TOT_INS", P_CORES, [QUARTER, ELSEWHERE], 50),
        ("TOT_INS", P_CORES, [QUARTER, None], 50),
        ("TOT_INS", BOTH, [QUARTER, ELSEWHERE], 59),
        ("cpu_core/event=0xc0/", BOTH, [QUARTER, ELSEWHERE], 50),
        ("cpu_core/event=0xc0/", BOTH, [IDLE, ELSEWHERE], None),
    ],
)
def test_scaling_needs_all_the_time_on_one_kind(machine, event, allowed, readings, value):
    machine("alder-lake", allowed)
    plan = planning.make_plan([event], "raise", False)
    assert tally.event_counts(plan, readings)[0].value == value


def test_another_event_can_show_a_visit_to_the_other_kind(machine):
    machine("alder-lake", BOTH)
    plan = planning.make_plan(["TOT_INS", "TOT_CYC"], "raise", False)
    assert tally.event_counts(plan, [QUARTER, IDLE, QUARTER, ELSEWHERE])[0].value == 50


def test_nothing_is_scaled_without_a_witness(machine, monkeypatch):
    machine("alder-lake", P_CORES)
    monkeypatch.setattr(planning, "open_error", lambda group: OSError())
    plan = planning.make_plan(["TOT_INS"], "raise", False)
    assert tally.event_counts(plan, [QUARTER])[0].value == 50


def test_regions_are_scaled_thread_by_thread(machine):
    """The rows of `Regions` and of C regions are both made this way."""
    machine("alder-lake", P_CORES)
    plan = planning.make_plan(["TOT_INS"], "raise", False)
    stayed = Visits("a", 1, 1, None, 1, [100, *QUARTER, *IDLE])
    left = Visits("b", 1, 2, None, 1, [100, *QUARTER, *ELSEWHERE])
    assert len(plan.thread_groups()) == 2
    for rows in (thread_rows, region_rows):
        assert [row.values["TOT_INS"] for row in rows(plan, [stayed, left])] == [200, 50]


class FakeCounters:
    """Each read finds that another quarter of a turn has passed on the first kind of core."""

    def __init__(self, plan, tids=(), flags=0):
        self.events, self._reads = dict.fromkeys(tids), {}

    def read(self, tid=None):
        turns = self._reads[tid] = self._reads.get(tid, 0) + 1
        readings = [Reading(*(turns * word for word in one)) for one in (QUARTER, IDLE)]
        return readings if tid else [turns, *readings[0], *readings[1]]

    def close(self):
        pass


def test_every_way_of_counting_scales(machine, monkeypatch):
    machine("alder-lake", P_CORES)
    monkeypatch.setattr(meters, "ThreadCounters", FakeCounters)
    monkeypatch.setattr(meters, "TaskCounters", FakeCounters)
    monkeypatch.setattr(commands, "TaskCounters", FakeCounters)
    results = [hwcount.stat(["true"], events="TOT_INS")]
    for options in ({}, {"scope": "thread"}, {"pid": os.getpid()}):
        with hwcount.count("TOT_INS", **options) as counts:
            results.append(counts)
    with hwcount.EventSet("TOT_INS") as events:
        events.start()
        results.append(events.stop())
    results.append(hwcount.stat(pid=os.getpid(), duration=0.01, events="TOT_INS"))
    for counts in results:
        assert counts["TOT_INS"] == 4 * counts.raw["TOT_INS"] > 0
