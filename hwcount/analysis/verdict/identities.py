"""The identity of a contended object, made only of names that outlast a rebuild."""

from bisect import bisect
from collections import Counter, defaultdict
from dataclasses import replace
from functools import cached_property
from pathlib import PurePath

from hwcount._util.columns import Column
from hwcount._util.plain_text import harmless
from hwcount.analysis.classify import thresholds
from hwcount.analysis.compare.stable_names import (
    UNNAMED_FUNCTION,
    stable_function,
    stable_module,
    stable_variable,
)
from hwcount.analysis.group_sums import busiest_groups
from hwcount.analysis.results import Identity
from hwcount.analysis.verdict.id_fields import FieldChooser
from hwcount.analysis.views import View
from hwcount.data.code import Frame, users_frame
from hwcount.data.objects import DataObject

_PYTHON = "python"  # stands as the module of a Python program's own data
_GENERATED_CODE = "jit"
_UNKNOWN = "?"
_AREAS = {"stack": "stack", "heap": "heap", "global": "data", "mapping": "mapping"}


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
        self._chooser = FieldChooser(view)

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

    @cached_property
    def _modules_by_address(self) -> list[tuple[int, str]]:
        return sorted((code.ip, code.module) for code in self._catalogue.code if code.module)

    def _module_below(self, address: int) -> str:
        """A module's variables lie just above its code."""
        below = bisect(self._modules_by_address, address, key=lambda code: code[0])
        return self._modules_by_address[below - 1][1] if below else _UNKNOWN

    def _users(self, rows: Column) -> Counter[tuple[str, str]]:
        """Returns the weight of each of the user's functions that uses it, with its module."""
        accesses, callers = self._recording.accesses, self._view.evidence.known_callers
        users: Counter[tuple[str, str]] = Counter()
        chains = callers[accesses.sample[rows]]
        for row, weight in busiest_groups(rows, self._costs, accesses.code[rows], chains):
            frames = self._catalogue.code[accesses.code[row]].frames
            if all(frame.library for frame in frames):
                frames = frames + self._catalogue.frames(callers[accesses.sample[row]])
            own = frames[users_frame(frames)]
            users[stable_function(own.function), self._module_of(own)] += weight
        return users

    def _pointer_name(self, rows: Column) -> str | None:
        """Returns the variable through which most of the accesses go."""
        numbers = self._recording.access_paths[rows]
        names: Counter[str | None] = Counter()
        for row, weight in busiest_groups(rows, self._costs, numbers):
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

        first, module = users_with(thresholds.ID_USER_PART)[0]
        others = [name for name, _ in users_with(thresholds.ALIAS_USER_PART)]
        return module, [f"@{name}" for name in (first, *others)]

    def _variable_suffixes(self, found: DataObject, rows: Column) -> list[str]:
        """Static variables may have one name, in two files or in two functions."""
        if not found.declared:
            return [""]
        files = self._files_by_variable[found.name]
        of_file = f"@{PurePath(found.declared.file).name}"
        _, of_users = self._main_users(rows)
        if len(files) == 1:
            return ["", of_file, *of_users]
        return [of_file, ""] if files.count(found.declared.file) == 1 else [*of_users, ""]

    def _of_variable(self, found: DataObject, rows: Column) -> Identity:
        module = _PYTHON
        if not self._is_pythons(found):
            module = self._module_below(int(self._recording.accesses.address[rows[0]]))
        name, fields = stable_variable(found.name or ""), self._chooser.fields(found, rows)
        return _spelled(module, name, fields, self._variable_suffixes(found, rows))

    def _by_users(self, found: DataObject, rows: Column, owner: str, has_fields: bool) -> Identity:
        """Data with no name of its own is told apart by the code that uses it."""
        module, suffixes = self._main_users(rows)
        if found.site:
            module = self._module_of(found.site)
        return _spelled(
            module, owner, self._chooser.fields(found, rows) if has_fields else [""], suffixes
        )

    def identity(self, found: DataObject, rows: Column) -> Identity:
        if self._is_pythons(found) or (found.storage == "global" and not found.is_unnamed_area):
            return self._of_variable(found, rows)
        allocator = f"{stable_function(found.site.function)}/" if found.site else ""
        if found.site and found.access_path:
            module = self._module_of(found.site)
            owner = allocator + stable_variable(found.access_path.name)
            identity = _spelled(module, owner, self._chooser.fields(found, rows), [""])
            type_name = self._catalogue.layouts[found.access_path.layout].name
            return replace(identity, origin=allocator + type_name)
        is_heap = found.storage == "heap" or (found.storage == "mapping" and not found.name)
        if is_heap and (pointer := self._pointer_name(rows)):
            return self._by_users(found, rows, allocator + stable_variable(pointer), True)
        return self._by_users(found, rows, allocator + _AREAS.get(found.storage, "memory"), False)
