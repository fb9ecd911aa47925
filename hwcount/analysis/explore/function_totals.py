"""Totals by function from a summary's instructions, for when the recordings are not at hand."""

from collections import defaultdict
from collections.abc import Sequence
from typing import Any

from hwcount.analysis.explore.function_names import FunctionNames
from hwcount.analysis.explore.grouping import Grouping
from hwcount.analysis.results import PRIVATE_MISSES, SHARING_MISSES, Instruction, Summary


def _total(instructions: list[Instruction], count_name: str) -> int | None:
    counts = [getattr(instruction, count_name) for instruction in instructions]
    return None if None in counts else sum(counts)


def function_totals(
    summary: Summary, count_names: Sequence[str], functions: FunctionNames, limit: int
) -> Grouping:
    """Returns the `limit` costliest functions. A count that some instruction lacks is None."""
    members: dict[tuple[str, str | None], list[Instruction]] = defaultdict(list)
    for one in summary.instructions:
        members[functions.of(one.function, one.module, one.offset), one.file].append(one)
    rows: list[dict[str, Any]] = [
        {"function": function, "file": file} | {name: _total(own, name) for name in count_names}
        for (function, file), own in members.items()
    ]
    ranking = (SHARING_MISSES, PRIVATE_MISSES, count_names)
    rows.sort(key=lambda row: [-sum(row.get(name) or 0 for name in names) for names in ranking])
    columns = ["function", "file", *count_names]
    return Grouping("function", columns, 2, rows[:limit], len(rows), summary.single_threaded)
