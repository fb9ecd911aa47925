"""A source that is only a class and an entry in the table gets a whole report."""

from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest

import hwcount
from hwcount.data.access_ops import WRITE
from hwcount.data.capabilities import Capabilities, Evidence
from hwcount.data.run import Thread
from hwcount.data.tables import Accesses, RunIntervals, Samples
from hwcount.process_map.address_spaces import Processes, parse_mapping
from hwcount.process_map.capture import Capture
from hwcount.process_map.heap_blocks import HeapObservations
from hwcount.process_map.modules import Modules
from hwcount.sources.base import Source, describe_run
from hwcount.sources.choose import SOURCE_TABLE

PID, ADDRESS = 100, 0x7000_0000
SAMPLES, PERIOD_NS = 2000, 1_000_000
RUN_NS = SAMPLES // 2 * PERIOD_NS


class MadeUpSource(Source):
    """It runs nothing, and claims that two threads wrote to neighbouring words for a second."""

    name = "made-up"
    capabilities = Capabilities(Evidence.CLOCK_SAMPLES)

    def __init__(self):
        self.launches = []

    def run(self, launch, progress, interrupts):
        self.launches.append(launch)
        seconds = RUN_NS / 1e9
        target = SimpleNamespace(
            command=list(launch.argv), status=0, user_seconds=2 * seconds, notes=[], doubts=[]
        )
        run = describe_run(self.name, self.capabilities, target, seconds, 2, ["It is made up."])

        processes = Processes()
        heap = parse_mapping(f"{ADDRESS:x}-{ADDRESS + 4096:x} rw-p 0 0:0 0 [heap]")
        processes.begin(PID, 0, [heap])
        modules = Modules(processes, [], open_image=lambda mapping: None)

        numbers = np.arange(SAMPLES, dtype=np.int32)
        threads = numbers % 2
        times = np.sort(np.random.default_rng(0).integers(RUN_NS, size=SAMPLES))
        zeros = np.zeros(SAMPLES, np.int32)
        always = np.ones(SAMPLES, bool)
        code = modules.locate(zeros, np.full(SAMPLES, 0x401000, np.uint64), times)
        no_rows = np.zeros(0, np.int64)
        return Capture(
            run=replace(run, typical_gap_ns=PERIOD_NS),
            start=0,
            threads=[Thread(PID, 101), Thread(PID, 102)],
            samples=Samples(times, threads, threads, code, callers=zeros, understood=always),
            accesses=Accesses(
                sample=numbers,
                code=code,
                address=(ADDRESS + 8 * threads).astype(np.uint64),
                size=np.full(SAMPLES, 8, np.uint16),
                op=np.full(SAMPLES, WRITE, np.uint8),
                charged=always,
            ),
            run_intervals=RunIntervals(
                np.array([0, 1], np.int32), np.zeros(2, np.int64), np.full(2, RUN_NS)
            ),
            modules=modules,
            call_chains=[()],
            spaces=processes.spaces,
            sample_spaces=zeros,
            stack_pointers=zeros.astype(np.uint64),
            heap_observations=HeapObservations(no_rows, no_rows, no_rows, no_rows, no_rows),
            allocation_chains={},
        )


@pytest.fixture(autouse=True)
def source(monkeypatch):
    made_up = MadeUpSource()
    monkeypatch.setitem(SOURCE_TABLE, "made-up", lambda request: made_up)
    return made_up


def test_it_is_analysed_saved_and_reported(tmp_path):
    profile = hwcount.sharing(["a.out"], source="made-up", output=tmp_path / "run.hwc")
    assert (profile.source, profile.verdict) == ("made-up", "false_sharing")
    assert {access.address for access in profile.findings[0].accesses} == {ADDRESS, ADDRESS + 8}
    assert "made-up source" in str(profile) and "It is made up." in profile.to_html()
    assert hwcount.load(tmp_path / "run.hwc").to_dict() == profile.to_dict()


def test_what_it_does_not_define_is_refused():
    refusal = "the made-up source must start the program"
    with pytest.raises(hwcount.UsageError, match=refusal):
        hwcount.sharing(pid=PID, source="made-up")
    with pytest.raises(hwcount.UsageError, match=refusal), hwcount.sharing(source="made-up"):
        pass


def test_confirming_runs_it_free_and_pinned_by_turns(source, monkeypatch):
    monkeypatch.delenv("OMP_WAIT_POLICY", raising=False)
    monkeypatch.setattr("hwcount.profiling.api.choose_confirm_source", lambda request: source)
    profile = hwcount.sharing(["a.out"], source="made-up", confirm=True)
    runs = profile._view.recording.catalogue.confirm_runs
    assert [run.pinned for run in runs] == [False, True] * 3
    # Without this, OpenMP's barriers would spin away the time of a pinned run.
    policies = [(launch.environment or {}).get("OMP_WAIT_POLICY") for launch in source.launches[1:]]
    assert policies == [None, "passive"] * 3
