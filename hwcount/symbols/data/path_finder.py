"""Routes for the accesses to memory that has no type of its own: the heap, stacks and mappings."""

import time
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from hwcount._util.columns import Column, groups, number_rows
from hwcount.data.access_paths import AccessPath
from hwcount.data.code import InstructionInfo, users_frame
from hwcount.decoding import architecture_named
from hwcount.decoding.formulas import Evaluator
from hwcount.decoding.function_values import FunctionValues
from hwcount.decoding.recipes import Solver
from hwcount.elf import Image
from hwcount.process_map.capture import Capture
from hwcount.symbols.data.base_variables import BaseVariable, BaseVariables
from hwcount.symbols.dwarf.globals import Variables
from hwcount.symbols.dwarf.scopes import Scopes

MAX_INSTRUCTIONS = 200
MAX_FUNCTION = 32 << 10
SECONDS = 2.0  # no further function is begun after this long
_MAX_WRAPPERS = 3
_MAX_GLIMPSED_PLACES = 24


class Untyped(NamedTuple):
    """Accesses, with the bounds of their blocks."""

    rows: Column
    start: Column
    end: Column


class AccessPathFinder:
    def __init__(
        self, capture: Capture, code: Sequence[InstructionInfo], variables: Variables
    ) -> None:
        self._capture, self._code, self._variables = capture, code, variables
        self._architecture = architecture_named(capture.run.machine)
        self._deadline = time.monotonic() + SECONDS
        self._scopes: dict[Image, Scopes] = {}
        self._functions: dict[tuple[Image, int], BaseVariables | None] = {}
        self._bases: dict[object, tuple[Column, Column]] = {}

    def _read_function(self, image: Image, start: int, end: int) -> BaseVariables | None:
        if not (info := self._variables.dwarf_info(image)):
            return None
        with image.damage.passing("DWARF"):
            if image not in self._scopes:
                self._scopes[image] = Scopes(info)
            if self._architecture and (scope := self._scopes[image].at(start)):
                values = FunctionValues(self._architecture, image.read(start, end - start), start)
                return BaseVariables(self._architecture, image, values, scope, self._variables)
        return None

    def _function(self, number: int) -> BaseVariables | None:
        place, frames = self._capture.modules.places[number], self._code[number].frames
        own, image = frames[users_frame(frames)], place.image
        span = image.function_range(place.address) if image and own.line else None
        if not image or not span or own.library or span[1] - span[0] > MAX_FUNCTION:
            return None
        if (image, span[0]) not in self._functions and time.monotonic() < self._deadline:
            self._functions[image, span[0]] = self._read_function(image, *span)
        return self._functions.get((image, span[0]))

    def _locals(self, function: BaseVariables, number: int, index: int) -> list[BaseVariable]:
        frames = self._code[number].frames
        return function.locals_at(index, len(frames) - 1 - users_frame(frames))

    def of_allocation(self, chain: Sequence[int]) -> AccessPath | None:
        """The pointer that takes the allocator's result, through functions that only return it."""
        for number in chain[:_MAX_WRAPPERS]:
            function, place = self._function(number), self._capture.modules.places[number]
            if not function or not self._architecture:
                return None
            values = function.values
            if (
                call := values.call_before(place.address + 1)
            ) is None or call + 1 not in values.states:
                return None
            block = values.states[call + 1].registers[self._architecture.result]
            known = self._locals(function, number, call + 1)
            found = [holder for holder in known if holder.start is block]
            for _, address, value in values.replay.stores:
                if value is block:
                    with function.image.damage.passing("DWARF"):
                        found += function.pointers_at(address, block, known)
            # The caller's name for it is the one that the rest of the program uses.
            if values.returns(block) and (
                outer := self.of_allocation(chain[chain.index(number) + 1 :][:1])
            ):
                return outer
            if found:
                return min(found, key=lambda holder: (not holder.common, holder.rank)).access_path
            if not values.returns(block):
                return None
        return None

    def _seen_values(
        self, function: BaseVariables, number: int, holder: BaseVariable
    ) -> tuple[Column, Column]:
        """Threads, and where the holder started in them, from samples all over the function."""
        register_snapshots, places = self._capture.register_snapshots, self._capture.modules.places
        threads, starts = [np.zeros(0, np.int64)], [np.zeros(0, np.uint64)]
        if register_snapshots is None or not self._architecture:
            return threads[0], starts[0]
        near = [
            (index, rows)
            for place, rows in groups(register_snapshots.place)
            if self._code[place].function_id == self._code[number].function_id
            and places[place].mapping is places[number].mapping
            and (index := function.values.index(places[place].address)) is not None
        ]
        for index, rows in sorted(near, key=lambda entry: -len(entry[1]))[:_MAX_GLIMPSED_PLACES]:
            state = function.values.states[index]
            solver = Solver(
                function.values.replay,
                state.registers,
                {v: s for s, v in state.slots.items() if s.size <= 8},
            )
            if formula := solver.formula(holder.start):
                found, valid = Evaluator(register_snapshots.take(rows).machine(self._architecture))(
                    formula
                )
                threads.append(register_snapshots.tid[rows][valid])
                starts.append(found[valid])
        return np.concatenate(threads), np.concatenate(starts)

    def _placed(
        self, function: BaseVariables, number: int, holder: BaseVariable, untyped: Untyped
    ) -> Iterator[tuple[AccessPath, Column]]:
        """An index hides the offset, so go by where samples caught the pointer."""
        capture, access_path = self._capture, holder.access_path
        if holder.start not in self._bases:
            self._bases[holder.start] = self._seen_values(function, number, holder)
        seers, starts = self._bases[holder.start]
        tids = np.array([thread.tid for thread in capture.threads])
        users = tids[capture.samples.thread[capture.accesses.sample[untyped.rows]]]
        addresses = capture.accesses.address[untyped.rows]
        size = self._variables.layouts[access_path.layout].size
        for start in np.unique(starts)[:MAX_INSTRUCTIONS]:
            inside = (untyped.start <= start) & (start < untyped.end) & (addresses >= start)
            if access_path.kind == "object":  # two of them cannot overlap
                inside &= addresses - start < size
            elif not holder.common:
                inside &= np.isin(users, seers[starts == start])
                inside &= ~np.isin(users, seers[starts != start])
            elif (starts != start).any():
                continue
            if inside.any():
                farthest = int((addresses[inside] - start).max())
                if several := self._variables.types.spanning(
                    access_path, farthest + 1, indexed=True
                ):
                    yield replace(several, address=int(start), offset=None), untyped.rows[inside]

    def _of_instruction(self, number: int, untyped: Untyped) -> Iterator[tuple[AccessPath, Column]]:
        """The best first."""
        if not (function := self._function(number)) or not self._architecture:
            return
        values, place = function.values, self._capture.modules.places[number]
        if self._capture.run.capabilities.reports_by_calls:
            if (index := values.call_before(place.address + 1)) is None:
                return
            addresses = [values.states[index].registers[self._architecture.first_argument]]
        elif (index := values.index(place.address)) is not None:
            addresses = [touch.address for touch in values.touches(index) if touch.address]
        if index is None or len(set(addresses)) != 1:
            return
        size = int(self._capture.accesses.size[untyped.rows[0]])
        reaches = function.reaches(addresses[0], self._locals(function, number, index))
        for holder, offset in sorted(reaches, key=lambda r: (r.offset is None, r.holder.rank)):
            if not self._variables.types.is_cast(holder.access_path, size):
                if offset is None:
                    yield from self._placed(function, number, holder, untyped)
                else:
                    yield holder.access_path, untyped.rows

    def of_accesses(self, untyped: Untyped) -> Iterator[tuple[AccessPath, Column]]:
        """A row may come more than once; its first route is the best."""
        code = self._capture.accesses.code[untyped.rows]
        busiest = sorted(groups(code), key=lambda group: -len(group[1]))[:MAX_INSTRUCTIONS]
        for number, part in busiest:
            if image := self._capture.modules.places[number].image:
                with image.damage.passing("DWARF"):
                    yield from self._of_instruction(number, Untyped(*(c[part] for c in untyped)))


def used_by_several(addresses: Column, threads: Column) -> Column:
    """Whether each access is to a page that another thread uses too. No other can be shared."""
    pages, firsts = number_rows(addresses >> np.uint64(12))
    several: Column = (np.bincount(pages, threads != threads[firsts][pages]) > 0)[pages]
    return several
