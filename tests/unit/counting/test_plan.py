"""Grouping counters and scaling their counts, on made-up machines.

On a hybrid, CPUs 0 and 1 are P-cores and 2 and 3 are E-cores.
"""

import os

import pytest

import hwcount
from hwcount.counting import meters, probe, tally
from hwcount.counting.backends import perf
from hwcount.counting.plan import make_plan
from hwcount.counting.region_rows import RegionTotals, region_rows, thread_rows
from hwcount.kernel.perf.counters import CounterReading

P_CORES, E_CORES, BOTH = {0, 1}, {2, 3}, {0, 1, 2, 3}
QUARTER = CounterReading(value=50, enabled=100, running=25)
IDLE = CounterReading(value=0, enabled=100, running=0)
ELSEWHERE = CounterReading(value=9, enabled=100, running=10)


@pytest.fixture
def machine(fake_machine, monkeypatch):
    """Makes a machine on which every event opens, and each PMU has that many counters."""

    def pretend(name, allowed=BOTH, counters=1):
        def try_group(group):
            return probe.ProbeResult("too many" if len(group) > counters else None, counted=True)

        fake_machine(name)
        monkeypatch.setattr(os, "sched_getaffinity", lambda pid: allowed)
        monkeypatch.setattr(perf, "open_error", lambda group: None)
        monkeypatch.setattr(perf, "try_group", try_group)

    return pretend


def plan_for(*names):
    return make_plan(names, "raise", kernel=False)


def test_a_formula_stays_in_one_group(machine):
    machine("coffee-lake", counters=4)
    plan = plan_for("TOT_CYC", "TOT_INS", "DP_OPS", "PAGE_FAULTS", "VEC_DP")
    assert [len(group) for group in plan.groups] == [2, 3, 1]
    assert {term.index_in_plan for term in plan.formulas["DP_OPS"][0]} == {2, 3, 4}
    assert plan.is_multiplexed
    assert not plan_for("TOT_CYC", "TOT_INS", "PAGE_FAULTS").is_multiplexed
    machine("coffee-lake", counters=2)
    assert "do not fit" in plan_for("DP_OPS").notes[0]


def test_multiplexed_and_never_run(machine):
    machine("coffee-lake")
    plan = plan_for("TOT_CYC", "TOT_INS")
    half, never = tally.event_counts(plan, [CounterReading(50, 100, 25), CounterReading(0, 100, 0)])
    assert (half.value, half.raw, half.coverage, half.missing) == (200, 50, 0.25, None)
    assert (never.value, never.raw) == (None, None)
    assert "never got a turn" in never.missing


def test_hybrid_counts_are_added_or_else_scaled(machine):
    machine("alder-lake", counters=4)
    plan = plan_for("TOT_INS")
    for atom, expected in [((30, 100, 25), (130, 1)), ((0, 100, 0), (133, 0.75))]:
        (count,) = tally.event_counts(plan, [CounterReading(100, 100, 75), CounterReading(*atom)])
        assert (count.value, count.coverage) == expected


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
    plan = plan_for(event)
    assert tally.event_counts(plan, readings)[0].value == value


def test_another_event_can_show_a_visit_to_the_other_kind(machine):
    machine("alder-lake", BOTH)
    plan = plan_for("TOT_INS", "TOT_CYC")
    assert tally.event_counts(plan, [QUARTER, IDLE, QUARTER, ELSEWHERE])[0].value == 50


def test_nothing_is_scaled_without_a_sentinel(machine, monkeypatch):
    machine("alder-lake", P_CORES)
    monkeypatch.setattr(perf, "open_error", lambda group: OSError())
    plan = plan_for("TOT_INS")
    assert tally.event_counts(plan, [QUARTER])[0].value == 50


def test_regions_are_scaled_thread_by_thread(machine):
    """The rows of `Regions` and of C regions are both made this way."""
    machine("alder-lake", P_CORES)
    plan = plan_for("TOT_INS")
    stayed = RegionTotals("a", 1, 1, None, 1, [100, *QUARTER, *IDLE])
    left = RegionTotals("b", 1, 2, None, 1, [100, *QUARTER, *ELSEWHERE])
    assert len(plan.thread_specs()) == 2
    for rows in (thread_rows, region_rows):
        assert [row.values["TOT_INS"] for row in rows(plan, [stayed, left])] == [200, 50]


def readings_after(turns):
    """Returns the readings after some turns, each a quarter spent on the first kind of core."""
    return [CounterReading(*(turns * word for word in reading)) for reading in (QUARTER, IDLE)]


class FakeTaskEvents:
    def __init__(self, *arguments):
        self._reads = 0

    def read(self):
        self._reads += 1
        return readings_after(self._reads)

    def close(self):
        pass


class FakeThreadCounters(FakeTaskEvents):
    def read(self):
        first, second = super().read()
        return [self._reads, *first, *second]


def test_every_way_of_counting_scales(machine, monkeypatch):
    machine("alder-lake", P_CORES)
    monkeypatch.setattr(meters, "ThreadCounters", FakeThreadCounters)
    monkeypatch.setattr(perf, "_TaskEvents", FakeTaskEvents)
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
