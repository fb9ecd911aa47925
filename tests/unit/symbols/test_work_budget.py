"""Naming stops after an amount of work, whatever the time, and says what it left out."""

import itertools
import time

import pytest
from replaying import Replay
from synthetic import analysed

from hwcount.symbols import work_budget
from hwcount.symbols.data import functions

NOTE = (
    "Some fields may be shown as offsets, because naming reached its limit of work. This affects "
    "only the heap, stack and mapped memory that these functions access or allocate: {}."
)


@pytest.fixture(scope="module")
def replay(tmp_path_factory):
    """Two functions update a heap block that a third allocated. `count_hits` is the busier."""
    return Replay("c-O2.chain", tmp_path_factory.mktemp("replays"))


def heap_fields(recording):
    accesses = range(len(recording.accesses))
    return {recording.field(n) for n in accesses if recording.object_of(n).storage == "heap"}


def test_a_slow_machine_gets_the_same_names(replay, monkeypatch):
    usual = replay.recording()
    hours = itertools.count(step=3600)
    with monkeypatch.context() as slow:
        for clock in ("time", "monotonic", "perf_counter", "process_time"):
            slow.setattr(time, clock, lambda: float(next(hours)))
            slow.setattr(time, f"{clock}_ns", lambda: next(hours) * 10**9)
        slowly = replay.recording()
    assert slowly.catalogue == usual.catalogue
    assert heap_fields(slowly) == {"pool->tally->hits", "pool->tally->misses"}
    assert slowly.catalogue.run.notes == []


def test_the_busiest_function_is_finished_and_the_rest_are_noted(replay, monkeypatch):
    monkeypatch.setattr(work_budget, "MAX_STEPS", 1)
    recording = replay.recording()
    named = recording.accesses.code[recording.access_paths >= 0]
    assert {recording.catalogue.code[code].frames[0].function for code in named} == {"count_hits"}
    assert recording.catalogue.run.notes == [NOTE.format("count_misses, main")]


def test_the_report_keeps_its_verdict_and_lines_and_shows_the_note(replay, monkeypatch):
    monkeypatch.setattr(work_budget, "MAX_STEPS", 0)
    monkeypatch.setattr(functions, "_MAX_NOTED_FUNCTIONS", 2)
    profile = analysed(replay.recording())
    assert profile.verdict == "false_sharing"
    assert {(a.field, a.function, a.line) for a in profile.findings[0].accesses} == {
        ("+0x0", "count_hits", 39),
        ("+0x8", "count_misses", 45),
    }
    assert NOTE.format("count_hits, count_misses and 1 more") in profile.notes


def test_globals_need_no_budget(tmp_path, monkeypatch):
    monkeypatch.setattr(work_budget, "MAX_STEPS", 0)
    recording = Replay("globals-O2.run", tmp_path).recording()
    fields = {recording.field(access) for access in range(len(recording.accesses))}
    assert (fields, recording.catalogue.run.notes) == ({"stats[0].hits", "stats[1].hits"}, [])
