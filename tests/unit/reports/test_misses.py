"""The report on a run in which no process had a second thread."""

from dataclasses import replace

import pytest
from support import TESTS, cli_in_process
from synthetic import analysed, own_slot, recording, with_catalogue
from synthetic_model import CACHE, modelled, page_words, words

import hwcount
from hwcount.data.code import Frame
from hwcount.data.doubts import Cause, Doubt

# The busiest instruction has the fewest misses, and instruction 2 has two rows.
TOTALS = [
    {"code": 0, "accesses": 9000, "cold": 10},
    {"code": 1, "accesses": 400, "cold": 20, "capacity": 200},
    {"code": 2, "accesses": 300, "cold": 30, "conflict": 100},
    {"code": 2, "accesses": 300, "conflict": 140},
]
COLD = [{"code": 0, "accesses": 9000, "cold": 10}, {"code": 1, "accesses": 1000, "cold": 90}]
OPENING = "500 misses in 10,000 accesses (5.0%): 60 cold, 200 capacity, 240 conflict."
SHAPE = "32 KiB, 8 ways, 64-byte lines"
TWO_THREADS = [(100, 100), (100, 101)]
TWO_PROCESSES = [(100, 100), (200, 200)]

in_text_and_page = pytest.mark.parametrize(
    "shown", [lambda profile: words(repr(profile)), page_words], ids=["text", "page"]
)


@in_text_and_page
def test_it_opens_with_the_misses_the_cache_and_the_lines(shown):
    text = shown(analysed(modelled(TOTALS, cache=CACHE)))
    in_order = [
        OPENING,
        f"Modelled cache: {SHAPE}.",
        "270 54% 30 0 240 600 work at w.c:3",
        "220 44% 20 200 0 400 work at w.c:2",
        "10 2.0% 10 0 0 9,000 work at w.c:1",
        "data[i]++;",
        "The verdict on sharing is inconclusive. Only one thread was seen",
    ]
    places = [text.index(phrase) for phrase in in_order]
    assert places == sorted(places)
    assert "Inconclusive" not in text


def test_the_json_keeps_its_verdict():
    document = analysed(modelled(TOTALS, cache=CACHE)).to_dict()
    assert (document["verdict"], document["doubt_causes"]) == ("inconclusive", ["not_parallel"])
    assert (document["single_threaded"], document["total"]) == (True, 500)
    assert document["cache"] == {"size": 32768, "ways": 8}
    assert [row["line"] for row in document["instructions"]] == [3, 2, 1]


@in_text_and_page
def test_without_a_cache_two_classes_are_not_modelled(shown):
    text = shown(analysed(modelled(COLD)))
    assert "100 misses in 10,000 accesses (1.0%), all cold." in text
    assert "never fills, so capacity and conflict misses were not modelled" in text
    assert "--cache 32K,8" in text
    assert "0 capacity" not in text and "0 conflict" not in text


def test_tables_and_annotations_are_in_the_order_of_misses():
    made = modelled(TOTALS, cache=CACHE)
    code = [
        replace(one, function_id=n, frames=[one.frames[0]._replace(function=f"f{n}")])
        for n, one in enumerate(made.catalogue.code)
    ]
    profile = analysed(with_catalogue(made, code=code))
    assert profile.by("line").misses.tolist() == [270, 220, 10]
    titles, first, *_ = map(words, profile.to_table("function").splitlines())
    assert titles == "function file misses accesses cold capacity conflict"
    assert first == "f2 w.c 270 600 30 0 240"
    assert profile.annotate().startswith("== f2")
    assert "Misses by object were not measured" in profile.to_table("object")


def test_code_without_lines_is_added_up_by_function():
    made = modelled(TOTALS, cache=CACHE)
    first, *others = made.catalogue.code
    frames = [Frame("copy", None, None, True)]
    others = [replace(one, module="/lib/libc.so.6", frames=frames) for one in others]
    text = words(repr(analysed(with_catalogue(made, code=[first, *others]))))
    assert "490 98% 50 200 240 1,000 copy in libc.so.6" in text
    assert "without `-g`" in text


def test_the_rest_of_a_long_table_is_added_up():
    totals = [{"code": n, "accesses": 50, "cold": n} for n in range(14)]
    assert "Not shown: 6 misses in 3 more places." in repr(analysed(modelled(totals)))


