"""What `diff` says of findings and waits, in runs whose costs are known."""

import itertools
from dataclasses import replace

import numpy as np
import pytest
from support import TESTS
from synthetic import MS, analysed, own_line, recording, with_catalogue
from synthetic_diffs import contended, record_run, run_with
from synthetic_jobs import job_of
from synthetic_waits import END, often, profile_of, with_pauses

import hwcount
from hwcount.data.doubts import Cause, Doubt
from hwcount.data.scheduling import PauseCause

OLD = TESTS / "recordings/1"
CRASHED = {"doubts": [Doubt(Cause.CUT_SHORT, "It crashed.")]}


def changes(before, after, **options):
    found = hwcount.diff(before, after, **options).findings
    return {one.id.partition(":")[2]: one.change for one in found}


def test_each_kind_of_change():
    before = run_with({"a": 1000, "b": 100, "c": 1500, "d": 500}, samples=4000)
    after = run_with({"b": 1500, "c": 100, "d": 550, "e": 1000}, samples=4000, seed=1)
    diff = hwcount.diff(before, after)
    assert [(one.id, one.change) for one in diff.findings] == [
        ("app:e", "new"),
        ("app:b", "worse"),
        ("app:a", "fixed"),
        ("app:c", "better"),
        ("app:d", "same"),
    ]
    new, _, fixed, *_ = diff.to_dict()["findings"]
    assert (new["before"], fixed["after"], fixed["advice"]) == (None, None, None)
    assert new["after"]["low"] < new["after"]["cost"] == pytest.approx(2, rel=0.1)
    assert "Findings: 1 new, 1 worse, 1 fixed, 1 better, 1 same." in diff.to_text()


def test_costs_are_absolute_and_not_shares():
    """The rest of the program became ten times quicker."""
    assert changes(run_with({"a": 400}, samples=5000), run_with({"a": 400}, samples=500)) == {
        "a": "same"
    }
    assert changes(run_with({"a": 400}, samples=500), run_with({"a": 4000}, samples=5000)) == {
        "a": "worse"
    }


def test_a_higher_frequency_is_no_higher_cost():
    quick = run_with({"a": 4000}, samples=5000, typical_gap_ns=100_000)
    assert changes(run_with({"a": 400}, samples=500), quick) == {"a": "same"}


@pytest.mark.parametrize("costs", [(30, 140), (12, 20, 30, 45), (300, 1400)], ids=str)
def test_what_one_binary_can_give_is_no_change(costs):
    samples = 10_000 if costs[0] > 100 else 1000
    runs = [run_with({"a": cost}, samples=samples, seed=cost) for cost in costs]
    found = {
        hwcount.diff(*pair).findings[0].change
        for pair in itertools.permutations(runs, 2)
        if pair[0].findings
    }
    assert found and found <= {"same", "unknown"}


def test_slipping_under_the_minimum_share_is_not_a_fix():
    before, after = (analysed(contended({"a": n}, 20_000), min_share=0.2) for n in (16_000, 2400))
    assert (changes(before, after), changes(after, before)) == ({"a": "better"}, {"a": "worse"})


