"""Timing commands on a noisy machine."""

import statistics
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import NamedTuple

PROGRAMS = Path(__file__).with_name("programs")
LAUNCHER = (sys.executable, "-S", PROGRAMS / "launcher.py")


class Outcome(NamedTuple):
    text: bytes
    started: float  # on CLOCK_MONOTONIC
    ended: float
    megabytes: float  # peak resident memory
    cpu_seconds: float

    @property
    def output(self):
        """The numbers that the command printed."""
        return list(map(float, self.text.split()))


def measure(*command):
    with tempfile.NamedTemporaryFile("r") as figures:
        words = (*LAUNCHER, figures.name, *command)
        result = subprocess.run(list(map(str, words)), capture_output=True)
        assert result.returncode == 0, result.stderr
        return Outcome(result.stdout, *map(float, figures.read().split()))


def median_ratio(first, second, pairs):
    """Of two functions that each give a figure. They take turns, so noise falls on both."""
    return statistics.median(first() / second() for _ in range(pairs))
