"""The model cannot follow a line through two mappings, so such a run is not called clean."""

from functools import partial

import pytest
from source_support import causes, on_each_feed
from support import PROGRAMS


def shared_memory_doubts(profile):
    assert profile.status == 0
    return [doubt.message for doubt in profile.doubts if doubt.cause == "shared_memory"]


MEMORY_NAMES = {
    "anonymous": "anonymous shared memory",
    "file": "/counters",
    "memfd": "/memfd:counters",
    "posix": "/dev/shm/counters",
    "sysv": "System V shared memory",
}


@pytest.fixture
def mapped(exactly, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return partial(exactly, PROGRAMS / "shared_mappings.c")


@on_each_feed(
    ("memory", "place", "users"),
    [
        *((memory, "anywhere", "fork") for memory in MEMORY_NAMES),
        ("memfd", "anywhere", "twice"),
        ("anonymous", "freed", "fork"),
        ("anonymous", "reserved", "fork"),
        ("anonymous", "unmapped", "fork"),
        ("memfd", "moved", "fork"),
        ("memfd", "unseen", "fork"),
        ("sysv", "reserved", "fork"),
    ],
    emulated_in_ci=1,
)
def test_a_line_that_is_used_through_two_mappings_is_a_doubt(mapped, memory, place, users):
    profile = mapped(memory, place, users)
    (message,) = shared_memory_doubts(profile)
    assert (profile.verdict, len(profile.doubts)) == ("inconclusive", 1)
    assert "several processes" in message and "--source timer" in message
    assert MEMORY_NAMES[memory] in message


@on_each_feed(emulated_in_ci=0)
def test_a_line_that_is_shared_across_exec_is_a_doubt(mapped, feed):
    expected = "unseen_code" if feed == "emulated" else "shared_memory"
    assert expected in causes(mapped("memfd", "anywhere", "exec"))


@on_each_feed(
    ("memory", "place"),
    [("file", "anywhere"), ("sysv", "freed"), ("memfd", "unseen")],
    emulated_in_ci=0,
)
def test_writing_alone_to_memory_with_a_name_is_a_doubt(mapped, memory, place):
    profile = mapped(memory, place, "alone")
    (message,) = shared_memory_doubts(profile)
    assert causes(profile) == ["shared_memory"]
    assert MEMORY_NAMES[memory] in message and "not seen" in message


@on_each_feed(
    ("memory", "place", "users"),
    [
        ("anonymous", "anywhere", "apart"),
        ("anonymous", "freed", "apart"),
        ("anonymous", "anywhere", "alone"),
        ("file", "freed", "readers"),
        ("file", "unmapped", "readers"),
    ],
    emulated_in_ci=0,
)
def test_shared_memory_that_cannot_be_contended_is_no_doubt(mapped, memory, place, users):
    profile = mapped(memory, place, users)
    assert not shared_memory_doubts(profile) and not profile.findings
    assert profile.samples.query("function == 'work'").reads.sum() > 0
