"""x86-64 instructions as effects."""

import re
from typing import Any, Literal

import iced_x86 as iced
from iced_x86 import FlowControl, Mnemonic, OpAccess, OpKind, Register, RegisterExt

from hwcount.data.access_ops import READ, UPDATE, WRITE
from hwcount.decoding.instruction import (
    Access,
    Clobber,
    Compute,
    Effect,
    Fence,
    Flow,
    Listing,
    Operand,
    Operator,
    Slow,
)
from hwcount.decoding.x86_64_registers import LOADED, PERF_BITS, Conventions, address_sum

_NAMES = {getattr(Register, name.upper()): name for name in PERF_BITS}
_HIGH_BYTES = (Register.AH, Register.BH, Register.CH, Register.DH)
_FLOWS = {
    FlowControl.NEXT: Flow.NEXT,
    FlowControl.UNCONDITIONAL_BRANCH: Flow.JUMP,
    FlowControl.CONDITIONAL_BRANCH: Flow.BRANCH,
    FlowControl.CALL: Flow.CALL,
    FlowControl.INDIRECT_CALL: Flow.CALL,
    FlowControl.INTERRUPT: Flow.CALL,
    FlowControl.XBEGIN_XABORT_XEND: Flow.CALL,
}
_OPS = {
    OpAccess.READ: READ,
    OpAccess.COND_READ: READ,
    OpAccess.WRITE: WRITE,
    OpAccess.COND_WRITE: WRITE,
    OpAccess.READ_WRITE: UPDATE,
    OpAccess.READ_COND_WRITE: UPDATE,
}
_OPERATORS: dict[int, Operator] = {
    Mnemonic.ADD: "add",
    Mnemonic.SUB: "sub",
    Mnemonic.IMUL: "mul",
    Mnemonic.AND: "and",
    Mnemonic.OR: "or",
    Mnemonic.XOR: "xor",
    Mnemonic.SHL: "shl",
    Mnemonic.SHR: "shr",
    Mnemonic.SAR: "sar",
    Mnemonic.SHLX: "shl",
    Mnemonic.SHRX: "shr",
    Mnemonic.SARX: "sar",
}
_IMMEDIATES = {getattr(OpKind, name) for name in dir(OpKind) if name.startswith("IMMEDIATE")}
_HINTS = {getattr(Mnemonic, n) for n in dir(Mnemonic) if n.startswith(("PREFETCH", "CLDEMOTE"))}
_SLOW = {getattr(Mnemonic, n) for n in dir(Mnemonic) if re.search("DIV|SQRT|PAUSE|RDTSC|RDRAND", n)}


def _name(register: int) -> str | None:
    return _NAMES.get(RegisterExt.full_register(register))


def _operand(instruction: Any, number: int) -> Operand | None:
    kind = instruction.op_kind(number)
    if kind == OpKind.MEMORY:
        return LOADED
    if kind in _IMMEDIATES:
        return int(instruction.immediate(number))
    register = instruction.op_register(number)
    return None if kind != OpKind.REGISTER or register in _HIGH_BYTES else _name(register)


def _accesses(instruction: Any, info: Any) -> list[Effect]:
    effects: list[Effect] = []
    moves_control = instruction.flow_control != FlowControl.NEXT
    for memory in info.used_memory():
        op = _OPS.get(memory.access)
        return_address = moves_control and (op == WRITE or instruction.op0_kind != OpKind.MEMORY)
        if not op or return_address or instruction.mnemonic in _HINTS:
            continue
        sizes = map(iced.MemorySizeExt.size, (memory.memory_size, instruction.memory_size))
        size = next(filter(None, sizes), 1)
        thread_local = memory.segment in (Register.FS, Register.GS)
        if thread_local or memory.vsib_size or memory.address_size != iced.CodeSize.CODE64:
            effects.append(Access(None, size, op, thread_local=thread_local))
            continue
        base, index = _name(memory.base), _name(memory.index)
        effects += address_sum(base, index, memory.scale, memory.displacement)
        value: Operand | None = None
        if op == READ and size <= 8:
            value = LOADED
        elif op == WRITE and instruction.mnemonic in (Mnemonic.MOV, Mnemonic.PUSH):
            value = _operand(instruction, instruction.op_count - 1)
        repeats = instruction.is_string_instruction and instruction.has_rep_prefix
        effects.append(Access("address", size, op, value, repeats=repeats))
    return effects


