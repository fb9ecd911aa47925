"""One PMU for a hybrid CPU, whose CPUs 0 and 1 are P-cores and 2 and 3 are E-cores."""

import os
import threading

import pytest

from hwcount.counting import probe
from hwcount.counting.backends import perf
from hwcount.counting.plan import make_plan
from hwcount.events.names import resolve
from hwcount.kernel.host import core_types

P_CORES, E_CORES, BOTH = {0, 1}, {2, 3}, {0, 1, 2, 3}


@pytest.fixture
def machine(fake_machine, monkeypatch):
    def pretend(name, allowed, types="PPEE"):
        fake_machine(name)
        monkeypatch.setattr(os, "sched_getaffinity", lambda pid: allowed)
        monkeypatch.setattr(core_types, "core_type", lambda cpu: types[cpu])
        monkeypatch.setattr(perf, "try_group", lambda group: probe.ProbeResult(counted=True))

    return pretend


def configs(name):
    return [native.attr.config for native in resolve(name).natives()]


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
    assert "was bound" in make_plan(["HITM"], "raise", False).notes[0]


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
    assert not make_plan(["L1_DCM"], "raise", False).notes
    machine("alder-lake-n", BOTH)
    assert configs("HITM") == [0x20D1]


def test_asking_cpuid_leaves_the_affinity_alone():
    allowed = os.sched_getaffinity(0)
    assert core_types.core_type(min(allowed)) in ("P", "E")
    assert os.sched_getaffinity(0) == allowed
