"""Each layout is advised a change whose twin was measured to gain, or none if no twin does."""

from functools import cache
from pathlib import Path

import pytest
from layout_corpus import FOLDER, LAYOUTS, build_layout, profile_layout, twin_text
from support import COMPILERS, need_source, slow_unless

import hwcount

RECORDINGS = sorted((FOLDER / "recordings").glob("*.hwc"))
QUICK_RUNS = {
    ("counters_struct.c", "timer"),
    ("slices_rows.c", "timer"),
    ("shared_counter.c", "timer"),
    ("fields_pipeline.c", "exact"),
}
ALL_RUNS = [(name, source) for name in LAYOUTS for source in ("timer", "exact")]
# Its stores do not stall, so they get too few samples for the timer to see a writer.
UNSEEN = {("barrier_flags.cpp", "timer")}


def check_advice(name, profile):
    label = LAYOUTS[name]
    if label["changes"] == ["none"] and "pattern" not in label:
        # Its false sharing is real but costs nothing. A fix may be named if that doubt is too.
        for finding in profile.findings:
            assert finding.fix.change == "none" or finding.cost == "doubtful", profile
        return
    assert profile.findings, profile
    top = profile.findings[0]
    assert top.fix.change in label["changes"] + ["none"] * label.get("marginal", False), profile
    if "name" in label:
        # Of two neighbouring objects, either may come first.
        leaders = profile.findings[: 2 if top.fix.change == "separate_objects" else 1]
        assert label["name"] in {finding.object.name for finding in leaders}, profile


@pytest.fixture(scope="module")
def program_of(tmp_path_factory):
    return cache(lambda name: build_layout(name, tmp_path_factory.mktemp("layout")))


def test_every_program_has_a_label():
    sources = {path.name for path in FOLDER.iterdir() if path.suffix in {*COMPILERS, ".rs"}}
    assert sources == set(LAYOUTS)
    assert QUICK_RUNS.issubset(ALL_RUNS)
    assert len(RECORDINGS) >= 6


def test_every_right_change_has_a_twin():
    for name, label in LAYOUTS.items():
        twins = label.get("twins", {})
        assert label["changes"] == ["none"] or set(label["changes"]) <= set(twins), name
        for change in twins:
            assert twin_text(name, change) != (FOLDER / name).read_text()


@pytest.mark.parametrize("path", RECORDINGS, ids=lambda path: path.stem)
def test_saved_run_of_more_threads(path):
    stem, threads = path.name.split(".")[0].split("-")
    (name,) = (name for name in LAYOUTS if Path(name).stem == stem)
    profile = hwcount.load(path)
    check_advice(name, profile)
    tids = {tid for found in profile.findings for access in found.accesses for tid in access.tids}
    assert 3 <= len(tids) <= int(threads)


@pytest.mark.sampling
@pytest.mark.parametrize(
    ("name", "source"), [slow_unless(run in QUICK_RUNS, *run) for run in ALL_RUNS]
)
def test_program(program_of, name, source):
    if source == "exact":
        need_source("translated")
    profile = profile_layout(name, program_of(name), source)
    if profile.findings or (name, source) not in UNSEEN:
        check_advice(name, profile)
