"""Totals for each instruction."""

from typing import Any

import numpy as np

from hwcount._util.columns import Column
from hwcount.analysis.results import Instruction
from hwcount.analysis.verdict.accesses import source_location
from hwcount.analysis.views import View


def most_contended_first(counts: dict[str, Column]) -> Column:
    """Returns the rows that have any count, ordered by their sharing and then by all counts."""
    sharing = counts["false"] + counts["true"]
    activity = np.sum(list(counts.values()), axis=0)
    return np.lexsort((-activity, -sharing))[: np.count_nonzero(activity)]


def list_instructions(view: View) -> list[Instruction]:
    """Returns the instructions that were seen, the most contended first."""
    catalogue = view.recording.catalogue
    counts = view.evidence.counts_by_instruction(view.classes)
    instructions = []
    for number in most_contended_first(counts).tolist():
        code = catalogue.code[number]
        location = source_location(catalogue, number)
        own_counts: dict[str, Any] = {name: int(column[number]) for name, column in counts.items()}
        own_counts.setdefault("samples", None)
        instructions.append(
            Instruction(
                ip=code.ip,
                function=location.function,
                file=location.file,
                line=location.line,
                module=code.module,
                offset=code.offset,
                **own_counts,
            )
        )
    return instructions
