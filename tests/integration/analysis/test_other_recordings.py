"""Totals, filters and the timeline, on a real perf.data and on a run of the command line."""

import pytest
from support import cli, shared_data

import hwcount


@pytest.fixture(scope="module")
def from_perf():
    return hwcount.load(shared_data("perf-data/memory/c2c-coffeelake-false-sharing.data"))


def test_totals_of_hardware_samples(from_perf):
    assert from_perf.by("node")["hitm"].sum() == from_perf.by("cache_line")["hitm"].sum() == 299
    assert "(not recorded)" in from_perf.annotate()


def test_timeline_of_hardware_samples(from_perf):
    timeline = from_perf.timeline
    assert timeline["accesses"].sum() == from_perf.samples["address"].count()
    assert set(timeline["access_class"]) & {"read_write_few", "read_write_many"}


def test_mistyped_filter_loses_no_recording(tmp_path):
    result = cli("sharing", "-o", tmp_path / "run.hwc", "--function", "nowhere", "--", "true")
    assert result.returncode == 125
    assert hwcount.load(tmp_path / "run.hwc").status == 0
