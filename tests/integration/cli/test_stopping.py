"""Signals that reach hwcount after the program has ended."""

import signal
import sys

import pytest
from support import run

import hwcount

# The signals come from within a stage, so that the test need not guess when that runs.
SCRIPT = """
import os, signal, sys
from importlib import import_module
from hwcount.cli import main

module, name, number = import_module(sys.argv[1]), sys.argv[2], int(sys.argv[3])
stage = getattr(module, name)

def interrupted(*arguments, **options):
    for _ in range(3):
        os.kill(os.getpid(), number)
    return stage(*arguments, **options)

signal.signal(signal.SIGINT, signal.default_int_handler)
signal.signal(signal.SIGHUP, signal.SIG_DFL)
setattr(module, name, interrupted)
sys.exit(main(sys.argv[4:]))
"""
WORK = ("sh", "-c", "i=0; while [ $i -lt 30000 ]; do i=$((i+1)); done")


def stopped(module, stage, number, *arguments):
    result = run(sys.executable, "-c", SCRIPT, module, stage, int(number), *arguments, check=False)
    assert (result.returncode, "Traceback" in result.stderr) == (128 + number, False), result.stderr
    assert f"stopped by {number.name}" in result.stderr
    return result.stderr


@pytest.mark.parametrize(
    ("module", "stage", "number"),
    [
        ("hwcount.sources.live.session", "assemble", signal.SIGINT),
        ("hwcount.profiling.naming", "symbolize", signal.SIGTERM),
        ("hwcount.profiling.api", "write_recording", signal.SIGHUP),
        ("hwcount.profiling.api", "classify_recording", signal.SIGTERM),
    ],
)
def test_the_samples_are_saved(module, stage, number, tmp_path):
    said = stopped(module, stage, number, "sharing", "-o", tmp_path / "run.hwc", *WORK)
    assert f"hwcount report {tmp_path / 'run.hwc'}" in said
    assert hwcount.load(tmp_path / "run.hwc").total > 0


def test_the_counts_are_saved(tmp_path):
    command = ("stat", "-o", tmp_path / "run.hwc", *WORK)
    stopped("hwcount.counting.api.commands", "_with_regions", signal.SIGTERM, *command)
    assert hwcount.load(tmp_path / "run.hwc")["TASK_CLOCK"] > 0


def test_the_loss_is_stated_where_nothing_was_to_be_saved():
    said = stopped("hwcount.profiling.naming", "symbolize", signal.SIGINT, "sharing", "true")
    assert "Nothing was saved" in said


def test_an_earlier_file_is_not_taken_for_this_run(tmp_path):
    hwcount.sharing(["true"], output=tmp_path / "run.hwc")
    command = ("sharing", "-o", tmp_path / "run.hwc", "touch", tmp_path / "ran")
    said = stopped("hwcount.profiling.api", "choose_source", signal.SIGTERM, *command)
    assert "Nothing was saved" in said and not (tmp_path / "ran").exists()


def test_a_failed_save_keeps_the_result():
    with pytest.raises(hwcount.OutputError, match="No space left") as failure:
        hwcount.sharing(["sh", "-c", "exit 3"], output="/dev/full")
    assert failure.value.result.status == 3
