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
    product: "Formula"
    factor: int


@dataclass(frozen=True, eq=False)
class Content:
    """What memory held at an address."""

    address: "Formula"
    size: int
    in_frame: bool
    on_stack_now: bool  # the sample's copy of the stack has it, if it reaches that far


Formula: TypeAlias = Register | Number | Apply | Quotient | Content


class Known(NamedTuple):
    values: Column  # uint64
    valid: Column


class Machine(Protocol):
    """The state of a batch of samples."""

    def __len__(self) -> int: ...

    def register(self, name: str) -> Column: ...

    def content(self, formula: Content, address: Known) -> Known: ...


def _sign_extend(values: Column, bits: Column | np.uint64) -> Column:
    sign = np.uint64(1) << (bits - np.uint64(1))
    extended: Column = ((values & (sign - np.uint64(1) | sign)) ^ sign) - sign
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
    def __init__(self, machine: Machine) -> None:
        self._machine = machine
        self._always = np.ones(len(machine), bool)
        self._done: dict[Formula, Known] = {}

    def __call__(self, formula: Formula) -> Known:
        if formula not in self._done:
            self._done[formula] = self._evaluate(formula)
        return self._done[formula]

    def _evaluate(self, formula: Formula) -> Known:
        match formula:
            case Register(name):
                return Known(self._machine.register(name), self._always)
            case Number(number):
                return Known(np.full(len(self._always), number, np.uint64), self._always)
            case Apply(operator, left, right, bits):
                one, other = self(left), self(right)
                values = _apply(operator, one.values, other.values, bits)
                return Known(values, one.valid & other.valid)
            case Quotient(product, factor):
                values, valid = self(product)
                signed = values.view(np.int64)
                quotient, remainder = np.divmod(signed, factor)
                exact = (remainder == 0) & (np.abs(signed) < _MAX_PRODUCT)
                return Known(quotient.view(np.uint64), valid & exact)
            case Content(address):
                return self._machine.content(formula, self(address))
