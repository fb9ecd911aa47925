"""Filters, from Python and from `hwcount report`."""

import json
import re

import numpy as np
import pytest
from synthetic import BASE, MS, analysed, recording

import hwcount
from hwcount.cli import main
from hwcount.defaults import KEYS


@pytest.fixture(scope="module")
def late_sharing():
    """Two threads keep to their own lines for half a second, and then share one."""

    def behaviour(thread, times, random):
        return np.where(times < 500 * MS, 4096 + 64 * thread, 8 * thread)

    return analysed(recording(behaviour))


def test_time(late_sharing):
    early = late_sharing.filter(time=(None, 0.5))
    late = late_sharing.filter(time=(0.5, None))
    assert (early.verdict, late.verdict) == ("clean", "false_sharing")
    assert early.total + late.total == late_sharing.total
    assert late.findings[0].share > 0.95
    assert late_sharing.findings[0].share < 0.55


def test_one_thread_still_shows_the_other(late_sharing):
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


def test_command_line(late_sharing, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    late_sharing.save("run.hwc")
    choice = ["--by", "cache-line", "--time", "0.5,", "--thread", "101"]
    assert main(["report", "run.hwc", *choice, "--json", "run.json", "--fail-on", "false"]) == 1
    document = json.loads((tmp_path / "run.json").read_text())
    printed = capsys.readouterr().out
    assert document["filters"] == ["thread 101", "0.5 s to the end"]
    assert [row["cache_line"] for row in document["by"]["rows"]] == [hex(BASE)]
    assert re.search(rf"^{hex(BASE)} +data +500 ", printed, re.M), printed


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
    late_sharing.save(tmp_path / "run.hwc")
    with pytest.raises(SystemExit, check=lambda end: end.code == 2):
        raise SystemExit(main(["report", str(tmp_path / "run.hwc"), *words]))
    assert message in capsys.readouterr().err
