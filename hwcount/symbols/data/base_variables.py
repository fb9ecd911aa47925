"""Through which variable an address is reached, in one compiled function."""

import re
from collections.abc import Iterator
from dataclasses import replace
from typing import Any, NamedTuple

from hwcount.data.access_paths import AccessPath
from hwcount.decoding.function_values import FunctionValues, State
from hwcount.decoding.instruction import Architecture
from hwcount.decoding.replay import Constant, Loaded, Result, Value, split
from hwcount.elf import Image
from hwcount.symbols.dwarf.globals import Variables
from hwcount.symbols.dwarf.scopes import Local, Location, Scope, within

_MAX_POINTERS = 3  # in a chain such as job->pool->totals
_MAX_SUMS = 32  # that are taken apart in one address; unrolled code chains thousands
_MADE_UP_NAME = re.compile(r"__|_M_|\.|.*\.\d+$")


class BaseVariable(NamedTuple):
    """Something with a name and a type, which starts at `start`."""

    access_path: AccessPath
    start: Value
    rank: tuple[int, ...]  # the lowest is the one that the source line most likely uses
    common: bool = False  # the same in every thread


class PathMatch(NamedTuple):
    holder: BaseVariable
    offset: int | None  # None if an index comes into it


class _Piece(NamedTuple):
    value: Value
    in_memory: bool  # `value` is its address
    offset: int  # in the variable


def _terms(value: Value) -> tuple[list[Value], int]:
    """A sum as its variable terms and its constant."""
    terms, constant, sums, pending = [], 0, 0, [value]
    while pending:
        base, offset = split(pending.pop())
        constant += offset
        match base:
            case Constant(_, number):
                constant += number
            case Result(64, "add", left, right) if sums < _MAX_SUMS:
                sums += 1
                pending += [right, left]
            case _:
                terms.append(base)
    return terms, constant


class BaseVariables:
    def __init__(
        self,
        architecture: Architecture,
        image: Image,
        values: FunctionValues,
        scope: Scope,
        variables: Variables,
    ) -> None:
        self._architecture, self.image, self._scope = architecture, image, scope
        self.values, self._variables, self._types = values, variables, variables.types

    def _register(self, state: State, number: int) -> Value:
        return state.registers[self._architecture.dwarf_registers[number]]

    def _frame_base(self, state: State) -> Value:
        """An unknown value, unless DWARF gives it in a form that is followed here."""
        names = [operation.op_name for operation in self._scope.frame_base]
        if "DW_OP_fbreg" in names:  # in terms of itself
            return Value(64)
        if names[:1] != ["DW_OP_call_frame_cfa"]:
            piece = next(self._pieces(self._scope.frame_base, state), None)
            return piece.value if piece else Value(64)
        # A part that was split off from its function starts with the frame already built.
        whole = self._scope.entry == self.values.addresses[0]
        return self.values.frame_address if whole else Value(64)

    def _pieces(self, operations: list[Any], state: State) -> Iterator[_Piece]:
        """Ends at the first operation that is not about registers, memory and constant offsets."""
        plus, top, in_memory, offset = self.values.replay.plus, None, True, 0
        for operation in operations:
            name, arguments = operation.op_name.removeprefix("DW_OP_"), operation.args
            register = re.fullmatch(r"(b?)reg(\d+)", name)
            if register and int(register[2]) in self._architecture.dwarf_registers:
                top, in_memory = self._register(state, int(register[2])), bool(register[1])
                top = plus(top, sum(arguments))
            elif name == "fbreg":
                top = plus(self._frame_base(state), arguments[0])
            elif name == "deref" and top:
                top = self.values.load(state, top)
            elif name == "plus_uconst" and top:
                top = plus(top, arguments[0])
            elif name == "stack_value":
                in_memory = False
            elif name == "piece":
                if top and not (in_memory and offset):
                    yield _Piece(top, in_memory, offset)
                top, in_memory, offset = None, True, offset + arguments[0]
            else:
                return
        if top:
            yield _Piece(top, in_memory, offset)

    def _pointed_to(
        self, holder: BaseVariable, offset: int, value: Value
    ) -> Iterator[BaseVariable]:
        """If there is a pointer at this offset of the holder, what it points to."""
        if access_path := self._types.through(holder.access_path, offset):
            rank = (*holder.rank[:-1], holder.rank[-1] + 1)
            yield BaseVariable(access_path, value, rank, holder.common)

    def _of_local(
        self, local: Local, at: Location, state: State, rank: tuple[int, ...]
    ) -> Iterator[BaseVariable]:
        access_path = self._types.access_path(local.name, self._types.read(local.type))
        for value, in_memory, offset in self._pieces(at.operations, state):
            holder = BaseVariable(access_path, value, (*rank, 0))
            if not in_memory:
                yield from self._pointed_to(holder, offset, value)
                continue
            yield holder
            for slot, held in state.slots.items():
                (base, place), (own_base, start) = split(slot.address), split(value)
                if base is own_base and slot.size == 8:
                    yield from self._pointed_to(holder, place - start, held)

    def locals_at(self, index: int, depth: int) -> list[BaseVariable]:
        """Those of the first `depth` inlined calls round an instruction, and of the function. A
        variable whose register has since been reused still names the value that it had."""
        address = self.values.addresses[index]
        found: list[BaseVariable] = []
        for number, local in enumerate(self._scope.variables):
            calls = local.inlined_in
            visible = len(calls) <= depth and all(within(call, address) for call in calls)
            for at in local.locations if visible and not _MADE_UP_NAME.match(local.name) else ():
                live = at.start <= address < at.end
                if (there := index if live else self.values.index(at.start)) is not None:
                    with self.image.damage.passing("DWARF"):
                        rank = (not live, -len(calls), -number)
                        found += self._of_local(local, at, self.values.states[there], rank)
        return found

    def _global(self, address: int) -> Iterator[PathMatch]:
        if symbol := self.image.variables.at(address):
            name, layout = self._variables.describe(self.image, symbol)
            if layout is not None:
                start = self.values.replay.constant(symbol.address)
                holder = BaseVariable(
                    self._types.access_path(name, layout), start, (0, 0, 0, 0), True
                )
                yield PathMatch(holder, address - symbol.address)

    def pointers_at(
        self, address: Value, value: Value, known: list[BaseVariable], depth: int = 0
    ) -> Iterator[BaseVariable]:
        """What `value` points to, given that it is stored at `address`."""
        for holder, offset in self.reaches(address, known, depth + 1):
            if offset is not None:
                yield from self._pointed_to(holder, offset, value)

    def reaches(
        self, address: Value, known: list[BaseVariable], depth: int = 0
    ) -> Iterator[PathMatch]:
        terms, constant = _terms(address)
        if not terms and depth:
            yield from self._global(constant)
        candidates = list(known)
        for term in terms if depth < _MAX_POINTERS else ():
            if isinstance(term, Loaded) and not self.values.replay.in_frame(term.address):
                candidates += self.pointers_at(term.address, term, known, depth)
        for holder in candidates:
            own, start = _terms(holder.start)
            if not own or any(own.count(term) > terms.count(term) for term in own):
                continue
            if len(own) < len(terms):
                yield PathMatch(holder, None)
            elif self._types.holds(holder.access_path, constant - start):
                access_path = replace(holder.access_path, offset=constant - start)
                yield PathMatch(holder._replace(access_path=access_path), constant - start)
