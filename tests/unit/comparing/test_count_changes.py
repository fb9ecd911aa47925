"""What `diff` says of counts."""

import pytest
from page_faults import touch
from synthetic_diffs import counts_of

import hwcount
from hwcount.counting.model.readings import SEVERAL_THREADS


def change_of(name, before, after, tolerance=0.02, **options):
    runs = (counts_of({name: value}, **options) for value in (before, after))
    (event,) = hwcount.diff(*runs, tolerance=tolerance).events
    return event.change


@pytest.mark.parametrize(
    ("name", "before", "after", "change"),
    [
        ("TOT_INS", 1000, 1020, "same"),
        ("TOT_INS", 1000, 1021, "worse"),
        ("TOT_INS", 1000, 979, "better"),
        ("TOT_INS", 0, 1, "worse"),
        ("L1_DCM", 1000, 1060, "same"),  # a few misses come and go with the addresses
        ("L1_DCM", 1_000_000, 1_030_000, "worse"),
        ("HITM", 100_000, 900_000, "unknown"),
        ("HITM", 20, 900_000, "worse"),
    ],
)
def test_modelled_events(name, before, after, change):
    assert change_of(name, before, after) == change


def test_unsteady_counts_must_change_by_more():
    for name, options in (
        ("TASK_CLOCK", {"modelled": False}),
        ("L1_DCM", {"notes": [SEVERAL_THREADS]}),
    ):
        changes = [change_of(name, 10**8, int(ratio * 1e8), **options) for ratio in (1.01, 1.3, 2)]
        assert changes == ["same", "unknown", "worse"]


def test_the_tolerance():
    assert change_of("TOT_INS", 10**9, 10**9 + 1, tolerance=0) == "worse"
    assert change_of("TOT_INS", 1000, 1400, tolerance=0.5) == "same"


def test_the_models_own_work_fails_no_check():
    runs = (counts_of({"TOT_INS": 100, "TASK_CLOCK": time}) for time in (10**6, 10**8))
    diff = hwcount.diff(*runs)
    assert [(one.change, one.ratio) for one in diff.events] == [("same", 1), ("unknown", 100)]


def test_measured_counts_come_with_a_warning():
    diff = hwcount.diff(*(counts_of({"TOT_INS": n}, modelled=False) for n in (10**6, 10**7)))
    assert diff.changes == {"worse"} and "vary from run to run" in diff.notes[0]


def test_missing_is_not_zero():
    before, after = (
        counts_of({"TOT_INS": 5, "L1_DCM": 900}),
        counts_of({"TOT_INS": 5, "L1_DCM": None}),
    )
    _, event = hwcount.diff(before, after).to_dict()["events"]
    assert [event[key] for key in ("name", "change", "before", "after", "ratio")] == [
        "L1_DCM",
        "unknown",
        900,
        None,
        None,
    ]


def test_a_run_that_failed_is_not_better():
    diff = hwcount.diff(
        counts_of({"TOT_INS": 9000}, status=0), counts_of({"TOT_INS": 90}, status=139)
    )
    assert diff.changes == {"unknown"} and "status 139" in diff.events[0].why


def test_a_region_can_be_worse_while_the_total_is_the_same():
    def run(**regions):
        return counts_of(
            {"TOT_INS": 10**6}, regions={k: {"TOT_INS": n} for k, n in regions.items()}
        )

    diff = hwcount.diff(run(parse=100, old=5), run(parse=200, added=5))
    assert {one.region: one.change for one in diff.regions} == {
        "parse": "worse",
        "old": "unknown",
        "added": "unknown",
    }
    assert "worse" in diff.changes


def test_functions_explain_but_fail_no_check():
    def run(functions):
        values = {name: {"TOT_INS": count} for name, count in functions.items()}
        return counts_of({"TOT_INS": sum(functions.values())}, functions=values)

    before = run({"main": 100, "helper": 900, "sort(int*) [clone .isra.0]": 50, "app+0x10": 7})
    after = run({"main": 1000, "sort(long*)": 50, "app+0x90": 7})
    diff = hwcount.diff(before, after)
    assert {one.function: (one.before, one.after) for one in diff.functions} == {
        "main": (100, 1000),
        "helper": (900, 0),
    }
    assert diff.changes == {"same"}


def test_regions_of_this_process():
    def run(pages):
        regions = hwcount.Regions("PAGE_FAULTS")
        with regions("touch"):
            touch(pages)
        return regions

    (region,) = hwcount.diff(run(100), run(1000)).regions
    assert (region.region, region.change) == ("touch", "worse")


@pytest.mark.parametrize(
    ("later", "cause"),
    [
        (
            counts_of({"L1_DCM": 5}, modelled=False),
            "modelled with --cache 32K,8 in the earlier run, but measured",
        ),
        (counts_of({"L1_DCM": 5}, cache=65536), "but modelled with --cache 64K,8 in the later"),
        (counts_of({"TOT_INS": 5}), "no count in common"),
    ],
    ids=["measured", "cache", "events"],
)
def test_counts_that_cannot_be_compared(later, cause):
    with pytest.raises(hwcount.UsageError, match=cause):
        hwcount.diff(counts_of({"L1_DCM": 5}), later)


def test_one_region_against_another():
    diff = hwcount.diff(
        *(counts_of({"TOT_INS": 9}, regions={name: {"TOT_INS": 9}}) for name in "ab")
    )
    assert diff.changes == {"same"} and "no region in common" in diff.notes[0]
