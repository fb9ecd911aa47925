"""Through which variable an address is reached, in one compiled function.

Symbolic execution gives an access's address as a sum of terms. DWARF says which register or stack
slot holds each variable, and so gives the variable's start as such a sum too. If all the terms of
the start are among those of the address, the access goes through that variable.
"""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

from hwcount.data.access_paths import AccessPath
from hwcount.decoding.function_values import FunctionValues, SymbolicState
from hwcount.decoding.instruction import Architecture
from hwcount.decoding.symbolic_execution import (
    Loaded,
    SymbolicValue,
    base_and_offset,
    unknown_value,
)
from hwcount.elf import Image
from hwcount.symbols.data.address_terms import index_stride, terms_of
from hwcount.symbols.dwarf.containers import POINTER_BYTES
from hwcount.symbols.dwarf.descriptors import Descriptor
from hwcount.symbols.dwarf.globals import GlobalVariables
from hwcount.symbols.dwarf.pointers import (
    covers_offset,
    follow_pointer,
    path_of_variable,
    some_element,
)
from hwcount.symbols.dwarf.scopes import FunctionScope, LocalVariable, VariableLocation, within
from hwcount.symbols.dwarf.types import TypeReader

_MAX_POINTERS = 5  # in a chain such as job->pool->totals
_COMPILER_MADE_NAME = re.compile(r"__(?!closure$)|_M_|[.~]|.*\.\d+$")
# A library's variable gets this name. Only a path through a closure of the user's sheds it.
_NOT_THE_USERS = "?"
_REGISTER_OPERATION = re.compile(r"(?P<as_base>b?)reg(?P<number>\d+)")


class VariableRank(NamedTuple):
    """Of several variables, the one with the lowest rank is likeliest to be in the source line."""

    out_of_range: bool = False  # DWARF locates it only at other instructions
    minus_inline_depth: int = 0  # the innermost inlined call comes first
    minus_position: int = 0  # and so does the variable that was declared last
    pointers_followed: int = 0


class BaseVariable(NamedTuple):
    """This is something with a name and a type, which lies at the address `start`."""

    access_path: AccessPath
    start: SymbolicValue
    rank: VariableRank
    from_global: bool = False  # so it is the same in every thread
    owns_block: bool = False  # it starts where its heap block does
    descriptor: Descriptor | None = None  # of a Fortran array
    is_in_place: bool = False  # it is the variable itself, and no pointer leads to it

    @property
    def is_the_users(self) -> bool:
        return _NOT_THE_USERS not in self.access_path.name


class PathMatch(NamedTuple):
    """An address lies at this offset in this variable."""

    base: BaseVariable
    offset: int | None  # None if an index comes into it
    element: AccessPath | None = None  # then this may name it without the index, as `rows[]`


class _VariablePiece(NamedTuple):
    """A variable may be spread over several registers and slots. This is one of its pieces."""

    value: SymbolicValue
    in_memory: bool  # `value` is its address
    offset: int  # in the variable


def _is_visible(local: LocalVariable, address: int, inline_depth: int) -> bool:
    calls = local.inlined_in
    return len(calls) <= inline_depth and all(within(call, address) for call in calls)


def _is_ever_a_value(local: LocalVariable) -> bool:
    """Returns whether the variable is at times in a register, and so has no address of its own."""
    endings = (one.operations[-1].op_name for one in local.locations if one.operations)
    return any(name.startswith(("DW_OP_reg", "DW_OP_stack_value")) for name in endings)


