"""Ten minutes under each source, all at once. Memory is read while they run."""

import json
import os
import subprocess
import time

import psutil
from measuring import LAUNCHER
from support import CORPUS, HWCOUNT, program_for

SECONDS = 600
# Each gets a quarter of the CPUs, so the timer samples four times as often as usual.
SOURCES = {"timer": ["--frequency=3988"], "signal": [], "compiled": [], "emulated": []}


def megabytes(process):
    family = psutil.Process(process.pid).children(recursive=True)
    return sum(one.memory_info().rss for one in family) / 1e6


def test_ten_minutes(figure, tmp_path):
    runs, environment = {}, os.environ | {"CORPUS_SECONDS": str(SECONDS)}
    for source, options in SOURCES.items():
        (folder := tmp_path / source).mkdir()
        program = program_for(source, CORPUS / "false_heap_blocks.c", folder)
        command = [*HWCOUNT, "sharing", f"--source={source}", *options, "--json=-", program]
        with (folder / "out").open("w") as output:
            runs[source] = subprocess.Popen(
                [*LAUNCHER, folder / "figures", *command],
                env=environment,
                stdout=output,
                stderr=subprocess.DEVNULL,
            )
    for minute, pause in ((1, 60), (10, SECONDS - 75)):
        time.sleep(pause)
        for source, process in runs.items():
            figure(
                f"long run: {source}, both processes in minute {minute}", megabytes(process), "MB"
            )
    for source, process in runs.items():
        process.wait()
        printed = (tmp_path / source / "out").read_text()
        report = json.loads(printed[printed.index("{") :])
        assert (process.returncode, report["verdict"]) == (0, "false_sharing")
        what = f"long run: {source}, peak with {report['total']:,} {report['unit']}"
        figure(what, float((tmp_path / source / "figures").read_text().split()[-1]), "MB")
