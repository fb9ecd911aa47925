"""Access paths for memory that has no type of its own: the heap, stacks and mappings."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from hwcount._util.columns import Column, Table, groups
from hwcount.data.access_paths import AccessPath
from hwcount.data.types import is_counted_block
from hwcount.decoding.formulas import Evaluator
from hwcount.decoding.function_values import FunctionValues
from hwcount.decoding.solver import Solver, slots_by_value
from hwcount.decoding.symbolic_execution import SymbolicValue, base_and_offset
from hwcount.process_map.capture import Capture
from hwcount.process_map.register_snapshots import SnapshotState
from hwcount.symbols.data.base_variables import (
    BaseVariable,
    FunctionVariables,
    PathMatch,
    VariableRank,
)
from hwcount.symbols.data.functions import Functions
from hwcount.symbols.dwarf.pointers import is_cast_from_bytes, path_spanning

MAX_INSTRUCTIONS = 200  # the busiest ones, whose accesses are given paths
_MAX_SNAPSHOT_PLACES = 24  # of one function, at which a pointer's value is looked for
_MAX_STARTS = 200  # that one pointer is followed to
_MAX_CALLS_OUTWARD = 4  # through which an argument is followed
_MAX_CALLERS = 4  # the busiest ones, of one function


@dataclass(frozen=True)
class UntypedAccesses(Table):
    """These are rows of the capture's accesses, each with the bounds of its block."""

    rows: Column
    block_start: Column
    block_end: Column
    is_allocated: Column  # its block is one of the allocator's, and not a whole area


class FoundPath(NamedTuple):
    access_path: AccessPath
    rows: Column  # of the accesses that it names
    is_vague: bool = False  # it does not say which one of its kind it leads to, or what holds that


class _Use(NamedTuple):
    """An instruction accesses this address, or a call leads to an access to it."""

    number: int  # of its place
    values: FunctionValues
    instruction: int  # its index in `values`
    address: SymbolicValue
    calls_outward: int = 0  # from the instruction that made the access


class _ObservedStarts(NamedTuple):
    """Each row says that a snapshot of this thread had a variable start at this address."""

    tids: Column
    addresses: Column


