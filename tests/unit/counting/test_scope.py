"""Counts say which threads and modes they cover."""

import subprocess

import pytest
from support import TESTS, cli_in_process

import hwcount

OLD = TESTS / "recordings/1/counts.hwc"
pytestmark = pytest.mark.perf_events


def assert_says(counts, words):
    for printed in (repr(counts), counts._repr_html_()):
        assert f"Scope: {words}." in printed


def save_counts(path, *events):
    hwcount.stat(["true"], events=events).save(path)
    return path


def test_blocks_event_sets_and_regions():
    events, regions = hwcount.EventSet("PAGE_FAULTS"), hwcount.Regions("PAGE_FAULTS")
    events.start()
    with (
        hwcount.count("PAGE_FAULTS") as process,
        hwcount.count("PAGE_FAULTS", scope="thread") as thread,
        regions("solve"),
    ):
        pass
    for counts, extent, words in (
        (process, "process", "all threads of the process, without child processes"),
        (thread, "thread", "this thread only"),
        (events.stop(), "thread", "this thread only"),
        (regions, "regions", "each thread while it is in the region"),
        (regions["solve"], "regions", "each thread while it is in the region"),
    ):
        assert_says(counts, f"{words}; user mode only")
        assert counts.to_dict()["scope"] == {"extent": extent, "modes": {"PAGE_FAULTS": "user"}}


def test_events_that_include_the_kernel_are_named():
    with hwcount.count("TASK_CLOCK", "PAGE_FAULTS", "CTX_SWITCHES", scope="thread") as counts:
        pass
    exceptions = "user and kernel mode for TASK_CLOCK, CTX_SWITCHES"
    assert_says(counts, f"this thread only; user mode only, but {exceptions}")


def test_kernel_mode():
    try:
        block = hwcount.count("PAGE_FAULTS", "minor-faults:k", "faults:u", kernel=True)
    except hwcount.EventUnavailable as error:
        pytest.skip(str(error))
    with block as counts:
        pass
    assert list(counts.to_dict()["scope"]["modes"].values()) == [
        "user_and_kernel",
        "kernel",
        "user",
    ]


def test_commands_recordings_and_jobs(tmp_path):
    words = "all threads of the process, with child processes; user mode only"
    assert f"Scope: {words}." in cli_in_process("stat", "-e", "PAGE_FAULTS", "true").stderr
    files = [
        save_counts(tmp_path / "0.hwc", "PAGE_FAULTS"),
        save_counts(tmp_path / "1.hwc", "minor-faults"),
    ]
    assert_says(hwcount.load(files[0]), words)
    assert_says(hwcount.merge(files), words)


def test_a_running_process():
    with subprocess.Popen("cat", stdin=subprocess.PIPE) as process:
        counts = hwcount.stat(pid=process.pid, duration=0.01, events="PAGE_FAULTS")
    words = "all threads of the process, with child processes born meanwhile; user mode only"
    assert_says(counts, words)


def test_a_scope_is_never_made_up(tmp_path):
    (twin := tmp_path / "twin.hwc").symlink_to(OLD)
    for counts in (hwcount.load(OLD), hwcount.merge([OLD, twin])):
        assert_says(counts, "not recorded")
        assert counts.to_dict()["scope"] is None
    with hwcount.count("PAGE_FAULTS", scope="thread") as block:
        pass
    block.save(tmp_path / "block.hwc")
    command = save_counts(tmp_path / "command.hwc", "PAGE_FAULTS")
    for other, words in ((OLD, "not recorded"), (tmp_path / "block.hwc", "this thread only")):
        job = hwcount.merge([command, other])
        assert_says(job, "not the same for every rank")
        assert f"Rank 1: the scope is {words}" in repr(job)
