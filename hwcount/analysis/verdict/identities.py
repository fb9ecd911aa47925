"""The identity of a contended object, made only of names that outlast a rebuild."""

from collections import Counter, defaultdict
from dataclasses import replace
from functools import cached_property
from pathlib import PurePath
from typing import TypeAlias

import numpy as np

from hwcount._util.columns import Column, number_rows
from hwcount._util.plain_text import harmless
from hwcount.analysis.advice.true_sharing import names_a_lock
from hwcount.analysis.classify import thresholds
from hwcount.analysis.compare.stable_names import (
    UNNAMED_FUNCTION,
    stable_function,
    stable_module,
    stable_variable,
)
from hwcount.analysis.group_sums import largest_first
from hwcount.analysis.results import Identity
from hwcount.analysis.views import View
from hwcount.data.code import Frame, users_frame
from hwcount.data.objects import DataObject
from hwcount.data.types import Step, is_offset, is_subscript

FieldPath: TypeAlias = tuple[str, ...]

_MAX_NAMED_ROWS = 200
_PYTHON = "python"  # stands as the module of a Python program's own data
_GENERATED_CODE = "jit"
_UNKNOWN = "?"
_AREAS = {"stack": "stack", "heap": "heap", "global": "data", "mapping": "mapping"}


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
    return tuple(path)


def _busiest(rows: Column, weights: Column, *keys: Column) -> list[tuple[int, int]]:
    """Returns a row and the whole weight of each of the busiest groups with equal keys."""
    numbers, firsts = number_rows(*keys)
    totals = np.bincount(numbers, weights[rows])
    chosen = largest_first(totals)[:_MAX_NAMED_ROWS]
    return [(int(rows[firsts[number]]), int(totals[number])) for number in chosen]


def _paths_with_part(weights: Counter[FieldPath], part: float) -> list[str]:
    """Returns the paths that lead to that part of the weight, the longest first.

    None of them ends in a subscript, which would say nothing.
    """
    weights = +weights  # without the paths of no weight
    totals: Counter[FieldPath] = Counter({(): weights.total()})
    for path, weight in weights.items():
        for length in range(1, len(path) + 1):
            if path[length - 1].strip("[]()"):
                totals[path[:length]] += weight
    enough = [path for path, total in totals.items() if total >= part * weights.total()]
    return ["".join(path) for path in sorted(enough, key=len, reverse=True)]


def _spelled(module: str, owner: str, fields: list[str], suffixes: list[str]) -> Identity:
    """The first of the fields, and of the suffixes, is the one to show."""
    names = [harmless(owner + field + suffix) for field in fields for suffix in suffixes]
    return Identity(harmless(stable_module(module)), names[0], frozenset(names[1:]))