@pytest.mark.parametrize(
    ("later", "why"),
    [
        ({"samples": 60}, "too short"),
        (CRASHED, "It crashed"),
        ({"status": 3}, "failed with status 3"),
        ({"function": "other"}, "not seen in work"),
        ({"threads": 1}, "Only one thread"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_fixed_needs_evidence(later, why):
    (finding,) = hwcount.diff(run_with({"a": 800}), run_with({}, **later)).findings
    assert finding.change == "unknown" and why in finding.why


@pytest.mark.parametrize(
    ("earlier", "change"),
    [
        ({"samples": 60}, "new"),
        ({"threads": 1}, "new"),
        (CRASHED, "unknown"),
        ({"samples": 2}, "unknown"),
    ],
)
def test_new_needs_only_a_bound_on_the_earlier_cost(earlier, change):
    assert changes(run_with({}, **earlier), run_with({"a": 800})) == {"a": change}


def test_a_run_that_saw_nothing_is_unknown_even_with_no_findings():
    diff = hwcount.diff(run_with({}), run_with({}, samples=20))
    assert diff.changes == {"unknown"} and "The later is inconclusive." in diff.to_text()
    assert hwcount.diff(run_with({}), run_with({})).changes == set()


def test_threads_that_lacked_a_cpu_are_not_better():
    def on_cpus(cost, pauses):
        scheduling = with_pauses("", pauses, PauseCause.PREEMPTED).scheduling
        return analysed(replace(contended({"a": cost}), scheduling=scheduling))

    assert changes(on_cpus(900, []), on_cpus(150, [])) == {"a": "better"}
    (finding,) = hwcount.diff(on_cpus(900, []), on_cpus(150, often(8))).findings
    assert finding.change == "unknown" and "side by side for 80%" in finding.why


def test_a_change_of_kind():
    false, true = run_with({"a": 800}), run_with({"a": 800}, truly={"a"})
    assert (changes(false, true), changes(true, false)) == ({"a": "better"}, {"a": "worse"})


def test_a_renamed_program_has_the_same_findings():
    after = run_with({"a": 400, "c": 400}, module="app-fixed")
    assert changes(run_with({"a": 400, "b": 400}), after) == {"a": "same", "b": "fixed", "c": "new"}


def test_sharing_that_spreads_to_another_field_is_worse():
    before = record_run({"known": 400, "added": 0})
    assert changes(before, record_run({"known": 450, "added": 0})) == {"app.known": "same"}
    (finding,) = hwcount.diff(before, record_run({"known": 300, "added": 200})).findings
    assert finding.change == "worse" and "app.added" in finding.why


def test_two_blocks_of_one_function_and_type_are_not_one():
    runs = (
        record_run({"n": 400}, variable, allocator="main") for variable in ("served", "retries")
    )
    assert changes(*runs) == {"main/served.n": "fixed", "main/retries.n": "new"}


def test_a_fix_may_leave_samples_only_in_the_caller():
    made = contended({"a": 800})
    (code,) = made.catalogue.code
    inlined = replace(code, frames=[code.frames[0]._replace(function="add"), *code.frames])
    before = analysed(with_catalogue(made, code=[inlined]))
    assert changes(before, run_with({})) == {"a": "fixed"}
    other_work = contended({})
    run = replace(other_work.catalogue.run, command=["./app", "--other"])
    assert changes(before, analysed(with_catalogue(other_work, run=run))) == {"a": "unknown"}


def test_much_sharing_in_small_objects_is_noted():
    after = analysed(contended({f"a{n}": 100 for n in range(8)}), min_share=0.2)
    assert "too small for findings has a share of" in hwcount.diff(run_with({}), after).notes[0]


def test_a_stripped_program_may_have_other_ids():
    made = contended({"app+0x40": 800}, function="app+0x10")
    (code,) = made.catalogue.code
    code = replace(code, frames=[code.frames[0]._replace(file=None, line=None)])
    found = changes(run_with({"a": 800}), analysed(with_catalogue(made, code=[code])))
    assert list(found.values()) == ["unknown", "unknown"]


def test_jobs(folder):
    (folder / "after").mkdir()
    before = job_of(folder, [contended({"a": 400, "b": 400}), contended({"b": 400})])
    after = job_of(folder / "after", [contended({"b": 400})] * 2)
    fixed, same = hwcount.diff(before, after).findings
    assert (fixed.id, fixed.change, same.id, same.change) == ("app:a", "fixed", "app:b", "same")
    assert same.before.cost == pytest.approx(1.6, rel=0.1)


@pytest.mark.parametrize(
    ("before", "after", "change"),
    [(9, 0, "fixed"), (0, 9, "new"), (9, 2, "better"), (2, 9, "worse"), (6, 4, "same")],
)
def test_waits(before, after, change):
    runs = (with_pauses("pthread_mutex_lock", often(ms) if ms else []) for ms in (before, after))
    diff = hwcount.diff(*map(profile_of, runs))
    (wait,) = diff.waits
    assert (wait.id, wait.change, wait.object, diff.changes) == (
        "lock@work",
        change,
        "guard",
        {change},
    )
    assert (wait.before or wait.after).seconds == pytest.approx((before or after) / 10)


def test_a_program_that_became_serial():
    before = with_pauses("pthread_cond_wait", [])
    after = with_pauses("pthread_cond_wait", [(0, 1000)])
    (wait,) = hwcount.diff(profile_of(before), profile_of(after)).waits
    assert (wait.id, wait.change) == ("serial", "new")


def with_straggler(milliseconds):
    """The second thread ends this long before the first."""
    made = with_pauses("", [])
    lives = replace(made.scheduling.lives, end=np.array([END, END - milliseconds * MS]))
    return replace(made, scheduling=made.scheduling._replace(lives=lives))


@pytest.mark.parametrize(
    ("uneven", "is_change"),
    [
        (with_straggler(430), False),
        (with_straggler(800), True),
        (with_pauses("pthread_barrier_wait", often(5)), False),
        (with_pauses("pthread_barrier_wait", often(8)), True),
    ],
)
def test_one_slow_cpu_is_no_change(uneven, is_change):
    runs = profile_of(with_pauses("", [])), profile_of(uneven)
    (onward,), (back,) = hwcount.diff(*runs).waits, hwcount.diff(*reversed(runs)).waits
    assert (onward.change, back.change) == (("new", "fixed") if is_change else ("unknown",) * 2)
    assert is_change or "one slow CPU" in onward.why


def test_waiting_that_only_moved_is_neither_fixed_nor_new():
    entries = ("pthread_mutex_lock", "pthread_barrier_wait")
    diff = hwcount.diff(*(profile_of(with_pauses(entry, often(8))) for entry in entries))
    assert [wait.change for wait in diff.waits] == ["unknown", "unknown"]


def test_a_run_without_waits_on_record():
    diff = hwcount.diff(
        analysed(recording(own_line)), profile_of(with_pauses("pthread_join", often(8)))
    )
    assert not diff.waits and "Waits are not compared" in diff.notes[0]


@pytest.mark.parametrize(
    "pair", [("timer", "signal"), ("compiled", "emulated"), ("pebs", "ibs")], ids=str
)
def test_version_1_recordings(pair):
    (finding,) = hwcount.diff(*(OLD / f"{name}.hwc" for name in pair)).findings
    assert finding.change == "same"


@pytest.mark.parametrize(
    ("pair", "cause"),
    [
        (("timer", "emulated"), r"CPU time \(timer source\), but the later has modelled misses"),
        (("pebs", "timer"), "memory samples"),
        (("counts", "timer"), "the earlier has counts"),
    ],
)
def test_runs_that_cannot_be_compared(pair, cause):
    with pytest.raises(hwcount.UsageError, match=cause):
        hwcount.diff(*(OLD / f"{name}.hwc" for name in pair))


def test_other_bad_input():
    run = run_with({})
    with pytest.raises(hwcount.UsageError, match="lines of 64 bytes, but the later of 128"):
        hwcount.diff(run, run_with({}, line_size=128))
    with pytest.raises(hwcount.UsageError, match="cannot take dict"):
        hwcount.diff(run, run.to_dict())
    with pytest.raises(hwcount.UsageError, match="tolerance"):
        hwcount.diff(run, run, tolerance=float("nan"))
