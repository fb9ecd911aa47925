"""The name and the type of a heap block, from the code that allocated it."""

import re
from collections.abc import Iterator, Sequence
from itertools import takewhile
from typing import NamedTuple

from hwcount.data.access_paths import AccessPath
from hwcount.decoding.symbolic_execution import SymbolicValue, unknown_value
from hwcount.symbols.data.array_bounds import stored_bounds, with_bounds
from hwcount.symbols.data.base_variables import BaseVariable, FunctionVariables
from hwcount.symbols.data.functions import Functions
from hwcount.symbols.dwarf.containers import POINTER_BYTES
from hwcount.symbols.dwarf.pointers import fit_to_blocks
from hwcount.symbols.dwarf.types import TypeReader

_MAX_ALLOCATOR_WRAPPERS = 3
_MAX_CONTAINER_BYTES = 24
# Under one of these functions, a container's element may be allocating memory of its own.
_MAKES_ELEMENT = re.compile(
    r"(?i)construct|uninitialized|operator=|clone|next|fold|call_|default(?!_app)"
)


class _Holder(NamedTuple):
    """This is a variable or a field that gets the block, as the pointer's target."""

    base: BaseVariable
    address: SymbolicValue | None  # where the pointer is stored, if it is


def _holders(
    function: FunctionVariables, pointer: SymbolicValue, known: list[BaseVariable]
) -> list[_Holder]:
    found = []
    for store in function.values.executor.stores:
        if store.value is pointer:
            with function.image.damage.ignoring("DWARF"):
                bases = function.pointees(store.address, pointer, known)
                found += [_Holder(base, store.address) for base in bases]
    found += [_Holder(base, None) for base in known if base.start is pointer]
    return [holder for holder in found if holder.base.is_the_users]


def _may_own_memory(types: TypeReader, number: int) -> bool:
    layout = types.layouts[number]
    if layout.element is not None:
        return _may_own_memory(types, layout.element)
    if layout.members:
        return any(_may_own_memory(types, member.layout) for member in layout.members)
    return number in types.pointees or (layout.size > POINTER_BYTES and "mutex" not in layout.name)


def _containers_at(
    function: FunctionVariables, address: SymbolicValue, known: list[BaseVariable]
) -> Iterator[BaseVariable]:
    """Yields the elements of the container that starts at an address."""
    plus = function.values.executor.plus
    for base, offset, _ in function.matches(address, known, depth=1):
        if offset is None:
            continue
        for word in range(0, _MAX_CONTAINER_BYTES, POINTER_BYTES):
            if function.is_one_field(base, offset, offset + word):
                yield from function.pointees(plus(address, word), unknown_value(), known)


def _is_whole_block(types: TypeReader, base: BaseVariable, sizes: list[int]) -> bool:
    return base.owns_block or sizes == [types.layouts[base.access_path.layout].size]


def _path_of_container(
    functions: Functions, number: int, sizes: list[int], in_library: list[str]
) -> AccessPath | None:
    """Returns the path to a block that a library allocated, for the call at this place.

    The call returns the container that owns the block, or fills the one that is its first argument.
    `in_library` names the functions between this place and the allocator.
    """
    function = functions.variables_at(number)
    if not function or (call := functions.call_at(function.values, number)) is None:
        return None
    states, types = function.values.states, functions.types
    if call + 1 not in states:
        return None
    may_be_an_elements = any(map(_MAKES_ELEMENT.search, in_library))
    is_unique_array = any("make_unique<" in name and "[]" in name for name in in_library)
    argument = states[call].registers[functions.architecture.first_argument]
    result = states[call + 1].registers[functions.architecture.result]
    known = functions.locals(function, number, call + 1)
    returned = [holder.base for holder in _holders(function, result, known)]
    bases = [base for base in returned if _is_whole_block(types, base, sizes)]
    with function.image.damage.ignoring("DWARF"):
        bases += [
            base
            for base in _containers_at(function, argument, functions.locals(function, number, call))
            if _is_whole_block(types, base, sizes) or is_unique_array
        ]
    for base in sorted(bases, key=lambda base: base.rank):
        path = base.access_path
        if base.is_the_users and not (may_be_an_elements and _may_own_memory(types, path.layout)):
            return fit_to_blocks(types, path, sizes)
    return None


def _path_of_result(
    functions: Functions, chain: Sequence[int], sizes: list[int]
) -> AccessPath | None:
    """Returns the path of the pointer that takes the result of the first call.

    The chain is followed outwards through functions that only return the block.
    """
    if not chain or not (function := functions.variables_at(chain[0])):
        return None
    values = function.values
    call = functions.call_at(values, chain[0])
    if call is None or call + 1 not in values.states:
        return None
    block = values.states[call + 1].registers[functions.architecture.result]
    # The caller's name for it is the one that the rest of the program uses.
    if values.returns(block) and (callers_path := _path_of_result(functions, chain[1:], sizes)):
        return callers_path
    holders = _holders(function, block, functions.locals(function, chain[0], call + 1))
    if not holders:
        return None
    base, address = min(holders, key=lambda one: (not one.base.from_global, one.base.rank))
    path = fit_to_blocks(functions.types, base.access_path, sizes)
    if path and base.descriptor and address:
        bounds = stored_bounds(function, call, address, base.descriptor)
        return with_bounds(functions.types, path, bounds, sizes)
    return path


def path_of_allocation(
    functions: Functions, chain: Sequence[int], sizes: list[int]
) -> AccessPath | None:
    """Returns the path to the whole of blocks that have these sizes.

    `chain` is the calls that led to the allocator, innermost first.
    """
    in_library = list(takewhile(lambda call: not functions.is_the_users(call), chain))
    if not in_library:
        return _path_of_result(functions, chain[:_MAX_ALLOCATOR_WRAPPERS], sizes)
    if len(in_library) == len(chain):
        return None
    names = [frame.function for call in in_library for frame in functions.code[call].frames]
    return _path_of_container(functions, chain[len(in_library)], sizes, names)
