"""The timeline, `filter`, `by` and `annotate`, on a real program with three phases."""

import itertools
import re

import pytest
from support import PROGRAMS, marked_lines, program_for

import hwcount
from hwcount.cli import main
from hwcount.defaults import KEYS

pytestmark = pytest.mark.sampling

(HOT_LINE,) = marked_lines(PROGRAMS / "phases.c", "contended")


@pytest.fixture(scope="module", params=["timer", "compiled"], ids=["sampled", "exact"])
def saved(request, tmp_path_factory):
    """The program is gone by the time of the reports."""
    folder = tmp_path_factory.mktemp("phases")
    program = program_for(request.param, PROGRAMS / "phases.c", folder)
    hwcount.sharing([program]).save(folder / "run.hwc")
    program.unlink()
    return folder / "run.hwc"


@pytest.fixture(scope="module")
def profile(saved):
    return hwcount.load(saved)


def classes_in_order(timeline):
    """Returns each slot's busiest class, less any that only lies briefly between two phases."""
    busiest = timeline.loc[timeline.groupby("slot")["accesses"].idxmax(), "access_class"]
    lasting = [name for name, slots in itertools.groupby(busiest) if len(list(slots)) > 2]
    return [name for name, _ in itertools.groupby(lasting)]


def test_timeline(profile):
    phases = ["read_write_one", "read_only_few", "read_write_few"]
    assert classes_in_order(profile.timeline) == phases
    assert classes_in_order(profile.filter(function="read_together").timeline) == ["read_only_few"]
    assert profile.to_dict()["timeline"] == profile.timeline.to_dict("records")


def test_every_key_adds_up(profile):
    false = profile.instructions["false"].sum()
    assert {key: profile.by(key)["false"].sum() for key in KEYS} == dict.fromkeys(KEYS, false)
    assert profile.by("function")["function"][0] == "write_together"
    assert profile.by("source line")["line"][0] == HOT_LINE
    assert set(profile.by("field")["field"][:2]) == {"slots[0]", "slots[1]"}
    assert "slots" in profile.by("page")["object"][0]


def test_from_function_to_address(profile):
    assert not profile.filter(function="work_alone").findings
    hot = profile.filter(function="write_*")
    line = hot.by("cache_line")["cache_line"][0]
    assert int(line, 16) == profile.findings[0].cache_lines[0]
    addresses = hot.filter(cache_line=line).by("address")
    assert addresses["threads"].tolist() == [1, 1]
    one = profile.filter(address=addresses["address"][0])
    assert {access.field for access in one.findings[0].accesses} == {addresses["field"][0]}
    assert profile.filter(object="slots").by("object")["object"].tolist() == ["slots"]


def test_counts_that_a_filter_hides_are_missing(profile):
    instructions = profile.filter(object="slots").instructions
    assert instructions["false"].sum() > 0
    assert instructions[["cold", "accesses"]].isna().all(axis=None)


def test_annotate(saved, capsys):
    main(["report", str(saved), "--annotate", "--function", "write_together"])
    text = capsys.readouterr().out
    assert re.search(rf"\d +{HOT_LINE} \| +PHASE\(slots\[me\] \+= i\).*<- slots\[[01]\]", text)
    assert re.search(rf"\d +{HOT_LINE} +[0-9a-f]+  [a-z]+ .*<- slots\[[01]\]", text), text
    assert "read_together in" not in text

    main(["report", str(saved), "--annotate", "--no-source-text"])
    text = capsys.readouterr().out
    assert "PHASE" not in text
    assert "<- slots[" in text
