"""The decoder of x86-64 for free-threaded Python, which iced-x86 is not built for.

Capstone misreports the direction of many accesses, so that goes by the mnemonic. The tests hold
this decoder to the answers of the other.
"""

import re
from collections.abc import Iterator
from typing import Any, Literal

import capstone
from capstone.x86_const import X86_OP_IMM, X86_OP_MEM, X86_OP_REG

from hwcount.data.access_ops import READ, UPDATE, WRITE
from hwcount.decoding.instruction import (
    MASK_64,
    Clobber,
    Compute,
    Effect,
    Fence,
    Flow,
    MemoryEffect,
    Operand,
    Operator,
    ScannedCode,
    Slow,
)
from hwcount.decoding.x86_64_registers import (
    LOADED,
    PERF_BITS,
    REGISTER_PARTS,
    X86Conventions,
    address_sum,
    remaining_clobbers,
)

_BATCH_BYTES = 4096
_HIGH_BYTES = ("ah", "bh", "ch", "dh")
# For each name of a general register or a part of one, the name of the whole.
_FULL_REGISTER = {
    part: whole for whole, parts in REGISTER_PARTS.items() for part in (whole, *parts)
}
_OPERATORS: dict[str, Operator] = {
    **{"add": "add", "sub": "sub", "imul": "mul", "and": "and", "or": "or", "xor": "xor"},
    **{"shl": "shl", "shr": "shr", "sar": "sar", "shlx": "shl", "shrx": "shr", "sarx": "sar"},
}
# What an instruction does to memory that is its first operand. The rest read it.
_STORES = re.compile(
    r"[vk]?mov|vpmov|set|stos|ins[bwd]$|f(n|i|b|x)?s(t|ave)|xsave|v?stmxcsr|pop|"
    r"v?p?(extr|compress|scatter|maskmov)|vcvtps2ph"
)
_UPDATES = re.compile(
    r"(ad[dc]|sub|sbb|and|x?or|inc|dec|neg|not|s[ah][lr]d?|r[oc][lr]|bt[crs]|xadd|xchg|cmpxchg.*)$"
)
_ACCESSES_NOTHING = re.compile(r"lea$|nop|prefetch|cldemote|clflush|clwb|ud[01]")
_KEEPS_FIRST_REGISTER = re.compile(r"(cmp|test|bt|push|call|jmp|nop|i?div|mul|out|scas.|incssp.)$")
_WRITES_SECOND_REGISTER = ("xchg", "xadd", "mulx")
# Registers that are written without being named, where capstone's own list falls short.
_IMPLICIT_WRITES = {
    "cmpxchg": ["rax"],
    "syscall": ["rcx", "r11"],
    "xlatb": ["rax"],
    "enter": ["rbp", "rsp"],
    "rdpkru": ["rax", "rdx"],
    **dict.fromkeys(["pcmpestri", "pcmpistri", "vpcmpestri", "vpcmpistri"], ["rcx"]),  # noqa: RUF024
}
_SIZES = {"comiss": 4, "vcomiss": 4, "comisd": 8, "vcomisd": 8}  # capstone says 16
_STRING = re.compile(r"(movs|stos|lods|cmps|scas|ins|outs)[bwdq]$")
_SLOW = re.compile(r"div|sqrt|pause|rdtsc|rdrand")
_CALLS = re.compile(r"l?call|sys(call|enter)|int|xbegin")
_STOPS = re.compile(r"i?ret|ljmp|ud[012]|sys(ret|exit)")
_UNKNOWN = "(unknown)"
_VECTOR_PREFIX_BYTES = {0xC5: 2, 0xC4: 3, 0x62: 4}  # by the first byte: two forms of VEX, and EVEX
_MAP_1_WITH_IMMEDIATE = b"\x70\x71\x72\x73\xc2\xc4\xc5\xc6"


def _vector_instruction_bytes(code: bytes) -> int | None:
    """Returns the length of the VEX or EVEX instruction that `code` starts with, if it is one.

    Capstone lacks the newest of them, but all are laid out alike: a prefix, an opcode, a ModRM
    byte, and then perhaps a SIB byte, a displacement and an immediate byte.
    """
    prefix_bytes = _VECTOR_PREFIX_BYTES.get(code[0])
    if not prefix_bytes or len(code) < prefix_bytes + 2:
        return None
    opcode_map = 1 if prefix_bytes == 2 else code[1] & 7
    opcode, mod_rm = code[prefix_bytes : prefix_bytes + 2]
    mode, base = mod_rm >> 6, mod_rm & 7
    length = prefix_bytes + 2
    if mode != 3 and base == 4:  # a SIB byte follows, with the base, the index and the scale
        base = int.from_bytes(code[length : length + 1]) & 7
        length += 1
    if mode == 1:
        length += 1
    elif mode == 2 or (mode == 0 and base == 5):
        length += 4
    if opcode_map == 3 or (opcode_map == 1 and opcode in _MAP_1_WITH_IMMEDIATE):
        length += 1
    return length if length <= len(code) else None


