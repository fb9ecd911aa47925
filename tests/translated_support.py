"""Helpers for the tests of the translated source."""

import os
import re
import tempfile
from functools import cache
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pytest
from support import output_of

import hwcount
from hwcount.kernel.process.interrupts import Interrupts
from hwcount.launch.translated import why_not_translated
from hwcount.sources.base import Launch, SourceRequest
from hwcount.sources.choose import choose_source

needs_translator = pytest.mark.skipif(
    why_not_translated() is not None, reason=str(why_not_translated())
)


@cache
def cpu_flags():
    return set(re.search(r"^flags.*", Path("/proc/cpuinfo").read_text(), re.M)[0].split())


class Translated(NamedTuple):
    status: int
    output: str
    doubts: str
    counts: list[int]  # of the accesses of each instruction in each thread


def _counts(totals):
    """An instruction has a row for each of the translated blocks that hold it."""
    _, places = np.unique(totals.thread.astype(np.int64) << 32 | totals.code, return_inverse=True)
    return np.bincount(places, totals.accesses).astype(np.int64).tolist()


def translated(*command, timeout=60):
    """Runs a command under the translator, and leaves out the naming and the analysis."""
    command = list(map(str, command))
    source = choose_source(SourceRequest("translated", command))
    with tempfile.TemporaryFile() as printed, Path(os.devnull).open() as nothing:
        streams = [nothing.fileno(), printed.fileno(), printed.fileno()]
        launch = Launch(command, streams=streams, timeout=timeout)
        capture = source.run(launch, lambda *_: None, Interrupts())
        printed.seek(0)
        output = printed.read().decode()
    doubts = " ".join(doubt.message for doubt in capture.run.doubts)
    return Translated(capture.run.status, output, doubts, _counts(capture.model.instruction_totals))


def modelled(*command, timeout=60, events=("TOT_INS", "BR_TKN", "HITM", "TLB_DM")):
    """Runs a command under the counting model. Its doubts are the notes on what was not seen."""
    counts, output = output_of(
        hwcount.stat, *command, events=events, source="model", timeout=timeout
    )
    unseen = " ".join(note for note in counts.notes if "did not see" in note)
    return Translated(counts.status, output, unseen, list(counts.values()))
