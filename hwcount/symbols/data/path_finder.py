"""Access paths for memory that has no type of its own: the heap, stacks and mappings."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from hwcount._util.columns import Column, Table, groups
from hwcount.data.access_paths import AccessPath
from hwcount.data.code import InstructionInfo, users_frame
from hwcount.decoding.formulas import Evaluator
from hwcount.decoding.function_values import FunctionValues
from hwcount.decoding.instruction import Architecture
from hwcount.decoding.solver import Solver, slots_by_value
from hwcount.decoding.symbolic_execution import SymbolicValue
from hwcount.elf import Image
from hwcount.elf.call_frames import AddressRange
from hwcount.process_map.capture import Capture
from hwcount.process_map.register_snapshots import SnapshotState
from hwcount.symbols.data.base_variables import BaseVariable, FunctionVariables
from hwcount.symbols.dwarf.globals import GlobalVariables
from hwcount.symbols.dwarf.pointers import is_cast_from_bytes, path_spanning
from hwcount.symbols.dwarf.scopes import ScopeReader
from hwcount.symbols.dwarf.types import TypeReader
from hwcount.symbols.work_budget import STEPS_PER_INSTRUCTION, WorkBudget

MAX_INSTRUCTIONS = 200  # the busiest ones, whose accesses are given paths
MAX_FUNCTION_BYTES = 32 << 10
_MAX_ALLOCATOR_WRAPPERS = 3
_MAX_SNAPSHOT_PLACES = 24  # of one function, at which a pointer's value is looked for
_MAX_STARTS = 200  # that one pointer is followed to
_MAX_NOTED_FUNCTIONS = 3


@dataclass(frozen=True)
class UntypedAccesses(Table):
    """These are rows of the capture's accesses, each with the bounds of its block."""

    rows: Column
    block_start: Column
    block_end: Column


class FoundPath(NamedTuple):
    access_path: AccessPath
    rows: Column  # of the accesses that it names


class _ObservedStarts(NamedTuple):
    """Each row says that a snapshot of this thread had a variable start at this address."""

    tids: Column
    addresses: Column


