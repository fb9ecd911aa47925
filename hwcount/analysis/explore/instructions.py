"""Totals for each instruction."""

from typing import Any

import numpy as np

from hwcount._util.columns import Column
from hwcount.analysis.results import PRIVATE_MISSES, Instruction
from hwcount.analysis.verdict.accesses import source_location
from hwcount.analysis.views import View


def private_misses(counts: dict[str, Column]) -> Column:
    """Returns each row's cold, capacity and conflict misses together, as far as they are known."""
    known = (counts[name] for name in PRIVATE_MISSES if name in counts)
    return sum(known, np.zeros(len(counts["false"]), np.int64))


def costliest_first(counts: dict[str, Column]) -> Column:
    """Returns the rows that have any count, ordered by their sharing, then by their other misses,
    and then by all counts."""
    sharing = counts["false"] + counts["true"]
    activity = np.sum(list(counts.values()), axis=0)
    order = np.lexsort((-activity, -private_misses(counts), -sharing))
    return order[: np.count_nonzero(activity)]


def list_instructions(view: View) -> list[Instruction]:
    """Returns the instructions that were seen, the costliest first."""
    catalogue = view.recording.catalogue
    counts = view.evidence.counts_by_instruction(view.classes)
    order = costliest_first(counts)
    columns = [column[order].tolist() for column in counts.values()]
    instructions = []
    for number, *values in zip(order.tolist(), *columns, strict=True):
        code = catalogue.code[number]
        location = source_location(catalogue, number)
        own_counts: dict[str, Any] = dict(zip(counts, values, strict=True))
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