class FunctionVariables:
    """Matches the addresses in one function to the variables that it can see."""

    def __init__(
        self,
        architecture: Architecture,
        image: Image,
        values: FunctionValues,
        scope: FunctionScope,
        types: TypeReader,
        global_variables: GlobalVariables,
    ) -> None:
        self.image = image
        self.values = values
        self._register_names = architecture.dwarf_registers
        self._scope = scope
        self._types = types
        self._globals = global_variables

    def _frame_base(self, state: SymbolicState) -> SymbolicValue:
        """Returns an unknown value, unless DWARF gives the base in a form that is followed here."""
        names = [operation.op_name for operation in self._scope.frame_base]
        if "DW_OP_fbreg" in names:  # in terms of itself
            return unknown_value()
        if names[:1] != ["DW_OP_call_frame_cfa"]:
            piece = next(self._pieces(self._scope.frame_base, state), None)
            return piece.value if piece else unknown_value()
        # A part that was split off from its function starts with the frame already built.
        is_whole_function = self._scope.entry == self.values.addresses[0]
        return self.values.frame_address if is_whole_function else unknown_value()

    def _pieces(self, operations: list[Any], state: SymbolicState) -> Iterator[_VariablePiece]:
        """Evaluates a DWARF location symbolically, and yields the pieces that it describes.

        It ends at the first operation that is not about registers, memory and constant offsets.
        """
        plus = self.values.executor.plus
        top: SymbolicValue | None = None  # of the expression's stack
        in_memory = True
        offset = 0
        for operation in operations:
            name, arguments = operation.op_name.removeprefix("DW_OP_"), operation.args
            register = _REGISTER_OPERATION.fullmatch(name)
            if register and int(register["number"]) in self._register_names:
                held = state.registers[self._register_names[int(register["number"])]]
                top = plus(held, sum(arguments))
                in_memory = bool(register["as_base"])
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
                    yield _VariablePiece(top, in_memory, offset)
                top, in_memory = None, True
                offset += arguments[0]
            else:
                return
        if top:
            yield _VariablePiece(top, in_memory, offset)

    def _pointed_to(
        self, base: BaseVariable, offset: int, pointer: SymbolicValue
    ) -> Iterator[BaseVariable]:
        """Yields what `pointer` leads to, if the base's type has a pointer at this offset."""
        for followed in follow_pointer(self._types, base.access_path, offset):
            start = self.values.executor.plus(pointer, followed.distance)
            rank = base.rank._replace(pointers_followed=base.rank.pointers_followed + 1)
            yield BaseVariable(
                followed.path,
                start,
                rank,
                base.from_global,
                followed.owns_block,
                followed.descriptor,
            )

    def is_one_field(self, base: BaseVariable, offset: int, other_offset: int) -> bool:
        """Returns whether the words at two offsets have the same name, as a container's do."""
        path, layouts = base.access_path, self._types.layouts
        return covers_offset(self._types, path, other_offset) and (
            path.steps(layouts, offset, POINTER_BYTES)
            == path.steps(layouts, other_offset, POINTER_BYTES)
        )

    def _bases_of_local(
        self,
        local: LocalVariable,
        location: VariableLocation,
        state: SymbolicState,
        rank: VariableRank,
    ) -> Iterator[BaseVariable]:
        """Yields the variable itself if it is in memory, and whatever its pointers lead to."""
        layout = self._types.read(local.type)
        aligned = self._types.aligned_as(layout, local.alignment)
        access_path = path_of_variable(self._types, local.name, aligned)
        for piece in self._pieces(location.operations, state):
            base = BaseVariable(access_path, piece.value, rank, is_in_place=True)
            if not piece.in_memory:
                yield from self._pointed_to(base, piece.offset, piece.value)
                continue
            if _is_ever_a_value(local) and not self.values.executor.in_frame(piece.value):
                # DWARF says only that other data has the same value, as after a store.
                yield from self._pointed_to(base, 0, self.values.load(state, piece.value))
                continue
            yield base
            frame, start = base_and_offset(piece.value)
            for slot, held in state.slots.items():
                slot_frame, slot_start = base_and_offset(slot.address)
                if slot_frame is frame and slot.size == POINTER_BYTES:
                    yield from self._pointed_to(base, slot_start - start, held)

    def locals_at(self, index: int, are_the_users: Sequence[bool]) -> list[BaseVariable]:
        """Returns the locals of the function and of its outermost inlined calls at an instruction.

        `are_the_users` says of each of those, outermost first, whether it is the user's own code.
        A variable whose register has since been reused still names the value that it had.
        """
        address = self.values.addresses[index]
        found: list[BaseVariable] = []
        for position, local in enumerate(self._scope.variables):
            if not _is_visible(local, address, len(are_the_users) - 1):
                continue
            if _COMPILER_MADE_NAME.match(local.name):
                continue
            if local.name == "__closure" or not are_the_users[len(local.inlined_in)]:
                local = local._replace(name=_NOT_THE_USERS)
            for location in local.locations:
                in_range = location.start <= address < location.end
                valid_at = index if in_range else self.values.index(location.start)
                if valid_at is None:
                    continue
                rank = VariableRank(not in_range, -len(local.inlined_in), -position)
                with self.image.damage.ignoring("DWARF"):
                    state = self.values.states[valid_at]
                    found += self._bases_of_local(local, location, state, rank)
        return found

    def _match_global(self, address: int) -> Iterator[PathMatch]:
        if not (symbol := self.image.variables.at(address)):
            return
        name, layout, _ = self._globals.describe(self.image, symbol)
        if layout is not None:
            start = self.values.executor.constant(symbol.address)
            access_path = path_of_variable(self._types, name, layout)
            base = BaseVariable(
                access_path, start, VariableRank(), from_global=True, is_in_place=True
            )
            yield PathMatch(base, address - symbol.address)

    def pointees(
        self,
        address: SymbolicValue,
        pointer: SymbolicValue,
        known: list[BaseVariable],
        depth: int = 0,
    ) -> Iterator[BaseVariable]:
        """Yields what `pointer` leads to, given that it is stored at `address`."""
        for base, offset, element in self.matches(address, known, depth + 1):
            if offset is not None:
                yield from self._pointed_to(base, offset, pointer)
            elif element:
                holder = base._replace(access_path=element, from_global=False)
                yield from self._pointed_to(holder, element.offset or 0, pointer)

    def matches(
        self, address: SymbolicValue, known: list[BaseVariable], depth: int = 0
    ) -> Iterator[PathMatch]:
        """Yields each way to reach an address from the known variables, or through a global.

        `depth` counts the pointers between this address and the one that was accessed.
        """
        terms, constant = terms_of(address)
        if not terms and depth:
            yield from self._match_global(constant)
        candidates = list(known)
        if depth < _MAX_POINTERS:
            for term in terms:
                if isinstance(term, Loaded) and not self.values.executor.in_frame(term.address):
                    candidates += self.pointees(term.address, term, known, depth)
        for base in candidates:
            base_terms, base_constant = terms_of(base.start)
            if not base_terms or any(base_terms.count(t) > terms.count(t) for t in base_terms):
                continue
            offset = constant - base_constant
            if len(base_terms) < len(terms):  # the other terms are an index
                indices = list(terms)
                for term in base_terms:
                    indices.remove(term)
                stride = index_stride(indices)
                yield PathMatch(
                    base, None, some_element(self._types, base.access_path, offset, stride)
                )
            elif covers_offset(self._types, base.access_path, offset):
                access_path = replace(base.access_path, offset=offset)
                yield PathMatch(base._replace(access_path=access_path), offset)
