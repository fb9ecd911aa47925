"""Data that is clean only by luck, in made-up recordings."""

from dataclasses import replace

import numpy as np
import pytest
from synthetic import BASE, MS, analysed, recording, split_into_objects, with_catalogue
from synthetic_model import modelled, page_words, words

import hwcount
from hwcount.data.access_ops import READ, UPDATE
from hwcount.data.access_paths import AccessPath
from hwcount.data.code import Frame
from hwcount.data.objects import DataObject
from hwcount.data.types import Layout


def heap_block(made, start, size, alignment=16, type_alignment=8, typed=True):
    """Returns the recording with its variable as `long *slots`, which starts `start` bytes on."""
    path = AccessPath("slots", 0, "elements") if typed else None
    site = Frame("main", "w.c", 9, False)
    found = DataObject("heap", None, False, site, path, alignment=alignment)
    layouts = [Layout("long", 8, alignment=type_alignment)]
    starts, sizes = np.array([BASE + start], np.uint64), np.array([size], np.uint64)
    made = replace(made, blocks=replace(made.blocks, address=starts, position=starts, size=sizes))
    return with_catalogue(made, objects=[found], layouts=layouts)


def across_a_line_end(thread, times, random):
    return 48 + 16 * thread


def slices(length):
    def behaviour(thread, times, random):
        return length * thread + 8 * random.integers(length // 8, size=len(times))

    return behaviour


def lucky(behaviour=across_a_line_end, **details):
    return heap_block(recording(behaviour), 48, 32, **details)


def causes(made, **options):
    return [risk.cause for risk in analysed(made, **options).risks]


def test_a_lucky_block_is_clean_and_a_risk_in_every_report():
    profile = analysed(lucky())
    (risk,) = profile.risks
    assert isinstance(risk, hwcount.Risk)
    assert (profile.verdict, risk.object.name) == ("clean", "slots")
    assert risk.fields == ["slots[0]", "slots[2]"]
    assert "16 bytes further on, which its alignment of 16 bytes allows" in risk.when
    (entry,) = profile.to_dict()["risks"]
    assert (entry["object"]["name"], entry["fields"]) == ("slots", risk.fields)
    for report in (words(profile.to_text()), page_words(profile)):
        assert "Risk: slots (long[4])" in report
        assert risk.when in report


def test_an_alignment_that_is_not_known_is_not_claimed():
    (risk,) = analysed(lucky(alignment=None)).risks
    assert risk.when.endswith("unless it is aligned to 64 bytes.")


@pytest.mark.parametrize(
    ("details", "expected"),
    [
        ({}, ["alignment"]),
        ({"alignment": 32}, ["alignment"]),
        ({"alignment": 64}, ["line_size"]),
        ({"type_alignment": 64}, ["line_size"]),
    ],
)
def test_the_allocator_and_the_type_rule_shifts_out(details, expected):
    assert causes(heap_block(recording(slices(64)), 0, 128, **details)) == expected


def test_a_block_that_was_aligned_by_hand_is_not_shifted():
    made = recording(slices(64))
    assert causes(heap_block(made, -16, 128 + 63, typed=False)) == ["line_size"]
    assert causes(heap_block(made, 0, 128, typed=False)) == ["alignment"]


@pytest.mark.parametrize(("stride", "expected"), [(64, ["line_size"]), (128, [])])
def test_padding_is_safe_at_any_alignment(stride, expected):
    made = recording(lambda thread, times, random: stride * thread)
    profile = analysed(heap_block(made, 0, 2 * stride))
    assert [risk.cause for risk in profile.risks] == expected
    assert "Risk:" not in profile.to_text()
    assert ("With 128-byte cache lines" in profile.to_text()) == bool(expected)


@pytest.mark.parametrize(("alignment", "expected"), [(64, ["line_size"]), (128, [])])
def test_wide_lines_may_pair_either_neighbour(alignment, expected):
    made = recording(lambda thread, times, random: 64 + 64 * thread)
    assert causes(heap_block(made, 0, 192, alignment=alignment)) == expected


@pytest.mark.parametrize("length", [2048, 1 << 16])
def test_the_boundary_of_long_chunks_is_no_risk(length):
    made = recording(slices(length), samples=4000)
    assert causes(heap_block(made, 0, 2 * length), min_share=0) == []


def test_a_large_array_dealt_out_by_lines_is_a_risk():
    def behaviour(thread, times, random):
        line = 2 * random.integers(1024, size=len(times)) + thread
        return 64 * line + 8 * random.integers(8, size=len(times))

    assert causes(heap_block(recording(behaviour), 0, 2048 * 64)) == ["alignment"]


def only_read(thread, times, random):
    return 48 + 16 * thread, READ


def one_after_the_other(thread, times, random):
    return np.where((times > 500 * MS) == thread, 48 + 16 * thread, -1)


def in_short_turns(thread, times, random):
    return np.where(times // (5 * MS) % 2 == thread, 48 + 16 * thread, -1)


def seldom(thread, times, random):
    return np.where(np.arange(len(times)) % 150 == 0, 48 + 16 * thread, -1)


@pytest.mark.parametrize("behaviour", [only_read, one_after_the_other, in_short_turns, seldom])
def test_data_must_be_busy_written_and_used_at_once(behaviour):
    assert causes(lucky(behaviour)) == []


def test_a_reader_beside_a_writer_is_a_risk():
    made = lucky(lambda thread, times, random: (48 + 16 * thread, UPDATE if thread else READ))
    assert causes(made) == ["alignment"]


def test_threads_that_take_over_a_slice_hide_no_risk():
    def behaviour(thread, times, random):
        at_work = (times > 500 * MS) == thread // 2
        return np.where(at_work, slices(64)(thread % 2, times, random), -1)

    assert causes(heap_block(recording(behaviour, threads=4), 0, 128)) == ["alignment"]


def test_a_finding_is_not_also_a_risk():
    made = recording(lambda thread, times, random: 48 + 8 * thread, threads=3)
    profile = analysed(heap_block(made, 48, 32))
    assert (profile.verdict, profile.risks) == ("false_sharing", [])


def neighbours(alignment):
    made = recording(lambda thread, times, random: 56 + 8 * thread)
    names = [f"v{number}" for number in range(9)]
    objects = [DataObject("global", name, False, None, AccessPath(name, 0)) for name in names]
    made = split_into_objects(made, names, 8)
    return with_catalogue(made, objects=objects, layouts=[Layout("long", 8, alignment=alignment)])


def test_variables_that_just_miss_each_other():
    risks = analysed(neighbours(8)).risks
    assert {risk.object.name for risk in risks} == {"v7", "v8"}
    assert all((risk.cause, risk.fields) == ("alignment", ["v7", "v8"]) for risk in risks)


def test_filters_choose_among_risks():
    def behaviour(thread, times, random):
        return np.where(times < 500 * MS, 48 + 16 * thread, -1 if thread else 48)

    profile = analysed(lucky(behaviour))
    assert profile.filter(time=(0, 0.4)).risks == profile.risks != []
    assert profile.filter(thread=102).risks == profile.risks
    assert profile.filter(time=(0.6, 1)).risks == []
    (risk,) = analysed(neighbours(8)).filter(object="v7").risks
    assert risk.object.name == "v7"


def test_a_long_run_is_searched_where_the_threads_meet():
    def behaviour(thread, times, random):
        return np.where(times > 30_000 * MS, 48 + 16 * thread, 4096 if thread else 48)

    assert causes(heap_block(recording(behaviour, samples=40_000), 48, 8192)) == ["alignment"]


@pytest.mark.parametrize(("at_once", "expected"), [(True, ["alignment"]), (False, [])])
def test_the_model_s_threads_must_meet_in_a_slot(at_once, expected):
    made = modelled([{"accesses": 10**5}], threads=((100, 100), (100, 101)))
    threads, times = made.samples.thread, made.samples.time
    writes = np.where(at_once | ((times >= 50 * MS) == threads), 500, 0)
    rows = replace(made.model.miss_rows, reads=writes, writes=writes)
    addresses = (BASE + 48 + 16 * threads).astype(np.uint64)
    made = replace(made, accesses=replace(made.accesses, address=addresses))
    made = replace(made, model=made.model._replace(miss_rows=rows))
    assert causes(heap_block(made, 48, 32)) == expected


def test_a_job_has_each_risk_once_unless_a_rank_was_unlucky(tmp_path):
    unlucky = heap_block(recording(lambda thread, times, random: 16 * thread), 0, 32)
    paths = [tmp_path / f"{rank}.hwc" for rank in range(3)]
    for rank, made in enumerate([lucky(), lucky(), unlucky]):
        ranked = with_catalogue(made, run=replace(made.catalogue.run, rank=rank))
        analysed(ranked).save(paths[rank])
    job = hwcount.merge(paths[:2])
    assert job.risks == analysed(lucky()).risks
    assert "Risk: slots" in job.to_text()
    assert len(job.to_dict()["risks"]) == 1
    assert hwcount.merge(paths).risks == []
