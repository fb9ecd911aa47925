"""Parts of a run that the cache model cannot resolve."""

import re

import pytest
from support import cli_in_process
from synthetic import analysed
from synthetic_model import CACHE, modelled, page_words, with_visits, words

import hwcount

TOTALS = [{"accesses": 1000, "cold": 10}]
TWO_THREADS = [(100, 100), (100, 101)]
VISITS = {
    "brief": [(12, 12.05), (18, 27)],
    "whole": [(10, 50)],
    "ragged": [(5, 45)],
    "mostly_brief": [(0, 10), *((start, start + 9) for start in range(10, 100, 10))],
    "open": [(50, 1e12)],
}


def marked(threads=TWO_THREADS, **options):
    return analysed(with_visits(modelled(TOTALS, threads, cache=CACHE), **options, **VISITS))


def assert_not_measured(part, reason):
    assert reason in part.not_measured and part.not_measured in part.notes
    assert (part.total, part.contention_rate) == (None, None)
    document = part.to_dict(by="line")
    assert (document["total"], document["not_measured"]) == (None, part.not_measured)
    assert set(document["misses"].values()) == {None}
    assert document["instructions"] == document["by"]["rows"] == []
    for frame in (part.instructions, part.by("function"), part.thread_matrix):
        assert frame.empty and frame.attrs["not_measured"] == part.not_measured
    for text in (repr(part), page_words(part), part.to_table("line"), part.annotate()):
        assert "Not measured." in text and words(text).count(reason) == 1
        assert not re.search(r"\b0 (sharing )?miss|[Mm]isses 0|\b0 false", words(text))


@pytest.mark.parametrize("threads", [TWO_THREADS, [(100, 100)]])
def test_a_region_that_holds_no_slot(threads):
    part = marked(threads).filter(region="brief")
    assert_not_measured(part, "Its longest visit took 9.0 ms, when a slot lasted 10.0 ms.")
    assert part.verdict == "inconclusive"


def test_a_region_of_a_process_that_was_not_seen():
    assert_not_measured(marked(pid=7).filter(region="whole"), "No thread that the model saw")


def test_a_span_of_time_between_slots():
    assert_not_measured(marked().filter(time=(0.011, 0.012)), "only in whole slots")


@pytest.mark.parametrize("chosen", [{"region": "whole"}, {"time": (0, 1)}, {"object": "data"}])
def test_one_threads_misses_are_not_kept_by_time_or_data(chosen):
    assert_not_measured(marked([(100, 100)]).filter(**chosen), "not by region, time or data")


def test_a_later_filter_keeps_the_reason():
    assert_not_measured(marked().filter(region="brief").filter(thread=100), "too short")


@pytest.mark.parametrize("region", ["whole", "open"])
def test_a_resolved_region_counts_only_sharing_and_says_so(region):
    part = marked().filter(region=region)
    assert (part.verdict, part.total, part.not_measured) == ("clean", 0, None)
    (caveat,) = part.to_dict()["caveats"]
    assert caveat.startswith("Only sharing was measured")
    assert "0 sharing misses" in repr(part)
    assert "Sharing misses 0" in page_words(part) and "Cold misses not measured" in page_words(part)


@pytest.mark.parametrize(
    ("region", "share", "verdict"),
    [("ragged", "75%", "clean"), ("mostly_brief", "11%", "inconclusive")],
)
def test_time_outside_whole_slots_is_stated(region, share, verdict):
    part = marked().filter(region=region)
    assert part.verdict == verdict
    assert f"The counts cover {share} of the time" in words(part.to_text(brief=True))


def test_an_unresolved_region_is_named_beside_a_resolved_one():
    part = marked().filter(region=["whole", "brief"])
    assert "were not measured: brief." in words(part.to_text(brief=True))


def test_the_command_line_and_a_merged_job(tmp_path):
    files = [tmp_path / "0.hwc", tmp_path / "1.hwc"]
    for file in files:
        marked().save(file)
    for chosen in (files[:1], files):
        text = cli_in_process("report", *chosen, "--region", "brief", "--by", "line").stdout
        assert text.startswith("Not measured. Region brief is too short")
        assert "misses not measured" in words(text) and "0 misses" not in text
    job = hwcount.merge(files, narrow=lambda profile: profile.filter(region="brief"))
    assert job.total is None and job.to_table("line").startswith("Not measured.")
