"""What a report says of its own evidence and terms."""

from dataclasses import replace

import pytest
from support import TESTS
from synthetic import analysed, own_line, own_slot, recording
from synthetic_model import CACHE, modelled, page_words, words

import hwcount
from hwcount.reports.explanations import MEANINGS, basis_of_clean

TWO_THREADS = [(100, 100), (100, 101)]
TOTALS = [{"code": 0, "accesses": 9000, "cold": 10}]

in_text_and_page = pytest.mark.parametrize(
    "shown", [lambda profile: words(repr(profile)), page_words], ids=["text", "page"]
)


@in_text_and_page
def test_clean_from_clock_samples(shown):
    text = shown(analysed(recording(own_line, source="anything")))
    assert "This rests on 2,000 samples of the threads' CPU time." in text
    assert "The coverage of 100% is the part of the run's user time" in text
    assert "Sampling can miss sharing" in text and "cold miss" not in text


def test_clean_from_memory_samples():
    summary = hwcount.load(TESTS / "recordings/1/pebs.hwc")._summary
    basis = basis_of_clean(replace(summary, verdict="clean", findings=[], coverage=None))
    assert f"{summary.total:,} samples of the CPU's loads and stores." in basis
    assert "coverage" not in basis and "Sampling can miss" in basis


@in_text_and_page
def test_clean_from_the_model(shown):
    text = shown(analysed(modelled([TOTALS[0] | {"true": 1}], TWO_THREADS)))
    assert "which followed 9,000 accesses. It counted 1 sharing miss, and nothing" in text
    assert "Sampling" not in text and "coverage" not in text


def test_accesses_that_a_filter_hid_are_not_given():
    part = analysed(modelled(TOTALS, TWO_THREADS)).filter(time=(0, 0.05))
    assert "This rests on a model of the caches. It counted no sharing miss." in words(repr(part))


@pytest.mark.parametrize("made", [recording(own_slot), recording(own_line, samples=20)])
def test_other_verdicts_claim_no_basis(made):
    assert "This rests on" not in repr(analysed(made))


@in_text_and_page
@pytest.mark.parametrize("threads", [TWO_THREADS[:1], TWO_THREADS])
@pytest.mark.parametrize("cache", [None, CACHE])
def test_the_classes_of_miss_that_were_counted_are_explained(shown, threads, cache):
    text = shown(analysed(modelled(TOTALS, threads, cache=cache)))
    explained = [name for name in ("cold", "capacity", "conflict") if MEANINGS[name] in text]
    assert explained == (["cold", "capacity", "conflict"] if cache else ["cold"])