def test_a_function_with_totals_but_no_samples_has_its_misses():
    made = modelled(TOTALS, cache=CACHE)
    *others, last = made.catalogue.code
    last = replace(last, frames=[Frame("rare", "w.c", 3, False)])
    part = analysed(with_catalogue(made, code=[*others, last])).filter(function="rare")
    assert repr(part).startswith("270 misses in 600 accesses")
    assert "Nothing was seen" not in repr(part)


@pytest.mark.parametrize("threads", [TWO_PROCESSES, [(100, 100), (100, 100), (200, 200)]])
def test_several_processes_of_one_thread_each_lead_with_misses(threads):
    totals = [row | {"thread": n % 2} for n, row in enumerate(TOTALS)]
    profile = analysed(modelled(totals, threads, cache=CACHE))
    text = words(repr(profile))
    assert text.startswith(f"{OPENING} Modelled cache, one for each process: {SHAPE}.")
    assert profile.verdict == "clean" and "The verdict on sharing is clean." in text


def test_unseen_code_stands_above_the_lines_and_in_a_brief_report():
    doubt = Doubt(Cause.UNSEEN_CODE, "cc1 was not seen.")
    profile = analysed(modelled(TOTALS, cache=CACHE, doubts=[doubt]))
    assert "Incomplete: cc1 was not seen." in profile.to_text(brief=True)
    for text in (words(repr(profile)), page_words(profile)):
        assert text.index("Incomplete: cc1 was not seen.") < text.index("work at w.c:3")
        assert text.count("cc1 was not seen.") == 1


@in_text_and_page
def test_a_run_with_threads_keeps_its_verdict_first_and_names_the_cache(shown):
    text = shown(analysed(modelled(TOTALS, TWO_THREADS, cache=CACHE)))
    assert "Clean: no contended" in text and OPENING not in text
    assert f"modelled cache for each thread ({SHAPE})" in text


def test_one_sampled_thread_is_still_inconclusive():
    profile = analysed(recording(own_slot, threads=1))
    assert repr(profile).startswith("Inconclusive.")
    assert not profile.to_dict()["single_threaded"]


def test_single_threaded_ranks_are_added_up(tmp_path):
    files = [tmp_path / "0.hwc", tmp_path / "1.hwc"]
    for file, cache in zip(files, (CACHE, (1 << 20, 16)), strict=True):
        analysed(modelled(TOTALS, cache=cache)).save(file)
    job = hwcount.merge(files)
    text = words(repr(job))
    assert text.startswith("1,000 misses in 20,000 accesses")
    assert "540 54% 60 0 480 1,200 work at w.c:3" in text
    assert "The ranks modelled different caches." in job.to_text(brief=True)
    assert job.by("line").misses.tolist() == [540, 440, 20]


@pytest.mark.parametrize(("machine", "source"), [("x86_64", "translated"), ("aarch64", "emulated")])
@pytest.mark.parametrize("threads", [[(100, 100)], TWO_THREADS])
def test_every_output_says_once_that_the_build_is_another(machine, source, threads):
    profile = analysed(modelled(COLD, threads, rebuilt=True, machine=machine))
    (caveat,) = profile.to_dict()["caveats"]
    assert "vectorisation" in caveat and f"`--source {source}`" in caveat
    assert caveat in profile.notes and profile.by("line").attrs["caveats"] == [caveat]
    for text in (repr(profile), profile.to_text(brief=True), page_words(profile)):
        assert text.count("vectorisation") == 1


@pytest.mark.parametrize(("name", "is_another"), [("compiled", True), ("emulated", False)])
def test_older_recordings_say_whether_the_build_is_another(name, is_another):
    result = cli_in_process("report", TESTS / f"recordings/1/{name}.hwc", "--by", "line")
    assert ("vectorisation" in result.stdout) == is_another


@pytest.mark.parametrize(("name", "is_estimate"), [("compiled", True), ("timer", False)])
def test_the_models_accesses_by_time_are_called_estimates(name, is_estimate):
    profile = hwcount.load(TESTS / f"recordings/1/{name}.hwc")
    assert profile.to_dict()["timeline_accesses_are_estimates"] == is_estimate
    assert page_words(profile).count("in the timeline are estimates") == is_estimate
    assert profile.timeline.attrs["estimates"] == ["accesses"] * is_estimate
    assert profile.samples.attrs["estimates"] == ["reads", "writes"] * is_estimate
    assert profile.instructions.attrs["estimates"] == []
