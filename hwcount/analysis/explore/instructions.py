"""Totals for each instruction."""

from typing import Any

import numpy as np

from hwcount._util.columns import Column
from hwcount.analysis.classify.exact import counts_by_code
from hwcount.analysis.classify.hardware import from_other_cores
from hwcount.analysis.classify.rules import FALSE, TRUE
from hwcount.analysis.classify.sampled import Classes
from hwcount.analysis.results import Instruction
from hwcount.analysis.verdict.accesses import own_frame
from hwcount.data.recording import Recording


def _sampled_counts(recording: Recording, classes: Classes) -> dict[str, Column]:
    samples, accesses = recording.samples, recording.accesses
    code = {
        "samples": samples.code,
        "false": accesses.code[accesses.charged & (classes.of_access == FALSE)],
        "true": accesses.code[accesses.charged & (classes.of_access == TRUE)],
    }
    if recording.catalogue.run.capabilities.hitm:
        code["hitm"] = samples.code[from_other_cores(recording, np.arange(len(samples)))]
    return {
        name: np.bincount(c, minlength=len(recording.catalogue.code)) for name, c in code.items()
    }


def instruction_counts(recording: Recording, classes: Classes) -> dict[str, Column]:
    """By code number, under the names of the counts that the source knows."""
    return counts_by_code(recording) if recording.model else _sampled_counts(recording, classes)


def instructions(recording: Recording, classes: Classes) -> list[Instruction]:
    """The most contended first."""
    catalogue, counts = recording.catalogue, instruction_counts(recording, classes)
    sharing, busy = counts["false"] + counts["true"], sum(counts.values(), counts["true"] * 0)
    order = np.lexsort((-busy, -sharing))
    rows = []
    for number in order[(busy + sharing)[order] > 0].tolist():
        code, place = catalogue.code[number], own_frame(catalogue, number)[:3]
        own: dict[str, Any] = {name: int(column[number]) for name, column in counts.items()}
        rows.append(
            Instruction(code.ip, *place, code.module, code.offset, own.pop("samples", None), **own)
        )
    return rows
