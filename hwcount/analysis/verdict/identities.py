"""The identity of a contended object, made only of names that outlast a rebuild."""

from bisect import bisect
from collections import Counter, defaultdict
from collections.abc import Mapping
from dataclasses import replace
from functools import cached_property
from itertools import product
from pathlib import PurePath

from hwcount._util.columns import Column, distinct_values
from hwcount._util.plain_text import harmless
from hwcount.analysis.classify import thresholds
from hwcount.analysis.compare.stable_names import function_of_frames, stable_module, stable_variable
from hwcount.analysis.group_sums import busiest_groups
from hwcount.analysis.results import Identity
from hwcount.analysis.verdict.id_fields import FieldChooser, Fields
from hwcount.analysis.views import View
from hwcount.data.code import Frame
from hwcount.data.objects import DataObject

_PYTHON = "python"  # stands as the module of a Python program's own data
_UNKNOWN = "?"
_NO_FIELDS = Fields([""], ())
_AREAS = {"stack": "stack", "heap": "heap", "global": "data", "mapping": "mapping"}


def _main_names(weights: Mapping[str, float]) -> list[str]:
    """Returns the name to show, and then those that another run might show."""
    most = max(weights.values())
    shown = min(name for name in weights if weights[name] >= thresholds.ID_NAME_PART * most)
    return [
        shown,
        *(name for name in weights if weights[name] >= thresholds.ALIAS_NAME_PART * most),
    ]


def _spelled(module: str, owners: list[str], fields: Fields, suffixes: list[str]) -> Identity:
    """The first of each list is the one to show."""
    names = [harmless("".join(parts)) for parts in product(owners, fields.paths, suffixes)]
    return Identity(
        harmless(stable_module(module)), names[0], frozenset(names[1:]), fields=fields.parts
    )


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
        return self._module_of_frame.get(frame) or _UNKNOWN

    @cached_property
    def _modules_by_address(self) -> list[tuple[int, str]]:
        return sorted((code.ip, code.module) for code in self._catalogue.code if code.module)

    def _module_below(self, address: int) -> str:
        """A module's variables lie just above its code."""
        below = bisect(self._modules_by_address, address, key=lambda code: code[0])
        return self._modules_by_address[below - 1][1] if below else _UNKNOWN

    def _users(self, rows: Column) -> tuple[str, list[str]]:
        """Returns the module of the user's code that uses the data, and suffixes that name it."""
        accesses, callers = self._recording.accesses, self._view.evidence.known_callers
        weights: Counter[str] = Counter()
        frames_by_user: dict[str, Frame] = {}
        chains = callers[accesses.sample[rows]]
        for row, weight in busiest_groups(rows, self._costs, accesses.code[rows], chains):
            frames = self._catalogue.code[accesses.code[row]].frames
            frames = frames + self._catalogue.frames(callers[accesses.sample[row]])
            first_own = next((n for n, frame in enumerate(frames) if not frame.library), 0)
            user = function_of_frames(frames[first_own:])
            weights[user] += weight
            frames_by_user.setdefault(user, frames[first_own])
        users = _main_names(weights)
        frame = frames_by_user[users[0]]
        if frame.file:  # which stands for the function where a compiler gives that no name
            users.append(PurePath(frame.file).name)
        return self._module_of(frame), [f"@{user}" for user in users]

    def _pointers(self, rows: Column, fields: Fields) -> list[str]:
        """Returns the variables that lead to the data, if most of the accesses have one."""
        costs = self._costs[rows]
        is_named = self._recording.access_paths[rows] >= 0
        if not fields.parts or costs[is_named].sum() < thresholds.MAJORITY_PART * costs.sum():
            return []
        parts: dict[str, float] = defaultdict(float)
        for field in fields.parts:
            parts[field.variable] += field.part
        return _main_names(parts)

    def _is_pythons(self, found: DataObject) -> bool:
        path = found.access_path
        return bool(path and self._catalogue.layouts[path.layout].language in ("numpy", "python"))

    def _variable_suffixes(self, found: DataObject, rows: Column) -> list[str]:
        """Static variables may have one name, in two files or in two functions."""
        if not found.declared:
            return [""]
        files = self._files_by_variable[found.name]
        of_file = f"@{PurePath(found.declared.file).name}"
        _, of_users = self._users(rows)
        if len(files) == 1:
            return ["", of_file, *of_users]
        return [of_file, ""] if files.count(found.declared.file) == 1 else [*of_users, ""]

    def _of_variable(self, found: DataObject, rows: Column, fields: Fields) -> Identity:
        module = _PYTHON
        if not self._is_pythons(found):
            module = self._module_below(int(self._recording.accesses.address[rows[0]]))
        name = stable_variable(found.name or "")
        return _spelled(module, [name], fields, self._variable_suffixes(found, rows))

    def _of_blocks(self, found: DataObject, site: Frame, rows: Column, fields: Fields) -> Identity:
        allocator, module = function_of_frames([site]), self._module_of(site)
        path = found.access_path
        if variables := [stable_variable(path.name)] if path else self._pointers(rows, fields):
            identity = _spelled(module, [f"{allocator}/{name}" for name in variables], fields, [""])
        else:
            identity = _spelled(module, [f"{allocator}/heap"], _NO_FIELDS, self._users(rows)[1])
        type_name = self._catalogue.layouts[path.layout].name if path else None
        numbers = distinct_values(self._recording.access_paths[rows]).tolist()
        pointers = frozenset(self._catalogue.paths[one].name for one in numbers if one >= 0)
        return replace(identity, allocator=allocator, type=type_name, pointers=pointers)

    def _of_area(self, found: DataObject, rows: Column, fields: Fields) -> Identity:
        """Data with no name of its own is told apart by the code that uses it."""
        module, suffixes = self._users(rows)
        is_heap = found.storage == "heap" or (found.storage == "mapping" and not found.name)
        if is_heap and (variables := self._pointers(rows, fields)):
            return _spelled(module, variables, fields, suffixes)
        return _spelled(module, [_AREAS.get(found.storage, "memory")], _NO_FIELDS, suffixes)

    def identity(self, found: DataObject, rows: Column) -> Identity:
        fields = self._chooser.fields(found, rows)
        if self._is_pythons(found) or (found.storage == "global" and not found.is_unnamed_area):
            return self._of_variable(found, rows, fields)
        if found.site:
            return self._of_blocks(found, found.site, rows, fields)
        return self._of_area(found, rows, fields)