class Identifier:
    """`rows` are the contended accesses of one object."""

    def __init__(self, view: View) -> None:
        self._view = view
        self._recording = view.recording
        self._catalogue = view.recording.catalogue
        self._costs = view.evidence.weights.counts

    @cached_property
    def _module_of_frame(self) -> dict[Frame, str | None]:
        return {frame: code.module for code in self._catalogue.code for frame in code.frames}

    @cached_property
    def _files_by_variable(self) -> dict[str | None, list[str]]:
        files = defaultdict(list)
        for one in self._catalogue.objects:
            if one.declared:
                files[one.name].append(one.declared.file)
        return files

    def _module_of(self, frame: Frame) -> str:
        is_named = stable_function(frame.function) != UNNAMED_FUNCTION
        return self._module_of_frame.get(frame) or (_GENERATED_CODE if is_named else _UNKNOWN)

    def _module_below(self, address: int) -> str | None:
        """A module's variables lie just above its code."""
        below = [code for code in self._catalogue.code if code.module and code.ip <= address]
        return max(below, key=lambda code: code.ip).module if below else None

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

    def _users(self, rows: Column) -> Counter[tuple[str, str]]:
        """Returns the weight of each of the user's functions that uses it, with its module."""
        accesses, callers = self._recording.accesses, self._view.evidence.known_callers
        users: Counter[tuple[str, str]] = Counter()
        chains = callers[accesses.sample[rows]]
        for row, weight in _busiest(rows, self._costs, accesses.code[rows], chains):
            frames = self._catalogue.code[accesses.code[row]].frames
            if all(frame.library for frame in frames):
                frames = frames + self._catalogue.frames(callers[accesses.sample[row]])
            own = frames[users_frame(frames)]
            users[stable_function(own.function), self._module_of(own)] += weight
        return users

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

    def _by_field(self, found: DataObject, rows: Column, weights: Column) -> Counter[FieldPath]:
        accesses = self._recording.accesses
        by_field: Counter[FieldPath] = Counter()
        for row, weight in _busiest(rows, weights, accesses.address[rows], accesses.size[rows]):
            if steps := self._steps(found, row):
                by_field[_field_path(steps)] += weight
        return by_field

    def _is_chiefly_a_lock(self, found: DataObject, rows: Column) -> bool:
        ((row, _), *_) = _busiest(rows, self._costs, self._recording.accesses.address[rows])
        steps = self._steps(found, row)
        types = [self._catalogue.layouts[step.layout].name for step in steps[-1:]]
        return names_a_lock([*_field_path(steps)[-1:], *types])

    def _fields(self, found: DataObject, rows: Column) -> list[str]:
        """Returns the path to show, and then the others that another run might show.

        The first goes by all uses of the lines, since which of them stall varies with the source.
        But what a lock guards is sampled too seldom for that.
        """
        costs = self._by_field(found, rows, self._costs)
        costly = _paths_with_part(costs, thresholds.ALIAS_FIELD_PART)
        if self._is_chiefly_a_lock(found, rows):
            return costly
        uses = self._by_field(found, self._uses_of_the_lines(rows), self._use_counts)
        return _paths_with_part(uses, thresholds.ID_FIELD_PART) + costly

    def _pointer_name(self, rows: Column) -> str | None:
        """Returns the variable through which most of the accesses go."""
        numbers = self._recording.access_paths[rows]
        names: Counter[str | None] = Counter()
        for row, weight in _busiest(rows, self._costs, numbers):
            number = self._recording.access_paths[row]
            names[self._catalogue.paths[number].name if number >= 0 else None] += weight
        return names.most_common(1)[0][0]

    def _is_pythons(self, found: DataObject) -> bool:
        path = found.access_path
        return bool(path and self._catalogue.layouts[path.layout].language in ("numpy", "python"))

    def _main_users(self, rows: Column) -> tuple[str, list[str]]:
        """Returns the module of the code that uses the data, and a suffix for each function."""
        users = self._users(rows)
        most = max(users.values())

        def users_with(part: float) -> list[tuple[str, str]]:
            return sorted(user for user, weight in users.items() if weight >= part * most)

        first = users_with(thresholds.ID_USER_PART)[0]
        return first[1], [
            f"@{name}" for name, _ in (first, *users_with(thresholds.ALIAS_USER_PART))
        ]

    def _variable_suffixes(self, found: DataObject, rows: Column) -> list[str]:
        """Static variables may have one name, in two files or in two functions."""
        if not found.declared:
            return [""]
        files = self._files_by_variable[found.name]
        of_file, (_, of_users) = f"@{PurePath(found.declared.file).name}", self._main_users(rows)
        if len(files) == 1:
            return ["", of_file, *of_users]
        return [of_file, ""] if files.count(found.declared.file) == 1 else [*of_users, ""]

    def _of_variable(self, found: DataObject, rows: Column) -> Identity:
        module = _PYTHON
        if not self._is_pythons(found):
            module = self._module_below(int(self._recording.accesses.address[rows[0]])) or _UNKNOWN
        name, fields = stable_variable(found.name or ""), self._fields(found, rows)
        return _spelled(module, name, fields, self._variable_suffixes(found, rows))

    def _by_users(self, found: DataObject, rows: Column, owner: str, has_fields: bool) -> Identity:
        """Data with no name of its own is told apart by the code that uses it."""
        module, suffixes = self._main_users(rows)
        if found.site:
            module = self._module_of(found.site)
        return _spelled(module, owner, self._fields(found, rows) if has_fields else [""], suffixes)

    def identity(self, found: DataObject, rows: Column) -> Identity:
        if self._is_pythons(found) or (found.storage == "global" and not found.is_unnamed_area):
            return self._of_variable(found, rows)
        allocator = f"{stable_function(found.site.function)}/" if found.site else ""
        if found.site and found.access_path:
            module = self._module_of(found.site)
            owner = allocator + stable_variable(found.access_path.name)
            identity = _spelled(module, owner, self._fields(found, rows), [""])
            type_name = self._catalogue.layouts[found.access_path.layout].name
            return replace(identity, origin=allocator + type_name)
        is_heap = found.storage == "heap" or (found.storage == "mapping" and not found.name)
        if is_heap and (pointer := self._pointer_name(rows)):
            return self._by_users(found, rows, allocator + stable_variable(pointer), True)
        return self._by_users(found, rows, allocator + _AREAS.get(found.storage, "memory"), False)
