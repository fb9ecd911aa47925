"""Timing commands on a noisy machine."""

import os
import statistics
import subprocess
import time
from pathlib import Path
from typing import NamedTuple

PROGRAMS = Path(__file__).with_name("programs")


class Outcome(NamedTuple):
    text: bytes
    started: float  # on CLOCK_MONOTONIC
    ended: float
    megabytes: float  # peak resident memory

    @property
    def output(self):
        """The numbers that the command printed."""
        return list(map(float, self.text.split()))


def measure(*command):
    started = time.monotonic()
    with subprocess.Popen(
        list(map(str, command)), stdout=subprocess.PIPE, stderr=subprocess.DEVNULL
    ) as process:
        output = process.stdout.read()
        _, status, usage = os.wait4(process.pid, 0)
        process.returncode = status
    assert status == 0, command
    return Outcome(output, started, time.monotonic(), usage.ru_maxrss / 1024)


def median_ratio(first, second, pairs):
    """Of two functions that each give a figure. They take turns, so noise falls on both."""
    return statistics.median(first() / second() for _ in range(pairs))
