"""A command, or hwcount itself, in a PID namespace."""

import json
import subprocess
import sys

import pytest
from source_support import causes
from support import (
    CORPUS,
    PROGRAMS,
    cli,
    in_pid_namespace,
    slow_unless,
)

import hwcount
from hwcount.include import build_flags

pytestmark = pytest.mark.sampling


@pytest.mark.parametrize("source", [slow_unless(False, "auto"), "signal"])
def test_a_command_in_a_pid_namespace_is_followed(sharing_program, source):
    (finding,) = hwcount.sharing([*in_pid_namespace(), sharing_program], source=source).findings
    assert "false_heap_blocks.c:" in finding.object.allocated_at
    assert finding.accesses[0].pid != 1


@pytest.mark.parametrize("source", [slow_unless(False, "auto"), "compiled"])
def test_regions_in_a_pid_namespace(source, built_for):
    program = built_for(source, PROGRAMS / "regions.c", *build_flags())
    profile = hwcount.sharing([*in_pid_namespace(), program, "phases"], source=source)
    intervals = profile._view.recording.region_intervals
    assert 1 not in intervals.pid and set(intervals.pid) <= set(profile.samples.pid)


@pytest.mark.parametrize("source", ["signal", "compiled"])
def test_a_pid_namespace_with_its_own_proc_is_named(source, built_for):
    program = built_for(source, CORPUS / "false_bytes.c")
    profile = hwcount.sharing([*in_pid_namespace("--mount-proc"), program], source=source)
    assert (profile.status, causes(profile)[0]) == (0, "pid_namespace")
    assert "PID namespace" in profile.notes[0] and "too short" not in " ".join(profile.notes)


@pytest.mark.parametrize("source", ["auto", slow_unless(False, "signal")])
def test_hwcount_in_a_pid_namespace_under_the_outer_proc(sharing_program, source):
    result = cli(
        "sharing", f"--source={source}", "--json=-", sharing_program, wrapper=in_pid_namespace()
    )
    (finding,) = json.loads(result.stdout)["findings"]
    assert "false_heap_blocks.c:" in finding["object"]["allocated_at"]


@pytest.mark.perf_events
def test_a_block_in_a_pid_namespace_under_the_outer_proc():
    code = (
        "import hwcount, threading\n"
        "threading.Thread(target=threading.Event().wait, daemon=True).start()\n"
        "with hwcount.count('PAGE_FAULTS') as counts: pass\n"
        "print([row['tid'] for row in counts.to_dict()['threads']])"
    )
    command = [*in_pid_namespace(), sys.executable, "-c", code]
    assert json.loads(subprocess.check_output(command)) == [1, 2]
