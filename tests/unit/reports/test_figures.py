"""A report's figures agree with each other, or it says why they do not."""

import re
from dataclasses import replace

import numpy as np
import pytest
from support import TESTS
from synthetic import analysed, own_slot, recording, split_into_objects, with_catalogue
from synthetic_jobs import job_of
from synthetic_model import CACHE, modelled, page_words, words

import hwcount
from hwcount.data.access_ops import READ, UPDATE, WRITE
from hwcount.data.code import Frame
from hwcount.reports.access_table import access_table

SINGLE_WITH_PLURAL = r"(?<![\d.,:x])\b1 (?:samples|misses|accesses|threads|ranks|objects|lines)\b"


def on_instructions(*numbers):
    def behaviour(thread, times, random):
        return 8 * thread, UPDATE, np.resize(numbers, len(times))

    return behaviour


def stripped(behaviour, name="made-up+{:#x}", module="made-up"):
    """Instructions 0 to 3 are one function. Only those that were sampled are in the catalogue."""
    made = recording(behaviour)
    seen = np.unique(made.samples.code)
    code = []
    for number in seen.tolist():
        frames = [Frame(name.format(number), None, None, False)]
        info = made.catalogue.code[number]
        code.append(replace(info, module=module, function_id=number // 4, frames=frames))
    samples, accesses = (
        replace(table, code=np.searchsorted(seen, table.code).astype(np.int32))
        for table in (made.samples, made.accesses)
    )
    return with_catalogue(replace(made, samples=samples, accesses=accesses), code=code)


def without_charges(made, thread):
    charged = made.samples.thread[made.accesses.sample] != thread
    return replace(made, accesses=replace(made.accesses, charged=charged))


@pytest.mark.parametrize(
    ("name", "module", "whole"),
    [("made-up+{:#x}", "made-up", "made-up+0x1..0x3"), ("{:#x}", None, "0x1..0x3")],
)
def test_a_nameless_function_has_one_name_and_one_total(name, module, whole):
    profile = analysed(stripped(on_instructions(1, 2, 3, 4), name, module))
    for key in ("function", "line", "caller"):
        rows = profile.by(key)[["function", "samples"]].to_numpy().tolist()
        assert rows == [[whole, 1500], [name.format(4), 500]]
    assert len(set(profile.by("instruction").function)) == 4
    assert profile.annotate().startswith(f"== {whole}")
    assert profile.filter(function=whole).total == 1500
    assert profile.filter(function=name.format(2)).by("function").function.tolist() == [whole]
    text = page_words(profile)
    assert f"{whole} not known 1,500" in text
    assert re.search(f"{re.escape(whole)} (in made-up )?1,500 samples", text)


def test_ranks_agree_on_the_name_of_a_nameless_function(tmp_path):
    ranks = [stripped(on_instructions(0, 3)), stripped(on_instructions(1, 2))]
    job = job_of(tmp_path, ranks)
    assert job.by("function")[["function", "samples"]].to_numpy().tolist() == [
        ["made-up+0x0..0x3", 4000]
    ]
    assert "made-up+0x0..0x3 not known 4,000" in page_words(job)


def test_a_listing_says_why_its_counts_are_not_those_of_the_table():
    made = recording(on_instructions(0, 1, 2))
    first, second, third = made.catalogue.code
    second = replace(second, frames=[Frame("helper", "w.c", 9, False), *second.frames])
    text = page_words(analysed(with_catalogue(made, code=[first, second, third])))
    assert text.count("include code inlined from helper,") == 1
    assert text.count("one of 2 compiled functions with this name") == 2


def test_the_timeline_says_which_samples_it_lacks():
    def behaviour(thread, times, random):
        return np.resize([8 * thread, -1, 8 * thread, 8 * thread], len(times))

    assert "has 1,500 of the 2,000 samples." in page_words(analysed(recording(behaviour)))
    assert "The timeline has" not in page_words(analysed(recording(own_slot)))


def test_rows_for_other_data_are_not_counted_as_the_objects():
    made = split_into_objects(recording(own_slot, threads=4), list("abcd"), size=8)
    finding = analysed(made).findings[0]
    table = access_table(finding, "samples", max_rows=8)
    assert (len(table.rows), table.remark) == (
        4,
        "3 rows are for other data on the same cache lines.",
    )
    few = access_table(replace(finding, neighbours=finding.neighbours[:1]), "samples", max_rows=1)
    assert few.remark == "Not shown: quieter accesses to other data."


def test_hidden_rows_are_counted():
    (finding,) = analysed(recording(own_slot, threads=4)).findings
    remark = access_table(finding, "samples", max_rows=3).remark
    assert remark == "Not shown: 1 quieter access to this object."


def test_an_access_without_samples_has_no_row_but_a_writer_is_named():
    def behaviour(thread, times, random):
        return 8 * thread, WRITE if thread else READ, thread

    profile = analysed(without_charges(recording(behaviour), thread=1))
    table = access_table(profile.findings[0], "samples", max_rows=8)
    assert [row.op for row in table.rows] == ["read"]
    assert "work at w.c:2 was also seen to write data+0x8." in words(repr(profile))
    assert '"title":"w.c:1"' in profile.to_html() and '"title":"w.c:2"' not in profile.to_html()


def test_lines_with_misses_are_highlighted_beside_those_with_sharing():
    totals = [
        {"code": 0, "accesses": 900, "false": 50},
        {"code": 1, "accesses": 400, "capacity": 200},
        {"code": 2, "accesses": 300, "cold": 1},
    ]
    page = analysed(modelled(totals, [(100, 100), (100, 101)], cache=CACHE)).to_html()
    assert re.findall(r'<tr id="f0s\d" class="(\w*)', page) == ["hot", "misses", ""]


def test_a_count_of_one_is_singular_on_the_page(tmp_path):
    one_sample = recording(own_slot, threads=1, samples=1)
    one_miss = modelled([{"code": 0, "accesses": 1, "cold": 1}])
    for result in (analysed(one_sample), analysed(one_miss), job_of(tmp_path, [one_sample])):
        assert re.findall(SINGLE_WITH_PLURAL, page_words(result)) == []


def test_a_count_that_a_rank_lacks_is_not_a_number_on_the_page(tmp_path):
    totals = [{"code": 0, "accesses": 70, "cold": 5, "capacity": 3}]
    job = job_of(tmp_path, [modelled(totals, cache=CACHE), modelled(totals)])
    assert "work w.c 140 10 not known not known" in page_words(job)


def test_a_jobs_links_use_the_jobs_numbers(tmp_path):
    """Rank 0 is shown, and has b before a. The job has a first."""

    def rank(tenths_on_a, names):
        def behaviour(thread, times, random):
            return 8 * thread + 64 * (random.integers(10, size=len(times)) >= tenths_on_a)

        return split_into_objects(recording(behaviour), names, size=64)

    job = job_of(tmp_path, [rank(4, "ab"), rank(3, "ac"), rank(3, "ad")])
    numbers = {finding.object.name: number for number, finding in enumerate(job.findings, 1)}
    assert (job.worst.rank, numbers["a"], numbers["b"]) == (0, 1, 4)
    assert re.findall(r"0x\w+ (\w) finding (\d)", page_words(job)) == [("b", "4"), ("a", "1")]


def test_a_ranks_verdict_goes_by_the_minimum_share(tmp_path):
    def behaviour(thread, times, random):
        return np.where(np.arange(len(times)) < 200, 8 * thread, 128 + 64 * thread)

    job = job_of(tmp_path, [recording(behaviour)], min_share=0.5)
    assert job.verdict == job.to_dict()["ranks"][0]["verdict"] == "clean"


@pytest.mark.parametrize("name", ["compiled", "pebs", "spe"])
def test_a_job_of_each_kind_of_evidence_has_its_total(name):
    job = hwcount.merge([TESTS / f"recordings/1/{name}.hwc"])
    assert f"{job.total:,}" in page_words(job).partition("Verdicts of the 1 rank")[2]
