"""Which of an object's fields its id names."""

from collections import Counter
from functools import cached_property
from typing import NamedTuple, TypeAlias

import numpy as np

from hwcount._util.columns import Column
from hwcount._util.plain_text import harmless
from hwcount.analysis.advice.true_sharing import names_a_lock
from hwcount.analysis.classify import thresholds
from hwcount.analysis.compare.stable_names import stable_variable
from hwcount.analysis.group_sums import busiest_groups
from hwcount.analysis.results import FieldPart
from hwcount.analysis.views import View
from hwcount.data.objects import DataObject
from hwcount.data.types import Step, is_offset, is_subscript

FieldPath: TypeAlias = tuple[str, ...]


class _Field(NamedTuple):
    variable: str
    path: FieldPath


class Fields(NamedTuple):
    paths: list[str]  # the one to show, and then those that another run might show
    parts: tuple[FieldPart, ...]


def _field_path(steps: list[Step]) -> FieldPath:
    """Returns what follows the variable, such as ("[]", ".hits")."""
    steps = steps[1:]
    while steps and steps[-1].role == "wrapped":
        steps = steps[:-1]
    path = []
    for step in steps:
        if is_offset(step):
            break
        if step.role == "count":
            path.append(".refcount")
        elif step.role != "payload":
            path.append(stable_variable(step.text).replace("->", "."))
    while path and not path[-1].strip("[]()"):  # a subscript at the end says nothing
        path.pop()
    return tuple(path)


def _paths_with_part(weights: Counter[_Field], part: float) -> list[str]:
    """Returns the paths that lead to that part of the weight, the longest first.

    None of them ends in a subscript, which would say nothing.
    """
    totals: Counter[FieldPath] = Counter({(): weights.total()})
    for (_, path), weight in weights.items():
        for length in range(1, len(path) + 1):
            if path[length - 1].strip("[]()"):
                totals[path[:length]] += weight
    enough = [path for path, total in totals.items() if total >= part * weights.total()]
    return ["".join(path) for path in sorted(enough, key=len, reverse=True)]


class FieldChooser:
    """`rows` are the contended accesses of one object."""

    def __init__(self, view: View) -> None:
        self._view = view
        self._recording = view.recording
        self._catalogue = view.recording.catalogue
        self._costs = view.evidence.weights.counts

    @cached_property
    def _objects(self) -> Column:
        return self._recording.blocks.object[self._recording.access_blocks]

    @cached_property
    def _use_counts(self) -> Column:
        """The model knows the field of a miss, but only the line of a hit."""
        counts: Column = np.maximum(self._view.evidence.use_counts().at_address, self._costs)
        return counts

    def _uses_of_the_lines(self, rows: Column) -> Column:
        """Returns all the object's accesses to the lines of these, whether contended or not."""
        addresses, line_size = self._recording.accesses.address, np.uint64(self._view.line_size)
        own = np.flatnonzero(self._objects == self._objects[rows[0]])
        own = own[np.isin(addresses[own] // line_size, addresses[rows] // line_size)]
        uses: Column = own[self._view.evidence.has_byte_address(own)]
        return uses

    def _steps(self, found: DataObject, row: int) -> list[Step]:
        """The object's own type comes first, since the pointers to it vary with the source."""
        recording, layouts, path = self._recording, self._catalogue.layouts, found.access_path
        if not path:
            return recording.steps(row)
        offset, size = recording.offset_in_block(row), int(recording.accesses.size[row])
        steps = path.steps(layouts, offset, size)
        if path.kind == "object" or not steps:
            return steps
        # The block's size says whether it is an array. How the pointer was used may not.
        is_array = (
            recording.blocks.size[recording.access_blocks[row]] >= 2 * layouts[path.layout].size
        )
        inside = steps[2:] if len(steps) > 1 and is_subscript(steps[1]) else steps[1:]
        return [steps[0], Step("[]", path.layout), *inside] if is_array else [steps[0], *inside]

    def _by_field(self, found: DataObject, rows: Column, weights: Column) -> Counter[_Field]:
        accesses = self._recording.accesses
        by_field: Counter[_Field] = Counter()
        keys = accesses.address[rows], accesses.size[rows]
        for row, weight in busiest_groups(rows, weights, *keys):
            if steps := self._steps(found, row):
                variable = stable_variable(steps[0].text.strip("(*)"))
                by_field[_Field(variable, _field_path(steps))] += weight
        return +by_field  # without the fields of no weight

    def _is_chiefly_a_lock(self, found: DataObject, rows: Column) -> bool:
        ((row, _), *_) = busiest_groups(rows, self._costs, self._recording.accesses.address[rows])
        steps = self._steps(found, row)
        types = [self._catalogue.layouts[step.layout].name for step in steps[-1:]]
        return names_a_lock([*_field_path(steps)[-1:], *types])

    def fields(self, found: DataObject, rows: Column) -> Fields:
        """The path to show goes by all uses of the lines, since which of them stall varies with
        the source. But what a lock guards is sampled too seldom for that."""
        costs = self._by_field(found, rows, self._costs)
        uses = self._by_field(found, self._uses_of_the_lines(rows), self._use_counts)
        if self._is_chiefly_a_lock(found, rows):
            paths = _paths_with_part(costs, thresholds.MAJORITY_PART)
        else:
            paths = _paths_with_part(uses, thresholds.ID_FIELD_PART)
            paths += _paths_with_part(costs, thresholds.ALIAS_FIELD_PART)
        parts = (
            FieldPart(
                harmless(one.variable),
                harmless("".join(one.path)),
                costs[one] / max(costs.total(), 1),
            )
            for one in sorted(uses | costs)
        )
        return Fields(paths, tuple(parts))
