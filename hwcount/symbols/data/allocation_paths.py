"""The name and the type of a heap block, from the code that allocated it."""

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


def _path_of_container(functions: Functions, number: int, sizes: list[int]) -> AccessPath | None:
    """A library's function allocated the block. Its first argument is the container that it fills.

    It may also have allocated for the elements, if those can own memory.
    """
    function = functions.variables_at(number)
    if not function or (call := functions.call_at(function.values, number)) is None:
        return None
    argument = function.values.states[call].registers[functions.architecture.first_argument]
    types = functions.types
    with function.image.damage.ignoring("DWARF"):
        bases = _containers_at(function, argument, functions.locals(function, number, call))
        for base in sorted(bases, key=lambda base: base.rank):
            path = base.access_path
            if base.owns_block and base.is_the_users and not _may_own_memory(types, path.layout):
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
    in_library = len(list(takewhile(lambda call: not functions.is_the_users(call), chain)))
    if not in_library:
        return _path_of_result(functions, chain[:_MAX_ALLOCATOR_WRAPPERS], sizes)
    if in_library < len(chain):
        return _path_of_container(functions, chain[in_library], sizes)
    return None
