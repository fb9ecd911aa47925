"""Modelled counts are marked wherever they appear, and are never mixed with time or with others."""

import io
import json
from dataclasses import replace

import pandas as pd
import pytest
from html_text import ParsedHtml
from support import TESTS, cli_in_process, python
from translated_support import needs_translator

import hwcount
from hwcount.counting.counts import Counts

pytestmark = needs_translator

MODELLED = ["TOT_INS", "FP_OPS", "L1_DCM", "L2_DCM"]
SLOWED = "Times in this run are slowed."


def modelled(**options):
    return hwcount.stat(["true"], events=[*MODELLED, "TASK_CLOCK"], source="model", **options)


@pytest.fixture(scope="module")
def counts():
    return modelled(per_thread=True, by="line")


def through_csv(frame):
    return pd.read_csv(io.StringIO(frame.to_csv(index=False)))


def line_of(text, start):
    return next(line for line in text.splitlines() if line.startswith(start))


def test_text_and_page(counts):
    text = counts.to_text(per_thread=True)
    assert line_of(text, "TOT_INS").endswith("modelled")
    assert line_of(text, "L1_MPKI").endswith("modelled")
    assert line_of(text, "TASK_CLOCK").endswith("includes the model's own work")
    assert line_of(text, "seconds").endswith("slowed by the model")
    assert text.count("TOT_INS*") == text.count("\n* modelled") == 2
    assert "TASK_CLOCK*" not in text and SLOWED in text
    cells = ParsedHtml(counts.to_html(per_thread=True)).texts
    assert cells[cells.index("TOT_INS") + 2] == "modelled"
    assert cells.count("TOT_INS*") == cells.count("* modelled") == 2
    assert any(SLOWED in cell for cell in cells)


def test_frames_keep_their_marks_in_a_file(counts):
    events = through_csv(counts.to_frame()).set_index("event")
    assert events.index[events["modelled"]].tolist() == MODELLED
    assert events["caches"].dropna().to_dict() == {"L1_DCM": "32K,8", "L2_DCM": "32K,8:1M,16"}
    for frame in map(through_csv, (counts.per_thread, counts.by("function"))):
        assert set(frame["modelled"]) == {" ".join(MODELLED)}
        assert frame["times_slowed"].all()
    assert events["times_slowed"].all()


def test_json(counts):
    document = json.loads(json.dumps(counts.to_dict()))
    events = {event["name"]: event for event in document["events"]}
    assert [event["modelled"] for event in events.values()] == [True] * 4 + [False]
    assert events["L1_DCM"]["caches"] == [{"size": 32768, "ways": 8}]
    assert SLOWED in " ".join(document["notes"])
    assert "The model's own work is included in TASK_CLOCK." in document["notes"]
    assert set(document["metrics"]) == {"CPUS_USED", "L1_MPKI", "L2_MPKI"}


def test_regions():
    shown = python("""
        with hwcount.Regions("FP_OPS", "TOT_INS", "L1_DCM", source="model") as regions:
            with regions("add"):
                1.5 + len("a")
        frames = [regions.to_frame(), regions.per_thread, regions["add"].per_thread]
        print(json.dumps({
            "texts": [repr(regions), regions._repr_html_()],
            "frames": [frame.to_csv() for frame in frames],
            "document": regions.to_dict(),
        }))
    """)
    for text in shown["texts"]:
        assert all(mark in text for mark in ("FP_OPS*", "seconds (slowed)", "* modelled", SLOWED))
    for frame in (pd.read_csv(io.StringIO(text)) for text in shown["frames"]):
        assert frame["modelled"].tolist() == ["FP_OPS TOT_INS L1_DCM"]
        assert "L1_MPKI" in frame and "GFLOPS" not in frame
    document = shown["document"]
    assert document["modelled"] == ["FP_OPS", "TOT_INS", "L1_DCM"]
    assert document["caches"]["L1_DCM"] == [{"size": 32768, "ways": 8}]
    assert SLOWED in " ".join(document["notes"])


def test_other_counts_have_no_mark():
    old = hwcount.load(TESTS / "recordings/1/counts.hwc")
    assert "model" not in old.to_text(per_thread=True) + old.to_html(per_thread=True)
    assert not old.to_frame()[["modelled", "times_slowed"]].any(axis=None)
    assert "modelled" not in old.per_thread
    with pytest.raises(hwcount.UsageError, match="not kept by function"):
        old.by("function")


def with_events(counts, **changes):
    tally = counts._tally
    events = [replace(one, **changes) if one.modelled else one for one in tally.events]
    return Counts(replace(tally, events=events))


def as_if_measured(counts):
    tally = with_events(counts, modelled=False, caches=[])._tally
    return Counts(replace(tally, notes=[], by=None))


def job_of(*ranks):
    for number, rank in enumerate(ranks):
        rank.save(f"{number}.hwc")
    return hwcount.merge(f"{number}.hwc" for number in range(len(ranks)))


def test_measured_counts_keep_their_metrics(counts):
    assert "GFLOPS" in as_if_measured(counts).metrics


def test_a_job_stays_marked_and_keeps_a_later_ranks_caveat(counts, folder):
    job = job_of(counts, with_events(counts, quality="approximate", caveat="a part is left out"))
    assert job["TOT_INS"] == 2 * counts["TOT_INS"] and job.modelled == MODELLED
    assert job.caveats["TOT_INS"] == "a part is left out (rank 1)"
    assert job.to_frame()["quality"][0] == "approximate" and "GFLOPS" not in job.metrics
    assert job.by("line")["TOT_INS"].tolist() == (2 * counts.by("line")["TOT_INS"]).tolist()
    text = cli_in_process("report", "0.hwc", "1.hwc", "--by", "function").stdout
    assert all(mark in text for mark in ("TOT_INS (modelled)", "seconds (slowed)", SLOWED))


@pytest.mark.parametrize("order", [1, -1])
def test_modelled_and_measured_counts_are_not_added(counts, folder, order):
    job = job_of(*[counts, as_if_measured(counts)][::order])
    assert job["TOT_INS"] is None and job.modelled == MODELLED
    assert f"measured in rank {int(order == 1)}" in job.missing["TOT_INS"]
    assert job.spread["TOT_INS"] is None and job.per_thread["TOT_INS"].isna().all()
    assert job["TASK_CLOCK"] == 2 * counts["TASK_CLOCK"]
    assert [rank["modelled"] for rank in job.to_dict()["ranks"]] == [MODELLED, []][::order]


def test_only_counts_with_the_same_caches_are_added(counts, folder):
    other = modelled(cache="32K,8:2M,16", by="function")
    job = job_of(counts, other)
    assert job["L1_DCM"] == counts["L1_DCM"] + other["L1_DCM"]
    assert list(job.missing) == ["L2_DCM"]
    assert "--cache 32K,8:2M,16 in rank 1" in job.missing["L2_DCM"]
    assert [note[:6] for note in job.notes if "L2 cache" in note] == ["Rank 0", "Rank 1"]
    assert job.to_dict()["by"]["key"] == "function"
    assert job.by("function")["L1_DCM"].sum() == job["L1_DCM"]
    job.save("job.hwc")
    assert hwcount.load("job.hwc").by("function").equals(job.by("function"))


def test_a_rank_without_places_is_told(counts, folder):
    job = job_of(counts, Counts(replace(counts._tally, by=None)))
    top = job.by("line").loc[0]
    assert (top["function"], top["TOT_INS"]) == ("[not placed]", counts["TOT_INS"])
    assert any(note.startswith("Rank 1 kept no counts by line") for note in job.notes)
