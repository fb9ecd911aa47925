"""Formulas over what a sample holds, and their evaluation for many samples at once."""

from dataclasses import dataclass
from typing import NamedTuple, Protocol, TypeAlias

import numpy as np

from hwcount._util.columns import Column
from hwcount.decoding.instruction import Operator

# A product beyond this may have lost its top bits, so it cannot be divided back.
_MAX_PRODUCT = 1 << 47


@dataclass(frozen=True, eq=False)
class Register:
    name: str


@dataclass(frozen=True, eq=False)
class Number:
    number: int


@dataclass(frozen=True, eq=False)
class Apply:
    operator: Operator
    left: "Formula"
    right: "Formula"
    bits: int


@dataclass(frozen=True, eq=False)
class Quotient:
    """This undoes a multiplication. It is valid only where the division leaves no remainder."""

    product: "Formula"
    factor: int


@dataclass(frozen=True, eq=False)
class MemoryContent:
    """This stands for what memory held at an address."""

    address: "Formula"
    size: int
    in_frame: bool  # the address is in the function's stack frame
    on_stack_now: bool  # the sample's copy of the stack has it, if the copy reaches that far


Formula: TypeAlias = Register | Number | Apply | Quotient | MemoryContent


class Evaluated(NamedTuple):
    """This holds a formula's value in each sample, and whether that value could be worked out."""

    values: Column  # uint64
    valid: Column


class SampledState(Protocol):
    """Formulas are evaluated against this: the registers and memory of several samples."""

    def __len__(self) -> int: ...

    def register(self, name: str) -> Column: ...

    def content(self, formula: MemoryContent, address: Evaluated) -> Evaluated: ...


def _sign_extend(values: Column, bits: Column | np.uint64) -> Column:
    sign_bit = np.uint64(1) << (bits - np.uint64(1))
    low_bits = values & (sign_bit | (sign_bit - np.uint64(1)))
    extended: Column = (low_bits ^ sign_bit) - sign_bit
    return extended


def _apply(operator: Operator, left: Column, right: Column, bits: int) -> Column:
    result: Column
    match operator:
        case "add":
            result = left + right
        case "sub":
            result = left - right
        case "mul":
            result = left * right
        case "and":
            result = left & right
        case "or":
            result = left | right
        case "xor":
            result = left ^ right
        case "shl":
            result = left << (right & np.uint64(bits - 1))
        case "shr":
            result = left >> (right & np.uint64(bits - 1))
        case "sar":
            count = (right & np.uint64(bits - 1)).view(np.int64)
            result = (_sign_extend(left, np.uint64(bits)).view(np.int64) >> count).view(np.uint64)
        case "sext":
            result = _sign_extend(left, right)
    return result if bits == 64 else result & np.uint64((1 << bits) - 1)


class Evaluator:
    """Evaluates formulas for a set of samples. A part that formulas share is evaluated once."""

    def __init__(self, state: SampledState) -> None:
        self._state = state
        self._all_valid = np.ones(len(state), bool)
        self._cache: dict[Formula, Evaluated] = {}

    def __call__(self, formula: Formula) -> Evaluated:
        if formula not in self._cache:
            self._cache[formula] = self._evaluate(formula)
        return self._cache[formula]

    def _evaluate(self, formula: Formula) -> Evaluated:
        match formula:
            case Register(name):
                return Evaluated(self._state.register(name), self._all_valid)
            case Number(number):
                return Evaluated(np.full(len(self._all_valid), number, np.uint64), self._all_valid)
            case Apply(operator, left, right, bits):
                one, other = self(left), self(right)
                values = _apply(operator, one.values, other.values, bits)
                return Evaluated(values, one.valid & other.valid)
            case Quotient(product, factor):
                values, valid = self(product)
                signed = values.view(np.int64)
                quotient, remainder = np.divmod(signed, factor)
                exact = (remainder == 0) & (np.abs(signed) < _MAX_PRODUCT)
                return Evaluated(quotient.view(np.uint64), valid & exact)
            case MemoryContent(address):
                return self._state.content(formula, self(address))