def _source_bits(instruction: Any) -> int:
    if instruction.op1_kind == OpKind.MEMORY:
        return 8 * int(iced.MemorySizeExt.size(instruction.memory_size))
    return 8 * int(RegisterExt.size(instruction.op1_register))


def _arithmetic(instruction: Any) -> list[Effect]:
    """What it does to its first operand, if that is a register and the operation is modelled."""
    if instruction.mnemonic == Mnemonic.CDQE:
        return [Compute("rax", "sext", "rax", 32)]
    if not instruction.op_count or instruction.op0_kind != OpKind.REGISTER:
        return []
    target, size = _name(instruction.op0_register), RegisterExt.size(instruction.op0_register)
    found = [_operand(instruction, number) for number in range(instruction.op_count)]
    operands = [operand for operand in found if operand is not None]
    if not target or size < 4 or None in found:
        return []
    bits: Literal[32, 64] = 64 if size == 8 else 32
    match instruction.mnemonic, operands:
        case Mnemonic.MOV | Mnemonic.MOVZX, [_, source]:
            if instruction.mnemonic == Mnemonic.MOV or source == LOADED:
                return [Compute(target, "add", source, 0, bits)]
            return [Compute(target, "and", source, (1 << _source_bits(instruction)) - 1, bits)]
        case Mnemonic.MOVSX | Mnemonic.MOVSXD, [_, source]:
            return [Compute(target, "sext", source, _source_bits(instruction), bits)]
        case Mnemonic.POP, _:
            return [Compute(target, "add", LOADED, 0)]
        case Mnemonic.LEA, _:
            base, index = instruction.memory_base, instruction.memory_index
            if any(RegisterExt.size(register) == 4 for register in (base, index)):
                return []
            scale, displacement = instruction.memory_index_scale, instruction.memory_displacement
            total = address_sum(_name(base), _name(index), scale, displacement)
            return [*total, Compute(target, "add", "address", 0, bits)]
        case Mnemonic.INC | Mnemonic.DEC, _:
            step = 1 if instruction.mnemonic == Mnemonic.INC else -1
            return [Compute(target, "add", target, step, bits)]
        case Mnemonic.NEG, _:
            return [Compute(target, "sub", 0, target, bits)]
        case Mnemonic.XOR, [left, right] if left == right:
            return [Compute(target, "add", 0, 0)]
        case mnemonic, [*_, left, right] if mnemonic in _OPERATORS:
            return [Compute(target, _OPERATORS[mnemonic], left, right, bits)]
    return []


class X86_64(Conventions):
    def __init__(self) -> None:
        super().__init__()
        self._info = iced.InstructionInfoFactory()
        self._formatter = iced.Formatter(iced.FormatterSyntax.GAS)  # as objdump has it
        self._formatter.uppercase_hex = self._formatter.branch_leading_zeros = False

    def scan(self, code: bytes, address: int) -> Listing:
        addresses, flows, jumps = [], [], {}
        for index, instruction in enumerate(iced.Decoder(64, code, ip=address)):
            flow = _FLOWS.get(instruction.flow_control, Flow.STOP)
            addresses.append(instruction.ip)
            flows.append(flow)
            if flow is Flow.JUMP or flow is Flow.BRANCH:
                jumps[index] = instruction.near_branch_target
        return Listing(addresses, flows, jumps)

    def spell(self, code: bytes, address: int) -> tuple[int, str]:
        instruction = iced.Decoder(64, code, ip=address).decode()
        return instruction.len, self._formatter.format(instruction)

    def lift(self, code: bytes, address: int) -> list[Effect]:
        instruction = iced.Decoder(64, code, ip=address).decode()
        if instruction.mnemonic == Mnemonic.MFENCE:
            return [Fence()]
        info = self._info.info(instruction)
        effects = [Clobber(LOADED), *_accesses(instruction, info)]
        if step := instruction.stack_pointer_increment:
            effects.append(Compute("rsp", "add", "rsp", step))
        effects += _arithmetic(instruction) + [Slow()] * (instruction.mnemonic in _SLOW)
        modelled = {effect.target for effect in effects if isinstance(effect, Compute)}
        written = {
            _name(r.register) for r in info.used_registers() if _OPS.get(r.access, 0) & WRITE
        }
        return effects + [Clobber(name) for name in sorted(filter(None, written - modelled))]