class AccessPathFinder:
    """Finds the variables that accesses go through. A `number` is that of a place in the code."""

    def __init__(
        self,
        architecture: Architecture,
        capture: Capture,
        code: Sequence[InstructionInfo],
        types: TypeReader,
        global_variables: GlobalVariables,
    ) -> None:
        self._architecture = architecture
        self._capture = capture
        self._places = capture.modules.places
        self._code = code
        self._types = types
        self._globals = global_variables
        self._budget = WorkBudget()
        self._scope_readers: dict[Image, ScopeReader] = {}
        self._functions: dict[tuple[Image, int], FunctionVariables | None] = {}
        self._skipped_functions: dict[tuple[Image, int], str] = {}  # their names
        self._observed_starts: dict[SymbolicValue, _ObservedStarts] = {}

    def _read_function(self, image: Image, bounds: AddressRange) -> FunctionVariables | None:
        if not (info := image.dwarf):
            return None
        with image.damage.ignoring("DWARF"):
            if image not in self._scope_readers:
                self._scope_readers[image] = ScopeReader(info, self._budget)
            if scope := self._scope_readers[image].at(bounds.start):
                code = image.read(bounds.start, bounds.size)
                values = FunctionValues(self._architecture, code, bounds.start)
                handled = len(values.addresses) + values.executed_count
                self._budget.spend(STEPS_PER_INSTRUCTION * handled)
                return FunctionVariables(
                    self._architecture, image, values, scope, self._types, self._globals
                )
        return None

    def _function_at(self, number: int) -> FunctionVariables | None:
        """Returns the function round a place, if it is the user's own and can be read.

        No further function is begun once the budget is spent.
        """
        place, frames = self._places[number], self._code[number].frames
        own_frame = frames[users_frame(frames)]
        if not place.image or not own_frame.line or own_frame.library:
            return None
        bounds = place.image.function_range(place.address)
        if not bounds or bounds.size > MAX_FUNCTION_BYTES:
            return None
        key = (place.image, bounds.start)
        if key not in self._functions:
            if self._budget.is_spent:
                self._skipped_functions[key] = frames[-1].function
                return None
            self._functions[key] = self._read_function(place.image, bounds)
        return self._functions[key]

    def notes(self) -> list[str]:
        """Returns a note on the functions that the budget did not reach, if there are any."""
        if not self._skipped_functions:
            return []
        names = list(dict.fromkeys(self._skipped_functions.values()))
        listed = ", ".join(names[:_MAX_NOTED_FUNCTIONS])
        if len(names) > _MAX_NOTED_FUNCTIONS:
            listed += f" and {len(names) - _MAX_NOTED_FUNCTIONS:,} more"
        return [
            "Some fields may be shown as offsets, because naming reached its limit of work. This "
            "affects only the heap, stack and mapped memory that these functions access or "
            f"allocate: {listed}."
        ]

    def _locals(self, function: FunctionVariables, number: int, index: int) -> list[BaseVariable]:
        """Returns the locals that the user's line can see, and none of a library's inlined code."""
        frames = self._code[number].frames
        inline_depth = len(frames) - 1 - users_frame(frames)
        return function.locals_at(index, inline_depth)

    def _call_at(self, function: FunctionVariables, number: int) -> int | None:
        """Returns the index of a call, whose place is one byte before its return address."""
        return function.values.call_before(self._places[number].address + 1)

    def _variables_holding(
        self, function: FunctionVariables, pointer: SymbolicValue, known: list[BaseVariable]
    ) -> list[BaseVariable]:
        """Returns a pointer's target as named by each local that has it or field that gets it."""
        found = [base for base in known if base.start is pointer]
        for store in function.values.executor.stores:
            if store.value is pointer:
                with function.image.damage.ignoring("DWARF"):
                    found += function.pointees(store.address, pointer, known)
        return found

    def path_of_allocation(self, chain: Sequence[int]) -> AccessPath | None:
        """Returns the path of the pointer that takes the allocator's result.

        `chain` is the calls that led to the allocator, innermost first. It is followed outwards
        through functions that only return the block.
        """
        for number in chain[:_MAX_ALLOCATOR_WRAPPERS]:
            if not (function := self._function_at(number)):
                return None
            values = function.values
            call = self._call_at(function, number)
            if call is None or call + 1 not in values.states:
                return None
            block = values.states[call + 1].registers[self._architecture.result]
            known = self._locals(function, number, call + 1)
            found = self._variables_holding(function, block, known)
            is_returned = values.returns(block)
            if is_returned:
                # The caller's name for it is the one that the rest of the program uses.
                caller = chain.index(number) + 1
                if callers_path := self.path_of_allocation(chain[caller : caller + 1]):
                    return callers_path
            if found:
                return min(found, key=lambda base: (not base.from_global, base.rank)).access_path
            if not is_returned:
                return None
        return None

    def _snapshots_in(
        self, function: FunctionVariables, number: int, snapshot_places: Column
    ) -> list[tuple[int, Column]]:
        """Returns the function's most sampled instructions, each with its rows of snapshots."""
        function_id, mapping = self._code[number].function_id, self._places[number].mapping
        found = []
        for other, rows in groups(snapshot_places):
            place = self._places[other]
            if self._code[other].function_id != function_id or place.mapping is not mapping:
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

    def _accessed_address(
        self, function: FunctionVariables, number: int
    ) -> tuple[int, SymbolicValue] | None:
        """Returns the index of a place's instruction, and the one address that it accesses."""
        values = function.values
        if self._capture.run.capabilities.reports_by_calls:
            if (index := self._call_at(function, number)) is None:
                return None
            return index, values.states[index].registers[self._architecture.first_argument]
        if (index := values.index(self._places[number].address)) is None:
            return None
        operands = values.executor.operands_of(index)
        addresses = {operand.address for operand in operands if operand.address}
        return (index, addresses.pop()) if len(addresses) == 1 else None

    def _paths_of_instruction(self, number: int, untyped: UntypedAccesses) -> Iterator[FoundPath]:
        """Yields the paths for one instruction's accesses, the best first."""
        function = self._function_at(number)
        if not function or not (accessed := self._accessed_address(function, number)):
            return
        index, address = accessed
        size = int(self._capture.accesses.size[untyped.rows[0]])
        matches = function.matches(address, self._locals(function, number, index))
        for base, offset in sorted(matches, key=lambda one: (one.offset is None, one.base.rank)):
            if is_cast_from_bytes(self._types, base.access_path, size):
                continue
            if offset is None:
                yield from self._indexed_paths(function, number, base, untyped)
            else:
                yield FoundPath(base.access_path, untyped.rows)

    def paths_of_accesses(self, untyped: UntypedAccesses) -> Iterator[FoundPath]:
        """Yields paths for the busiest instructions. A row's first path is its best."""
        by_place = groups(self._capture.accesses.code[untyped.rows])
        busiest = sorted(by_place, key=lambda group: -len(group[1]))[:MAX_INSTRUCTIONS]
        for number, rows in busiest:
            if image := self._places[number].image:
                with image.damage.ignoring("DWARF"):
                    yield from self._paths_of_instruction(number, untyped.take(rows))