def _flow(mnemonic: str, operands: str) -> Flow:
    name = mnemonic.rpartition(" ")[2]  # without a prefix, such as notrack
    if name == "jmp":
        return Flow.JUMP if operands[0].isdigit() else Flow.STOP
    if name.startswith(("j", "loop")):
        return Flow.BRANCH
    if _CALLS.match(name):
        return Flow.CALL
    return Flow.STOP if _STOPS.match(name) else Flow.NEXT


class _CapstoneInstruction:
    def __init__(self, decoded: Any) -> None:
        self._decoded = decoded
        self._operands = decoded.operands
        self.name: str = decoded.mnemonic.rpartition(" ")[2].replace("movabs", "mov")
        # SSE has a movsd and a cmpsd of its own.
        is_string = bool(_STRING.match(self.name)) and "xmm" not in decoded.op_str
        self._repeats: bool = is_string and decoded.mnemonic.startswith("rep")

    def _register(self, number: int) -> str:
        return self._decoded.reg_name(number) or ""

    def _operand(self, operand: Any) -> Operand | None:
        if operand.type == X86_OP_MEM:
            return LOADED
        if operand.type == X86_OP_IMM:
            return int(operand.imm) & MASK_64
        name = self._register(operand.reg)
        return None if name in _HIGH_BYTES else _FULL_REGISTER.get(name)

    def _address(self, memory: Any) -> list[Effect]:
        """Returns the effects that compute an address, or none if general registers cannot."""
        base, index = self._register(memory.base), self._register(memory.index)
        if base == "rip":
            after = self._decoded.address + self._decoded.size
            return address_sum(None, None, 1, (after + memory.disp) & MASK_64)
        if any(name not in ("", "riz", *PERF_BITS) for name in (base, index)):
            return []
        return address_sum(
            _FULL_REGISTER.get(base), _FULL_REGISTER.get(index), memory.scale, memory.disp & MASK_64
        )

    def _direction(self, position: int) -> int:
        if self.name == "xchg" or (position == 0 and _UPDATES.match(self.name)):
            return UPDATE
        return WRITE if position == 0 and _STORES.match(self.name) else READ

    def accesses(self) -> list[Effect]:
        effects: list[Effect] = []
        for position, operand in enumerate(self._operands):
            if operand.type != X86_OP_MEM or _ACCESSES_NOTHING.match(self.name):
                continue
            op = self._direction(position)
            size = _SIZES.get(self.name, operand.size or 1)
            thread_local = self._register(operand.mem.segment) in ("fs", "gs")
            address = self._address(operand.mem)
            if thread_local or not address or re.search("gather|scatter", self.name):
                effects.append(MemoryEffect(None, size, op, thread_local=thread_local))
                continue
            value: Operand | None = None
            if op == READ and size <= 8:
                value = LOADED
            elif op == WRITE and self.name == "mov":
                value = self._operand(self._operands[1])
            effects += [*address, MemoryEffect("address", size, op, value, repeats=self._repeats)]
        return effects

    def stack_use(self) -> list[Effect]:
        """A return address is no data, so a call and a return only move the pointer."""
        effects: list[Effect] = []
        if self.name in ("push", "pushfq"):
            value = self._operand(self._operands[0]) if self._operands else None
            effects += [
                *address_sum("rsp", None, 1, -8 & MASK_64),
                MemoryEffect("address", 8, WRITE, value),
            ]
        elif self.name in ("pop", "popfq", "leave"):
            top = "rbp" if self.name == "leave" else "rsp"
            effects += [*address_sum(top, None, 1, 0), MemoryEffect("address", 8, READ, LOADED)]
        if self.name in ("push", "pushfq", "call"):
            effects.append(Compute("rsp", "add", "rsp", -8))
        elif self.name in ("pop", "popfq", "ret"):
            effects.append(Compute("rsp", "add", "rsp", 8))
        return effects

    def arithmetic(self) -> list[Effect]:
        """Returns the effect on the first operand, if it is a register and the step is modelled."""
        if self.name == "cdqe":
            return [Compute("rax", "sext", "rax", 32)]
        found = [self._operand(operand) for operand in self._operands]
        operands = [operand for operand in found if operand is not None]
        if not found or None in found or found[0] not in PERF_BITS or self._operands[0].size < 4:
            return []
        target, last = str(found[0]), self._operands[-1]
        bits: Literal[32, 64] = 64 if self._operands[0].size == 8 else 32
        match self.name, operands:
            case "mov" | "movzx", [_, source]:
                if self.name == "mov" or source == LOADED:
                    return [Compute(target, "add", source, 0, bits)]
                return [Compute(target, "and", source, (1 << 8 * last.size) - 1, bits)]
            case "movsx" | "movsxd", [_, source]:
                return [Compute(target, "sext", source, 8 * last.size, bits)]
            case "pop", _:
                return [Compute(target, "add", LOADED, 0)]
            case "lea", _ if address := self._address(last.mem):
                return [*address, Compute(target, "add", "address", 0, bits)]
            case "inc" | "dec", _:
                return [Compute(target, "add", target, 1 if self.name == "inc" else -1, bits)]
            case "neg", _:
                return [Compute(target, "sub", 0, target, bits)]
            case "xor", [left, right] if left == right:
                return [Compute(target, "add", 0, 0)]
            case name, [*_, left, right] if name in _OPERATORS:
                return [Compute(target, _OPERATORS[name], left, right, bits)]
        return []

    def _destinations(self) -> list[Any]:
        is_widening_multiply = self.name == "imul" and len(self._operands) == 1
        if _KEEPS_FIRST_REGISTER.match(self.name) or is_widening_multiply:
            return []
        count = 2 if self.name in _WRITES_SECOND_REGISTER else 1
        return list(self._operands[:count])

    def written_registers(self) -> set[str]:
        if self.name in ("cwd", "cdq", "cqo"):  # capstone adds rax
            return {"rdx"}
        numbers = [operand.reg for operand in self._destinations() if operand.type == X86_OP_REG]
        names = [self._register(number) for number in numbers + self._decoded.regs_write]
        names += _IMPLICIT_WRITES.get(self.name, [])
        if self._repeats:
            names.append("rcx")
        return {_FULL_REGISTER[name] for name in names if name in _FULL_REGISTER}


