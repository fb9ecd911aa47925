"""What an x86-64 instruction adds to the instruction mix."""

import re
from functools import cache
from typing import NamedTuple

import iced_x86 as iced
from iced_x86 import FlowControl, Mnemonic, OpKind, RegisterExt

from hwcount.kernel.shared.count_kinds import Mix
from hwcount.kernel.shared.translated_code import READS, WRITES, Access

_NAMES = {number: name for name, number in vars(Mnemonic).items() if isinstance(number, int)}
# These are the operations that Intel's and AMD's counters take for arithmetic. Comparisons,
# conversions and rounding are not among them.
_ARITHMETIC = re.compile(
    r"V?(?:(?P<double>FN?M(?:ADD|SUB|ADDSUB|SUBADD)(?:132|213|231)?|DP)"
    r"|H?ADD|H?SUB|ADDSUB|MUL|DIV|MIN|MAX|SQRT|(?:RCP|RSQRT)(?:14|28)?)"
    r"(?P<packing>[PS])(?P<precision>[SDH])"
)
_X87_ARITHMETIC = re.compile(r"FI?(?:ADD|SUBR?|MUL|DIVR?)P?|FSQRT")
_ELEMENT_BYTES = {"H": 2, "S": 4, "D": 8}
# Instructions of these two kinds use a vector register, but do no vector work.
_MOVES = re.compile(r"V?(?:MOV(?!MSK).*|LDDQU|P?MASKMOV.*|P?BROADCAST.*|ZERO.*)")
_SCALAR = re.compile(r"V?CVTT?(?:S[SDH]|U?SI)2.*|(?!V?P).*S[SDH]")
_ZEROING = re.compile(r"V?(?:PXOR[DQ]?|XORP[SD])")
_BRANCHES = (
    FlowControl.UNCONDITIONAL_BRANCH,
    FlowControl.INDIRECT_BRANCH,
    FlowControl.CONDITIONAL_BRANCH,
    FlowControl.RETURN,
    FlowControl.CALL,
    FlowControl.INDIRECT_CALL,
)


class _Kind(NamedTuple):
    """What follows from a mnemonic."""

    operations: int = 0  # for each element
    element_bytes: int = 0  # 0 for x87
    is_packed: bool = False
    may_be_vector_work: bool = False
    may_be_zeroing: bool = False


@cache
def _kind_of(mnemonic: int) -> _Kind:
    name = _NAMES[mnemonic]
    if match := _ARITHMETIC.fullmatch(name):
        is_packed = match["packing"] == "P"
        operations = 2 if match["double"] else 1
        return _Kind(operations, _ELEMENT_BYTES[match["precision"]], is_packed, is_packed)
    if _X87_ARITHMETIC.fullmatch(name):
        return _Kind(operations=1)
    is_work = not (_MOVES.fullmatch(name) or _SCALAR.fullmatch(name))
    return _Kind(may_be_vector_work=is_work, may_be_zeroing=bool(_ZEROING.fullmatch(name)))


def _vector_registers(decoded: iced.Instruction) -> list[int]:
    operands = range(decoded.op_count)
    registers = [decoded.op_register(n) for n in operands if decoded.op_kind(n) == OpKind.REGISTER]
    return [
        register
        for register in registers
        if RegisterExt.is_vector_register(register) or RegisterExt.is_mm(register)
    ]


def _is_vector_work(decoded: iced.Instruction, kind: _Kind) -> bool:
    registers = _vector_registers(decoded) if kind.may_be_vector_work else []
    # Scalar code, too, makes a 0 by combining a register with itself.
    if kind.may_be_zeroing and len(registers) == decoded.op_count:
        return registers[-1] != registers[-2]
    return bool(registers)


def mix_of(decoded: iced.Instruction, accesses: list[Access]) -> Mix:
    kind = _kind_of(decoded.mnemonic)
    lanes = RegisterExt.size(decoded.op0_register) // kind.element_bytes if kind.is_packed else 1
    operations = kind.operations * lanes
    is_single, is_double = kind.element_bytes == 4, kind.element_bytes == 8
    is_branch = decoded.flow_control in _BRANCHES and decoded.mnemonic != Mnemonic.SYSCALL
    return Mix(
        loads=any(access.op & READS for access in accesses),
        stores=any(access.op & WRITES for access in accesses),
        branches=is_branch,
        conditional_branches=decoded.flow_control == FlowControl.CONDITIONAL_BRANCH,
        fp_instructions=bool(operations),
        sp_operations=operations if is_single else 0,
        dp_operations=operations if is_double else 0,
        other_fp_operations=0 if is_single or is_double else operations,
        sp_vector_instructions=kind.is_packed and is_single,
        dp_vector_instructions=kind.is_packed and is_double,
        vector_instructions=_is_vector_work(decoded, kind),
    )
