"""The back-end interface: a made-up back end beside perf, and getrusage standing in for perf."""

import os
from dataclasses import replace

import pytest
from page_faults import PAGES, about, touch

import hwcount
from hwcount.counting import plan
from hwcount.counting.backends import perf, rusage
from hwcount.counting.backends.base import (
    Backend,
    CommandCounters,
    Counter,
    PlannedEvent,
    ProcessReadings,
    Term,
)
from hwcount.counting.probe import ProbeResult, try_group
from hwcount.events import cores
from hwcount.kernel.perf.counters import CounterReading, rusage_spec
from hwcount.kernel.process.rusage import UsageFigure

pytestmark = pytest.mark.perf_events
EACH_THREAD, WHOLE = CounterReading(5, 0, 0), CounterReading(7, 0, 0)


class MadeUpCounters(CommandCounters):
    """Serves for a process and for a command, and logs what is asked of it."""

    includes_children = False

    def __init__(self, log, tids=()):
        self._log = log
        self.tids = tids
        self.notes = ["The process is made up."]

    def start(self, tids):
        self._log.append("start")

    def poll(self):
        pass

    def stop(self):
        pass

    def read(self):
        return ProcessReadings([WHOLE], {tid: [EACH_THREAD] for tid in self.tids})

    def add_thread(self, tid, inherit, before_exec):
        self._log.append(("add_thread", inherit, before_exec))

    def end_thread(self, tid):
        self._log.append("end_thread")
        return [EACH_THREAD]

    def total(self, rusage):
        return [WHOLE]

    def close(self):
        self._log.append("close")


class MadeUpBackend(Backend):
    """Counts HITM, whatever the CPU's table says, as three times its one counter."""

    def __init__(self):
        self.log = []
        self.error = None

    def choose_counters(self, event):
        if event.name != "HITM":
            return None
        own = replace(event, absent=None, hybrid=False, formula="3 * MADE_UP", caveats=("made up",))
        return PlannedEvent(own, [[Term(3, Counter(self, "MADE_UP", "kernel"))]])

    def can_group(self, counters):
        return True

    def thread_spec(self, counter):
        return rusage_spec(UsageFigure.FAULTS)

    def open_process(self, groups, pid, tids, children):
        if self.error:
            raise self.error
        return MadeUpCounters(self.log, tids)

    def open_command(self, groups, command):
        command.environment["MADE_UP_STATUS"] = "9"
        return MadeUpCounters(self.log)

    def notes(self, events, pid):
        return ["HITM is made up."]


@pytest.fixture
def backend(monkeypatch):
    made_up = MadeUpBackend()
    monkeypatch.setattr(plan, "BACKENDS", (*plan.BACKENDS, made_up))
    return made_up


def test_a_process_is_counted_beside_perf(backend):
    with hwcount.count("HITM", "PAGE_FAULTS") as counts:
        touch()
    assert dict(counts) == {"HITM": 3 * WHOLE.value, "PAGE_FAULTS": about(PAGES)}
    document = counts.to_dict()
    assert {row["values"]["HITM"] for row in document["threads"]} == {3 * EACH_THREAD.value}
    assert document["scope"]["modes"] == {"HITM": "kernel", "PAGE_FAULTS": "user"}
    assert document["events"][0]["formula"] == "3 * MADE_UP"
    assert counts.caveats == {"HITM": "made up"}
    assert counts.notes == ["HITM is made up.", "The process is made up."]
    assert backend.log[-2:] == ["start", "close"]


def test_a_thread_is_counted_beside_perf(backend):
    names = ("HITM", "PAGE_FAULTS")
    with hwcount.Regions(names) as regions, hwcount.EventSet(names) as events:
        events.start()
        with hwcount.count(names, scope="thread") as block, regions("work"):
            touch()
        results = [block, events.stop(), regions["work"]]
    for counts in results:
        assert counts["HITM"] / 3 == about(PAGES)
        assert counts["PAGE_FAULTS"] == about(PAGES)


def test_a_command_is_counted_beside_perf(backend):
    counts = hwcount.stat(["sh", "-c", "exit $MADE_UP_STATUS"], events=["HITM", "PAGE_FAULTS"])
    assert (counts.status, counts["HITM"]) == (9, 3 * WHOLE.value)
    assert counts["PAGE_FAULTS"] > 0
    assert backend.log == [("add_thread", True, True), "end_thread", "close"]


def test_each_thread_of_a_command_is_reported(backend):
    counts = hwcount.stat(["sh", "-c", "/bin/true; exit"], events="HITM", per_thread=True)
    rows = counts.to_dict()["threads"]
    assert [row["values"]["HITM"] for row in rows] == [3 * EACH_THREAD.value] * 2
    assert backend.log[:2] == [("add_thread", False, True), ("add_thread", False, False)]


def test_a_back_end_that_has_no_event_is_left_alone(backend):
    with hwcount.count("PAGE_FAULTS") as counts:
        pass
    assert (backend.log, counts.notes) == ([], [])


def test_a_back_end_that_fails_to_open_leaves_no_other_open(backend):
    backend.error = OSError("made up")
    block = hwcount.count("PAGE_FAULTS", "HITM")
    before = os.listdir("/proc/self/fd")  # noqa: PTH208
    with pytest.raises(hwcount.EventUnavailable, match="cannot count"), block:
        pass
    assert len(os.listdir("/proc/self/fd")) == len(before)  # noqa: PTH208


@pytest.fixture
def minor_faults_denied(monkeypatch):
    def try_all_but_minor_faults(group):
        if any(native.name == "minor-faults" for native in group):
            return ProbeResult("it is denied", denied=True)
        return try_group(group)

    monkeypatch.setattr(perf, "try_group", try_all_but_minor_faults)
    monkeypatch.setattr(rusage, "try_group", try_all_but_minor_faults)


@pytest.mark.parametrize("scope", ["process", "thread"])
def test_one_formula_can_use_two_back_ends(minor_faults_denied, scope, tmp_path, monkeypatch):
    monkeypatch.setattr(cores, "_loaded", [])
    (tmp_path / "table.toml").write_text('preset.MIXED.exact = "2 * minor-faults - page-faults"')
    hwcount.load_events(tmp_path / "table.toml")
    backends = plan.make_plan(["MIXED"], "raise", kernel=False).groups_by_backend
    assert list(backends) == [perf.PERF, rusage.RUSAGE]
    with hwcount.count("MIXED", scope=scope) as counts:
        touch()
    assert counts["MIXED"] == pytest.approx(PAGES, rel=0.2)


def test_getrusage_does_not_stand_in_for_kernel_mode_alone(minor_faults_denied):
    with pytest.raises(hwcount.EventUnavailable, match="it is denied"):
        hwcount.count("minor-faults:k")
