"""Telling from its registers which way a sample came to a place where branches join.

A sample is charged to the instruction before it. After `if (c) count++;` that is known only if
the registers still show what `c` was. Only x86-64 needs this, as Arm's CPUs stop before a stall.
"""

import operator
import re
from collections.abc import Callable, Collection
from typing import NamedTuple

import numpy as np

from hwcount._util.columns import Column
from hwcount.decoding.instruction import MASK_64, Architecture, MemoryEffect, written_registers
from hwcount.decoding.paths import CodePath, Function
from hwcount.decoding.x86_64_registers import REGISTER_PARTS

_COMPARISON = re.compile(r"(cmp|test)[bwlq]? (\$-?\w+|%\w+), ?(%\w+)$")
_JUMP_TESTS: dict[str, Callable[[Column, Column], Column]] = {
    "je": operator.eq,
    "jne": operator.ne,
    "ja": operator.gt,
    "jae": operator.ge,
    "jb": operator.lt,
    "jbe": operator.le,
    "jg": lambda left, right: left.view(np.int64) > right.view(np.int64),
    "jge": lambda left, right: left.view(np.int64) >= right.view(np.int64),
    "jl": lambda left, right: left.view(np.int64) < right.view(np.int64),
    "jle": lambda left, right: left.view(np.int64) <= right.view(np.int64),
    "js": lambda left, right: (left - right).view(np.int64) < 0,
    "jns": lambda left, right: (left - right).view(np.int64) >= 0,
}


class _RegisterPart(NamedTuple):
    register: str
    bits: int
    lowest_bit: int


_BITS_AND_LOWEST_BIT = [(64, 0), (32, 0), (16, 0), (8, 0), (8, 8)]
_PARTS_BY_OPERAND = {
    f"%{name}": _RegisterPart(register, *extent)
    for register, parts in REGISTER_PARTS.items()
    for name, extent in zip([register, *parts], _BITS_AND_LOWEST_BIT, strict=False)
}


class Condition(NamedTuple):
    """This is one outcome of a comparison and its branch."""

    comparison: str  # "cmp" or "test"
    left: _RegisterPart
    right: _RegisterPart | int
    jump: str
    is_taken: bool

    def holds(self, register: Callable[[str], Column]) -> Column:
        """`register` gives a register's value in each sample."""

        def value_of(part: _RegisterPart) -> Column:
            return register(part.register) >> np.uint64(part.lowest_bit)

        left = value_of(self.left)
        if isinstance(self.right, int):
            right = np.full_like(left, self.right & MASK_64)
        else:
            right = value_of(self.right)
        # At the top of a word, values of any width compare as they should.
        unused_bits = np.uint64(64 - self.left.bits)
        left, right = left << unused_bits, right << unused_bits
        if self.comparison == "test":
            left, right = left & right, np.zeros_like(right)
        holds: Column = _JUMP_TESTS[self.jump](left, right) == self.is_taken
        return holds


class ConditionalPath(NamedTuple):
    """The samples in which the condition holds came along this path. No others did."""

    condition: Condition
    path: CodePath


def path_through_access(
    architecture: Architecture, function: Function, address: int, entries: Collection[int] = ()
) -> ConditionalPath | None:
    """Returns the path to a join through the access just before it, if registers can show it.

    `entries` are the addresses to which other code jumps, such as the function's cold part.
    """
    fork = function.fork_before(address, entries)
    if not fork:
        return None
    last = fork.path.past[-1]
    if not any(isinstance(one, MemoryEffect) for one in architecture.lift(last.code, last.address)):
        return None
    compared = _COMPARISON.match(fork.comparison.text(architecture))
    jump = fork.branch.text(architecture).split()[0]
    if not compared or jump not in _JUMP_TESTS:
        return None
    comparison, source, destination = compared.groups()
    left = _PARTS_BY_OPERAND.get(destination)
    right = int(source[1:], 0) if source.startswith("$") else _PARTS_BY_OPERAND.get(source)
    if left is None or right is None:  # a register that samples lack
        return None
    needed = {part.register for part in (left, right) if isinstance(part, _RegisterPart)}
    for one in fork.since_branch:
        if needed & written_registers(architecture.lift(one.code, one.address)):
            return None
    return ConditionalPath(Condition(comparison, left, right, jump, fork.is_taken), fork.path)