class AccessPathFinder:
    """Finds the variables that accesses go through. A `number` is that of a place in the code."""

    def __init__(self, capture: Capture, functions: Functions) -> None:
        self._capture = capture
        self._functions = functions
        self._architecture = functions.architecture
        self._types = functions.types
        self._observed_starts: dict[SymbolicValue, _ObservedStarts] = {}

    def _snapshots_in(
        self, function: FunctionVariables, number: int, snapshot_places: Column
    ) -> list[tuple[int, Column]]:
        """Returns the function's most sampled instructions, each with its rows of snapshots."""
        function_id, mapping = (
            self._functions.code[number].function_id,
            self._functions.places[number].mapping,
        )
        found = []
        for other, rows in groups(snapshot_places):
            place = self._functions.places[other]
            if (
                self._functions.code[other].function_id != function_id
                or place.mapping is not mapping
            ):
                continue
            if (index := function.values.index(place.address)) is not None:
                found.append((index, rows))
        found.sort(key=lambda pair: -len(pair[1]))
        return found[:_MAX_SNAPSHOT_PLACES]

    def _observe_starts(
        self, function: FunctionVariables, number: int, base: BaseVariable
    ) -> _ObservedStarts:
        """Works out where a variable lay, from snapshots all over the function."""
        snapshots = self._capture.register_snapshots
        tids, addresses = [np.zeros(0, np.int64)], [np.zeros(0, np.uint64)]
        if snapshots is None:
            return _ObservedStarts(tids[0], addresses[0])
        for index, rows in self._snapshots_in(function, number, snapshots.place):
            state = function.values.states[index]
            solver = Solver(function.values.executor, state.registers, slots_by_value(state.slots))
            if formula := solver.formula(base.start):
                evaluate = Evaluator(SnapshotState(snapshots.take(rows), self._architecture))
                values, valid = evaluate(formula)
                tids.append(snapshots.tid[rows][valid])
                addresses.append(values[valid])
        return _ObservedStarts(np.concatenate(tids), np.concatenate(addresses))

    def _indexed_paths(
        self, function: FunctionVariables, number: int, base: BaseVariable, untyped: UntypedAccesses
    ) -> Iterator[FoundPath]:
        """An index hides the offset, so this goes by where snapshots caught the variable."""
        if base.start not in self._observed_starts:
            self._observed_starts[base.start] = self._observe_starts(function, number, base)
        observed = self._observed_starts[base.start]
        capture, access_path = self._capture, base.access_path
        tid_of_thread = np.array([thread.tid for thread in capture.threads])
        tids = tid_of_thread[capture.samples.thread[capture.accesses.sample[untyped.rows]]]
        addresses = capture.accesses.address[untyped.rows]

        for start in np.unique(observed.addresses)[:_MAX_STARTS]:
            in_same_block = (untyped.block_start <= start) & (start < untyped.block_end)
            inside = in_same_block & (addresses >= start)
            saw_this_start = observed.addresses == start
            if access_path.kind == "object":  # two of them cannot overlap
                inside &= addresses - start < self._types.layouts[access_path.layout].size
            elif not base.from_global:  # trust the threads in which it never pointed elsewhere
                inside &= np.isin(tids, observed.tids[saw_this_start])
                inside &= ~np.isin(tids, observed.tids[~saw_this_start])
            elif not saw_this_start.all():  # a global pointer that changed during the run
                continue
            if not inside.any():
                continue
            farthest = int((addresses[inside] - start).max())
            if path := path_spanning(self._types, access_path, farthest + 1, indexed=True):
                yield FoundPath(
                    replace(path, address=int(start), offset=None), untyped.rows[inside]
                )

    def _paths_from_block_starts(
        self, base: BaseVariable, untyped: UntypedAccesses
    ) -> Iterator[FoundPath]:
        """A container's first element is at the start of the block that holds them all."""
        allocated = untyped.take(untyped.is_allocated)
        for start in np.unique(allocated.block_start)[:_MAX_STARTS]:
            path = replace(base.access_path, address=int(start), offset=None)
            rows = allocated.rows[allocated.block_start == start]
            yield FoundPath(path, rows, is_vague=path.first_index is None)

    def _preference(self, match: PathMatch) -> tuple[object, ...]:
        """The path that says most comes first: that of an array, or else of the widest record."""
        base = match.base
        layout = self._types.layouts[base.access_path.layout]
        is_array = match.offset is None or base.access_path.kind == "elements"
        if is_counted_block(layout):  # the others are copies of the one that came first
            return (
                not is_array,
                -layout.size,
                False,
                VariableRank(minus_position=-base.rank.minus_position),
            )
        return not is_array, -layout.size, base.access_path.is_receiver, base.rank

    def _matches(self, function: FunctionVariables, use: _Use, size: int) -> list[PathMatch]:
        """Returns the user's ways to reach an address, the best first."""
        known = self._functions.locals(function, use.number, use.instruction)
        matches = [
            match
            for match in function.matches(use.address, known)
            if match.base.is_the_users
            and not is_cast_from_bytes(self._types, match.base.access_path, size)
        ]
        return sorted(matches, key=self._preference)

    def _is_handle(self, base: BaseVariable) -> bool:
        """Returns whether it is a pointer to one thing, which may well be part of another."""
        return not base.is_in_place and base.access_path.kind != "elements"

    def _paths_in_function(
        self,
        function: FunctionVariables,
        use: _Use,
        matches: list[PathMatch],
        untyped: UntypedAccesses,
    ) -> Iterator[FoundPath]:
        without_index: list[FoundPath] = []
        for base, offset, element in matches:
            path = base.access_path
            language = self._types.layouts[path.layout].language
            if offset is not None:
                # C's own way to name a field is through a pointer to its struct.
                is_vague = self._is_handle(base) and language != "c"
                is_vague |= path.first_index is None
                yield from without_index
                yield FoundPath(path, untyped.rows, is_vague or "[]" in path.name)
                return
            if base.owns_block and path.kind == "elements":
                yield from self._paths_from_block_starts(base, untyped)
            if not base.descriptor:
                # A pointer, a slice or a span may lead to just one thread's part of an array.
                is_view = not base.is_in_place and language in ("rust", "c++")
                for found in self._indexed_paths(function, use.number, base, untyped):
                    yield found._replace(is_vague=is_view and not base.owns_block)
            if element and not base.is_in_place:
                without_index.append(FoundPath(element, untyped.rows, is_vague=True))
        yield from without_index

    def _uses_in_callers(
        self, use: _Use, untyped: UntypedAccesses
    ) -> Iterator[tuple[_Use, UntypedAccesses]]:
        """If the address is an argument plus a constant, this yields it as each caller has it."""
        pointer, offset = base_and_offset(use.address)
        at_entry = use.values.states[0].registers
        register = next((name for name, held in at_entry.items() if held is pointer), None)
        if register in (None, self._architecture.stack_pointer):
            return
        capture, functions = self._capture, self._functions
        chains = capture.samples.callers[capture.accesses.sample[untyped.rows]]
        distinct, chain_of_row = np.unique(chains, return_inverse=True)
        calls = [(*capture.call_chains[chain][use.calls_outward :], -1)[0] for chain in distinct]
        by_call = sorted(groups(np.array(calls)[chain_of_row]), key=lambda group: -len(group[1]))
        for number, rows in by_call[:_MAX_CALLERS]:
            if (
                number < 0
                or functions.places[number].image is not functions.places[use.number].image
            ):
                continue
            values = functions.values_at(number)
            if not values or (call := functions.call_at(values, number)) is None:
                continue
            # A call to anything else went on by a jump, perhaps with other arguments.
            if values.call_target(call) == use.values.addresses[0]:
                address = values.executor.plus(values.states[call].registers[register], offset)
                yield _Use(number, values, call, address, use.calls_outward + 1), untyped.take(rows)

    def _says_more(self, outer: PathMatch, inner: PathMatch | None) -> bool:
        if not inner or outer.offset is None or not self._is_handle(outer.base):
            return True
        sizes = [self._types.layouts[one.base.access_path.layout].size for one in (outer, inner)]
        return sizes[0] > sizes[1] or (
            sizes[0] == sizes[1] and not outer.base.access_path.is_receiver
        )

    def _paths_of_use(
        self, use: _Use, untyped: UntypedAccesses, inner: PathMatch | None = None
    ) -> Iterator[FoundPath]:
        """Yields the paths for some accesses, the best first.

        `inner` is the best that the functions which this one calls have for them.
        """
        function = self._functions.variables_at(use.number)
        size = int(self._capture.accesses.size[untyped.rows[0]])
        matches = self._matches(function, use, size) if function else []
        matches = [match for match in matches if self._says_more(match, inner)]
        if use.calls_outward < _MAX_CALLS_OUTWARD:
            for outer, theirs in self._uses_in_callers(use, untyped):
                yield from self._paths_of_use(outer, theirs, matches[0] if matches else inner)
        if function:
            yield from self._paths_in_function(function, use, matches, untyped)

    def _use_at(self, number: int) -> _Use | None:
        """Returns None unless the instruction at a place accesses just one address."""
        if not (values := self._functions.values_at(number)):
            return None
        if self._capture.run.capabilities.reports_by_calls:
            if (index := self._functions.call_at(values, number)) is None:
                return None
            argument = values.states[index].registers[self._architecture.first_argument]
            return _Use(number, values, index, argument)
        if (index := values.index(self._functions.places[number].address)) is None:
            return None
        operands = values.executor.operands_of(index)
        addresses = {operand.address for operand in operands if operand.address}
        return _Use(number, values, index, addresses.pop()) if len(addresses) == 1 else None

    def paths_of_accesses(self, untyped: UntypedAccesses) -> Iterator[FoundPath]:
        """Yields paths for the busiest instructions. A row's first path is its best."""
        by_place = groups(self._capture.accesses.code[untyped.rows])
        busiest = sorted(by_place, key=lambda group: -len(group[1]))[:MAX_INSTRUCTIONS]
        for number, rows in busiest:
            image = self._functions.places[number].image
            if image and self._functions.code[number].frames[0].line:
                with image.damage.ignoring("DWARF"):
                    if use := self._use_at(number):
                        yield from self._paths_of_use(use, untyped.take(rows))
