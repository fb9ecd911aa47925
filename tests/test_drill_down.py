"""`filter`, `by` and `annotate`, from Python and from `hwcount report`."""

import json
import re

import numpy as np
import pytest
from support import CORPUS, HWCOUNT, PROGRAMS, cli, marked_lines, run, shared_data
from synthetic import BASE, MS, analysed, recording

import hwcount
from hwcount.defaults import KEYS

(HOT_LINE,) = marked_lines(PROGRAMS / "phases.c", "contended")


@pytest.fixture(scope="module", params=[["gcc"], [*HWCOUNT, "cc", "gcc"]], ids=["sampled", "exact"])
def saved(request, tmp_path_factory):
    """The program is gone by the time of the reports."""
    folder = tmp_path_factory.mktemp("phases")
    flags = ("-g", "-O2", "-pthread", f"-I{CORPUS}")
    run(*request.param, *flags, PROGRAMS / "phases.c", "-o", folder / "phases")
    hwcount.sharing([folder / "phases"]).save(folder / "run.hwc")
    (folder / "phases").unlink()
    return folder / "run.hwc"


@pytest.fixture(scope="module")
def late_sharing():
    """Two threads keep to their own lines for half a second, and then share one."""

    def behaviour(thread, times, random):
        return np.where(times < 500 * MS, 4096 + 64 * thread, 8 * thread)

    return analysed(recording(behaviour))


@pytest.mark.sampling
def test_every_key_adds_up(saved):
    profile = hwcount.load(saved)
    false = profile.instructions["false"].sum()
    assert {key: profile.by(key)["false"].sum() for key in KEYS} == dict.fromkeys(KEYS, false)
    assert profile.by("function")["function"][0] == "write_together"
    assert profile.by("source line")["line"][0] == HOT_LINE
    assert set(profile.by("field")["field"][:2]) == {"slots[0]", "slots[1]"}
    assert "slots" in profile.by("page")["object"][0]


@pytest.mark.sampling
def test_from_function_to_address(saved):
    profile = hwcount.load(saved)
    assert not profile.filter(function="work_alone").findings
    hot = profile.filter(function="write_*")
    line = hot.by("cache_line")["cache_line"][0]
    assert int(line, 16) == profile.findings[0].cache_lines[0]
    addresses = hot.filter(cache_line=line).by("address")
    assert addresses["threads"].tolist() == [1, 1]
    one = profile.filter(address=addresses["address"][0])
    assert {access.field for access in one.findings[0].accesses} == {addresses["field"][0]}
    assert profile.filter(object="slots").by("object")["object"].tolist() == ["slots"]


@pytest.mark.sampling
def test_counts_that_a_filter_hides_are_missing(saved):
    instructions = hwcount.load(saved).filter(object="slots").instructions
    assert instructions["false"].sum() > 0
    assert instructions[["cold", "accesses"]].isna().all(axis=None)


@pytest.mark.sampling
def test_annotate(saved):
    text = cli("report", saved, "--annotate", "--function", "write_together").stdout
    assert re.search(rf"\d +{HOT_LINE} \| +PHASE\(slots\[me\] \+= i\).*<- slots\[[01]\]", text)
    assert re.search(rf"\d +{HOT_LINE} +[0-9a-f]+  [a-z]+ .*<- slots\[[01]\]", text), text
    assert "read_together in" not in text
    bare = cli("report", saved, "--annotate", "--no-source-text").stdout
    assert "PHASE" not in bare and "<- slots[" in bare


@pytest.mark.sampling
def test_lock_goes_with_its_caller(compiled):
    profile = hwcount.sharing([compiled("true_mutex.c", "-O2")])
    caller = profile.findings[0].accesses[0]
    name = caller.callers[-1].function if caller.callers else caller.function
    assert profile.filter(function=name).findings[0].count > 0.8 * profile.findings[0].count


def test_time(late_sharing):
    early, late = late_sharing.filter(time=(None, 0.5)), late_sharing.filter(time=(0.5, None))
    assert (early.verdict, late.verdict) == ("clean", "false_sharing")
    assert early.total + late.total == late_sharing.total
    assert late.findings[0].share > 0.95 > 0.55 > late_sharing.findings[0].share


def test_one_thread_still_shows_its_rival(late_sharing):
    one = late_sharing.filter(thread=102)
    top = one.findings[0]
    assert [access.tids for access in top.accesses] == [[102]]
    assert [use.tid for use in top.line_map.threads] == [101, 102]
    assert top.advice == late_sharing.findings[0].advice
    assert [pair["taken_from"] for pair in one.to_dict()["thread_matrix"]] == [102]


def test_a_small_part_is_not_clean(late_sharing):
    assert late_sharing.filter(time=(0, 0.01)).verdict == "inconclusive"
    nothing = late_sharing.filter(address=(0, BASE))
    assert (nothing.verdict, nothing.total) == ("inconclusive", 0)
    assert all(nothing.by(key).empty for key in KEYS)
    assert nothing.samples.empty and nothing.timeline.empty
    assert "No code" in nothing.annotate()


def test_a_part_saves_the_whole(late_sharing, tmp_path):
    late_sharing.filter(thread=101).save(tmp_path / "run.hwc")
    assert hwcount.load(tmp_path / "run.hwc").total == late_sharing.total


def test_command_line(late_sharing, tmp_path):
    late_sharing.save(path := tmp_path / "run.hwc")
    words = ("--by", "cache-line", "--time", "0.5,", "--thread", "101", "--json", tmp_path / "j")
    result = cli("report", path, *words, "--fail-on", "false")
    document = json.loads((tmp_path / "j").read_text())
    assert result.returncode == 1
    assert document["filters"] == ["thread 101", "0.5 s to the end"]
    assert [row["cache_line"] for row in document["by"]["rows"]] == [hex(BASE)]
    assert re.search(rf"^{hex(BASE)} +data +500 ", result.stdout, re.M), result.stdout


def test_source_text_stays_text(late_sharing):
    assert "[red]?[2J" in late_sharing.annotate()


def test_hardware_samples():
    profile = hwcount.load(shared_data("perf-data/memory/c2c-coffeelake-false-sharing.data"))
    assert profile.by("node")["hitm"].sum() == profile.by("cache_line")["hitm"].sum() == 299
    assert "(not recorded)" in profile.annotate()


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["--function", "wrok"], "no function wrok was seen; try work"),
        (["--thread", "7"], "no thread 7 was seen; try 10"),
        (["--object", "x"], "no object x was seen; try data"),
        (["--address", "here"], "not an address"),
        (["--address", "0x20,0x10"], "higher end"),
        (["--time", "2,1"], "later end"),
        (["--by", "colour"], "the keys are function,"),
    ],
)
def test_bad_choice(late_sharing, tmp_path, capsys, words, message):
    from hwcount.cli import main

    late_sharing.save(tmp_path / "run.hwc")
    with pytest.raises(SystemExit, check=lambda end: end.code == 2):
        raise SystemExit(main(["report", str(tmp_path / "run.hwc"), *words]))
    assert message in capsys.readouterr().err


def test_mistyped_filter_loses_no_recording(tmp_path):
    result = cli("sharing", "-o", tmp_path / "run.hwc", "--function", "nowhere", "--", "true")
    assert (result.returncode, hwcount.load(tmp_path / "run.hwc").status) == (125, 0)
