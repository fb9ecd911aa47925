"""The hardware source, on this machine as it is."""

import os

import pytest
from support import PROGRAMS, cli, marked_lines

import hwcount
from hwcount.kernel.perf.attr import DUMMY, TYPE_SOFTWARE, Attr
from hwcount.kernel.perf.pmus import core_pmus
from hwcount.sources.live import hardware, hardware_events
from hwcount.sources.live.sampler import SIDEBAND, USER_MODE, Sampler, in_ring


@pytest.mark.perf_events
def test_without_a_pmu_auto_has_no_note_and_hardware_fails():
    if core_pmus():
        pytest.skip("this machine has a PMU")
    assert not any("PMU" in note for note in hwcount.sharing(["true"]).notes)
    result = cli("sharing", "--source", "hardware", "true")
    assert (result.returncode, "no hardware PMU" in result.stderr) == (125, True)


@pytest.mark.perf_events
def test_live_ring_with_page_faults_in_the_place_of_loads(compiled, monkeypatch):
    layout = hardware_events.memory_sample_type()
    faults = in_ring(Attr(TYPE_SOFTWARE, 2, USER_MODE, period=1), layout)
    groups = [[in_ring(DUMMY, layout, SIDEBAND)], [faults]]
    sampler = Sampler("pebs", hardware_events.PEBS_CAPABILITIES, lambda cpu: groups, keeps_all=True)
    monkeypatch.setattr(hardware, "hardware_sampler", lambda *_: sampler)
    # Enough to go round a ring several times.
    profile = hwcount.sharing([compiled(PROGRAMS / "toucher.c", "-O1"), "30000", "1"])
    (line,) = marked_lines(PROGRAMS / "toucher.c", "touched")
    touched = profile.samples.query(f"line == {line}")
    assert (profile.source, len(touched) + profile.lost) == ("pebs", pytest.approx(30000, abs=9))
    assert set(touched.address % os.sysconf("SC_PAGESIZE")) == {0}
    assert touched.address.is_unique
    assert (set(touched["size"]), set(touched.op)) == ({1}, {"write"})


@pytest.mark.sampling
def test_on_real_hardware(compiled):
    try:
        profile = hwcount.sharing([compiled("false_struct_fields.c", "-O2")], source="hardware")
    except hwcount.SourceUnavailable as error:
        pytest.skip(str(error))
    assert (profile.verdict, profile.findings[0].object.name) == ("false_sharing", "stats")
