"""The bounds of a Fortran array, from what the code that allocates it stores in its descriptor."""

import math
import re
from collections import deque
from dataclasses import replace

from hwcount.data.access_ops import READ, WRITE
from hwcount.data.access_paths import AccessPath
from hwcount.data.types import Dimension, Layout
from hwcount.decoding.instruction import Flow
from hwcount.decoding.symbolic_execution import Constant, SymbolicValue
from hwcount.symbols.data.address_terms import terms_of
from hwcount.symbols.data.base_variables import FunctionVariables
from hwcount.symbols.dwarf.descriptors import Bounds, Descriptor
from hwcount.symbols.dwarf.types import TypeReader

_WORD_BYTES = 8
_MAX_INSTRUCTIONS_SEARCHED = 200
_VECTOR_REGISTER = re.compile(r"%[xyz]mm(\d+)")
_GENERAL_REGISTER = re.compile(r"%(r\w+),")
_WHOLE_MOVES = re.compile(r"mov(dq[au]\d*|[au]p[sd])")


def _number(value: SymbolicValue | None) -> int | None:
    if not isinstance(value, Constant):
        return None
    return value.number - (value.number >> 63 << 64)


def _word_read(function: FunctionVariables, index: int, lane: int) -> int | None:
    """Returns a word of what an instruction reads from the binary's constants."""
    for operand in function.values.executor.operands_of(index):
        address = _number(operand.address)
        if operand.op == READ and address and not function.image.variables.at(address):
            word = function.image.read(address + lane * _WORD_BYTES, _WORD_BYTES)
            return int.from_bytes(word, "little", signed=True) if word else None
    return None


def _lane(function: FunctionVariables, before: int, register: str, lane: int) -> int | None:
    """Returns a word of one of x86-64's vector registers, through which GCC stores two at once."""
    values = function.values
    for index in range(before - 1, max(before - _MAX_INSTRUCTIONS_SEARCHED, -1), -1):
        if index not in values.states or values.flow(index) not in (Flow.NEXT, Flow.BRANCH):
            return None
        text = values.text(index)
        *sources, target = _VECTOR_REGISTER.findall(text) or [None]
        if target != register or not text.endswith(f"mm{register}"):
            continue
        mnemonic = text.split()[0].removeprefix("v")
        # With two operands, the target is also the first source.
        first = sources[-1] if text.startswith("v") and sources else register
        general = _GENERAL_REGISTER.search(text.partition("(")[0])
        held = _number(values.states[index].registers.get(general[1])) if general else None
        if _WHOLE_MOVES.fullmatch(mnemonic) and sources:
            return _lane(function, index, sources[0], lane)
        if _WHOLE_MOVES.fullmatch(mnemonic):
            return _word_read(function, index, lane)
        if mnemonic == "pxor" and sources[:1] == [first]:
            return 0
        if mnemonic == "movq" and lane == 0 and not sources:
            return held if general else _word_read(function, index, 0)
        if mnemonic in ("punpcklqdq", "movhps") or (mnemonic == "pinsrq" and "$1," in text):
            if lane == 0:
                return _lane(function, index, first, 0)
            if mnemonic == "punpcklqdq" and sources:
                return _lane(function, index, sources[0], 0)
            return held if general else _word_read(function, index, 0)
        return None
    return None


def _stored_word(function: FunctionVariables, call: int, address: SymbolicValue) -> int | None:
    """Returns the constant that the nearest store after the call puts at an address."""
    values = function.values
    terms, constant = terms_of(address)
    pending, seen = deque([call]), {call}
    while pending and len(seen) < _MAX_INSTRUCTIONS_SEARCHED:
        index = pending.popleft()
        for operand in values.executor.operands_of(index):
            if not operand.op & WRITE or not operand.address:
                continue
            operand_terms, start = terms_of(operand.address)
            if operand_terms != terms or not 0 <= constant - start < operand.size:
                continue
            if registers := _VECTOR_REGISTER.findall(values.text(index)):
                return _lane(function, index, registers[0], (constant - start) // _WORD_BYTES)
            stores = values.executor.stores
            stored = (one.value for one in stores if one[:2] == (index, operand.address))
            return _number(next(stored, None)) if operand.size == _WORD_BYTES else None
        following = [one for one in values.successors(index) if one not in seen]
        pending += following
        seen.update(following)
    return None


def stored_bounds(
    function: FunctionVariables, call: int, address: SymbolicValue, descriptor: Descriptor
) -> list[Bounds]:
    """Returns the bounds that are constants, for the descriptor at `address`."""

    def word(offset: int | None) -> int | None:
        if offset is None:
            return None
        return _stored_word(function, call, function.values.executor.plus(address, offset))

    return [Bounds(word(lower), word(upper)) for lower, upper in descriptor.dimensions]


def with_bounds(
    types: TypeReader, path: AccessPath, bounds: list[Bounds], sizes: list[int]
) -> AccessPath:
    """Returns a path with the array's own indices, if those follow from the bounds that are known
    and the sizes of its blocks. Otherwise it returns `path`."""
    lowers = [lower for lower, _ in bounds if lower is not None]
    if not bounds or len(lowers) < len(bounds):
        return path
    if len(bounds) == 1:
        return replace(path, first_index=lowers[0])
    element = types.layouts[path.layout]
    lengths = [
        None if upper is None else upper - lower + 1
        for lower, (_, upper) in zip(lowers, bounds, strict=True)
    ]
    known_bytes = element.size * math.prod(length for length in lengths if length is not None)
    if len(sizes) > 1 or lengths.count(None) > 1 or known_bytes <= 0 or sizes[0] % known_bytes:
        return path
    rest = sizes[0] // known_bytes
    if None not in lengths and rest != 1:
        return path
    dimensions = [Dimension(lower, n or rest) for lower, n in zip(lowers, lengths, strict=True)]
    extents = ", ".join(f"{lower}:{lower + length - 1}" for lower, length in dimensions)
    array = Layout(
        f"{element.name}({extents})", sizes[0], [], path.layout, dimensions, language="fortran"
    )
    return AccessPath(path.name, types.add(array))