class CapstoneX86_64(X86Conventions):
    def __init__(self) -> None:
        super().__init__()
        self._plain = capstone.Cs(capstone.CS_ARCH_X86, capstone.CS_MODE_64)
        self._detailed = capstone.Cs(capstone.CS_ARCH_X86, capstone.CS_MODE_64)
        self._detailed.detail = True
        self._att_syntax = capstone.Cs(capstone.CS_ARCH_X86, capstone.CS_MODE_64)
        self._att_syntax.syntax = capstone.CS_OPT_SYNTAX_ATT  # as objdump has it

    def _split(self, code: bytes, address: int) -> Iterator[tuple[int, Flow, str]]:
        """Yields the address, the flow and the operands' text of each instruction."""
        offset = 0
        while offset < len(code):
            start = offset
            batch = self._plain.disasm_lite(code[offset : offset + _BATCH_BYTES], address + offset)
            for at, size, mnemonic, operands in batch:
                yield at, _flow(mnemonic, operands), operands
                offset += size
            if offset == start:  # capstone does not know this one
                length = _vector_instruction_bytes(code[offset : offset + _BATCH_BYTES])
                yield address + offset, Flow.NEXT if length else Flow.STOP, ""
                offset += length or 1

    def scan(self, code: bytes, address: int) -> ScannedCode:
        addresses, flows, jumps = [], [], {}
        for index, (at, flow, operands) in enumerate(self._split(code, address)):
            addresses.append(at)
            flows.append(flow)
            if flow is Flow.JUMP or flow is Flow.BRANCH:
                jumps[index] = int(operands, 0)
        return ScannedCode(addresses, flows, jumps)

    def disassemble(self, code: bytes, address: int) -> tuple[int, str]:
        for _, size, mnemonic, operands in self._att_syntax.disasm_lite(code, address, 1):
            return size, f"{mnemonic} {operands}".strip()
        return _vector_instruction_bytes(code) or 1, _UNKNOWN

    def lift(self, code: bytes, address: int) -> list[Effect]:
        decoded = next(self._detailed.disasm(code, address, 1), None)
        if decoded is None:
            return [MemoryEffect(None, 1, UPDATE), *map(Clobber, PERF_BITS)]
        instruction = _CapstoneInstruction(decoded)
        if instruction.name == "mfence":
            return [Fence()]
        effects = [*instruction.accesses(), *instruction.stack_use()]
        if any(isinstance(effect, MemoryEffect) for effect in effects):
            effects.insert(0, Clobber(LOADED))
        effects += instruction.arithmetic()
        if _SLOW.search(instruction.name):
            effects.append(Slow())
        return effects + remaining_clobbers(effects, instruction.written_registers())
