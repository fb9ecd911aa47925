"""Seeded random sequences of instructions, which end and which keep to the areas of `layout`."""

import re
import struct
from dataclasses import dataclass
from random import Random

import iced_x86 as iced
from iced_x86 import Code, Instruction, MemoryOperand, OpKind, Register, RegisterExt

from differential.assembler import WORD, Assembler, Unsuitable, number_of, signed
from differential.layout import (
    AREA_BYTES,
    CODE,
    FS_BASE,
    HIGH_AREA,
    LOW_AREA,
    MIDDLE_AREA,
    POOL_BYTES,
)
from differential.opcodes import (
    MNEMONICS,
    RAX,
    RBP,
    RBX,
    RCX,
    RDI,
    RDX,
    RSI,
    RSP,
    general_register,
    operand_kinds,
    random_instruction,
    runnable_opcodes,
)

# The code begins with constants: an xsave area that masks all exceptions, and small indices.
_CLEAN_STATE, _INDICES = CODE, {4: CODE + 1024, 8: CODE + 1536}
CONSTANT_BYTES = 2048
_MARGIN = 160  # how far a string, a gather or a bit offset may reach on either side
_LOADS_STATE = {"FLDCW": 0, "FLDENV": 0, "FRSTOR": 0, "LDMXCSR": 24, "VLDMXCSR": 24}
_LOADS_STATE |= dict.fromkeys(["FXRSTOR", "FXRSTOR64", "XRSTOR", "XRSTOR64"], 0)
_SAVES_X87_IP = re.compile(r"FNSTENV|FNSAVE|FXSAVE(64)?")
_ALIGNED = re.compile(r"V?MOV(AP|DQA|NT).*|F?X(SAVE|RSTOR).*|CMPXCHG16B")
_UNALIGNED = re.compile(r"MOVUP.|MOVDQU|LDDQU")
_VECTOR_OPERAND = re.compile(r"[XYZ]?MM|K_|ST")
_NARROW_STRINGS = (OpKind.MEMORY_SEG_ESI, OpKind.MEMORY_SEG_EDI, OpKind.MEMORY_ESEDI)
_STRING_REGISTERS = {"SEG_RSI": RSI, "SEG_RDI": RDI, "ES_RDI": RDI}
_MOVES = [Code.MOV_RM8_R8, Code.MOV_RM64_R64, Code.MOV_R32_RM32, Code.MOVUPS_XMM_XMMM128]
_JMP, _CALL, _UD2 = b"\xe9", b"\xe8", b"\x0f\x0b"


@dataclass
class Batch:
    seed: int
    code: bytes
    entries: list[int]  # the address of each sequence, and of the end of the last
    pool: bytes

    def instructions(self, start=None, end=None):
        start, end = start or self.entries[0], end or self.entries[-1]
        return iced.Decoder(64, self.code[start - CODE : end - CODE], ip=start)


def _constants(random):
    clean = struct.pack("<H22xI", 0x37F, 0x1F80).ljust(1024, b"\0")
    indices = [random.randint(-16, 16) for _ in range(128 + 64)]
    return clean + struct.pack("<128i64q", *indices)


def _pool(random):
    def word():
        edge = 2 ** random.choice([7, 8, 15, 16, 31, 32, 63, 64]) - random.randrange(2)
        common = [0, random.randrange(70), edge % 2**64]
        return random.choice(common) if random.random() < 0.4 else random.getrandbits(64)

    return b"".join(word().to_bytes(8, "little") for _ in range(POOL_BYTES // 8))


def _families():
    """Returns lists of opcodes. Each is drawn from as often, so that small ones are not swamped."""

    def named(pattern):
        return [code for code in every if re.fullmatch(pattern, names[code])]

    every = runnable_opcodes()
    names = {code: MNEMONICS[iced.OpCodeInfo(code).mnemonic] for code in every}
    integer = [code for code in every if not any(map(_VECTOR_OPERAND.match, operand_kinds(code)))]
    families = [every] * 6 + [integer] * 4
    families.append([code for code in integer if Instruction.create(code).rflags_read])
    families.append(named(r"MOV|ADD|CMP|LEA|TEST|XCHG"))
    families.append(named(r"(PUSH|POP)(FQ?)?|ENTER|LEAVE|[LS]AHF"))
    families.append(named(r"S[AH][LR]D?|R[OC][LR]|(MOV|CMP|STO|LOD|SCA)S[BWDQ]|STD|CLD|XLATB"))
    families.append(named(r".*(GATHER|SCATTER|COMPRESS|EXPAND|MASKMOV).*|V?MOV(DQU|UP).*"))
    return families


class _Writer(Assembler):
    def __init__(self, random):
        super().__init__(random, _constants(random))
        self._ceiling = HIGH_AREA + AREA_BYTES  # return addresses lie from here up
        self._families = _families()
        self._decks = {}

    def _deal(self):
        """Returns an opcode. None comes twice from a family before all have come once."""
        family = self.random.choice(self._families)
        if not self._decks.get(id(family)):
            self._decks[id(family)] = self.random.sample(family, len(family))
        return self._decks[id(family)].pop()

    def _target(self, reach, alignment=1, is_narrow=False):
        area = self.random.choice([LOW_AREA, MIDDLE_AREA] + [HIGH_AREA] * (0 if is_narrow else 2))
        end = self._ceiling if area == HIGH_AREA else area + AREA_BYTES
        if area + 256 >= end - reach:
            raise Unsuitable
        target = self.random.randrange(area + 256, end - reach)
        if self.chance(0.4):  # at the end of a line, or just over it
            target = (target & -64) - self.random.choice([1, 2, 3, 4, 7, 8, 9, 15, 16, 31, 32, 63])
        return target & -alignment

    def _stack_place(self):
        return self.random.randrange(self._ceiling - 200, self._ceiling - 16) & -self.random.choice(
            [8, 8, 1]
        )

    def _pin_stack(self):
        stack = self.known.get(RSP, 0)
        is_usable = self._ceiling - 400 <= stack <= self._ceiling - 16
        self.pin(RSP, stack if is_usable else self._stack_place())

    def _load_indices(self, instruction):
        register = instruction.memory_index
        source = _INDICES[8 if instruction.is_vsib64 else 4] + 8 * self.random.randrange(50)
        if instruction.encoding == iced.EncodingKind.EVEX:
            code, register = (
                Code.EVEX_VMOVDQU32_ZMM_K1Z_ZMMM512,
                RegisterExt.full_register(register),
            )
        else:
            code, register = (
                Code.VEX_VMOVDQU_YMM_YMMM256,
                Register.YMM0 + RegisterExt.number(register),
            )
        place = MemoryOperand(Register.RIP, displ=source, displ_size=8)
        self.emit(Instruction.create_reg_mem(code, register, place))

    def _pin_implied_operands(self, instruction, name):
        if instruction.is_stack_instruction:
            self._pin_stack()
        if name == "LEAVE":
            self.pin(RBP, self._stack_place())
        elif name == "ENTER":
            instruction.immediate16 = self.random.randrange(300)
            instruction.immediate8_2nd = self.random.choice([0, 0, 1, 32])
        elif name.startswith("POPF"):  # others of the flags would trap
            flags = self.random.getrandbits(12) & 0xCD5
            self.emit(Instruction.create_i32(Code.PUSHQ_IMM32, flags))
        elif name.startswith(("XSAVE", "XRSTOR")):  # what they do with a part in no use varies
            self.pin(RAX, 0), self.pin(RDX, 0)
        elif name in ("DIV", "IDIV") and self.chance(0.9):
            self.pin(RAX, self.random.randrange(128)), self.pin(RDX, 0)
        elif instruction.has_rep_prefix or instruction.has_repne_prefix:
            most = 128 // iced.MemorySizeExt.size(instruction.memory_size)
            self.pin(RCX, self.random.choice([0, 1, self.random.randrange(min(most, 70))]))

    def _aim_strings(self, instruction, kinds):
        is_narrow = any(instruction.op_kind(each) in _NARROW_STRINGS for each in range(len(kinds)))
        for kind in kinds:
            if kind in _STRING_REGISTERS:
                target = self._target(_MARGIN, is_narrow=is_narrow)
                if kind != "ES_RDI":
                    target = self.segment_offset(instruction, target)
                ignored = self.random.getrandbits(32) << 32 if is_narrow else 0
                self.pin(_STRING_REGISTERS[kind], target + ignored)

    def _alignment(self, instruction, name, size):
        is_legacy = instruction.encoding == iced.EncodingKind.LEGACY
        if _ALIGNED.fullmatch(name):
            return size if size in (4, 8, 16, 32) else 64
        if is_legacy and size == 16 and not _UNALIGNED.fullmatch(name):
            return 16
        # A locked access to two lines stalls the whole machine, and the kernel may punish it.
        return size if instruction.has_lock_prefix or name == "XCHG" else 1

    def _aim_memory(self, instruction, name, kinds):
        size = iced.MemorySizeExt.size(instruction.memory_size) or 576
        alignment = self._alignment(instruction, name, size)
        is_bit_test = name in ("BT", "BTS", "BTR", "BTC") and instruction.op1_register
        if is_bit_test:
            self.pin(number_of(instruction.op1_register), self.random.randint(-500, 500))
        if instruction.memory_index:
            self._load_indices(instruction)
        may_vary = alignment == 1 and not _SAVES_X87_IP.fullmatch(name) and self.chance(0.5)
        target = self._target(size + _MARGIN + 256 * may_vary, alignment)
        if name in _LOADS_STATE:
            self.aim(instruction, _CLEAN_STATE + _LOADS_STATE[name])
        elif "MEM_OFFS" in kinds:
            instruction.memory_displacement = offset = self.segment_offset(instruction, target)
            instruction.memory_displ_size = 4 if offset < 2**32 and self.chance(0.5) else 8
        elif "SEG_RBX_AL" in kinds:
            target = self.segment_offset(instruction, self._target(256))
            instruction.memory_base = Register.EBX if target < 2**31 else Register.RBX
            instruction.memory_index = Register.AL
            self.pin(RBX, target)
        else:
            self.aim(instruction, target, may_vary)
        return target

    def _store(self, number, target):
        store = Instruction.create_mem_reg(
            Code.MOV_RM64_R64, MemoryOperand(), Register.RAX + number
        )
        self.aim(store, target)
        self.emit(store)

    def _instruction(self, code):
        instruction = random_instruction(self.random, code)
        name, kinds = MNEMONICS[instruction.mnemonic], operand_kinds(code)
        if name == "WRFSBASE":  # only `_change_fs_base` keeps track of that
            raise Unsuitable
        self._pin_implied_operands(instruction, name)
        self._aim_strings(instruction, kinds)
        if any(instruction.op_kind(each) == OpKind.MEMORY for each in range(len(kinds))):
            target = self._aim_memory(instruction, name, kinds)
        self.emit(instruction)
        if _SAVES_X87_IP.fullmatch(name):  # that is the address of the instruction's copy
            for offset in (6, 14, 20):
                self._store(RAX, target + offset)

    def _neighbours(self):
        """Writes accesses whose addresses differ only a little, since those may share a check."""
        place = Instruction.create_mem(Code.NOT_RM8, MemoryOperand())
        self.aim(place, self._target(_MARGIN))
        if not place.memory_base or place.is_ip_rel_memory_operand:
            raise Unsuitable
        self.reserved, outer = self.reserved | self.pinned, self.reserved
        for _ in range(self.random.randint(2, 5)):
            instruction = random_instruction(self.random, self.random.choice(_MOVES), 1)
            for name in ("segment_prefix", "memory_base", "memory_index", "memory_index_scale"):
                setattr(instruction, name, getattr(place, name))
            distance = signed(place.memory_displacement, 32) + self.random.randint(-24, 24)
            if distance != signed(distance, 32):
                raise Unsuitable
            instruction.memory_displacement, instruction.memory_displ_size = distance % WORD, 1
            self.emit(instruction)
        self.reserved = outer

    def _move_stack(self):
        self._pin_stack()
        stack, distance = self.known[RSP], self.random.randint(-130, 130)
        code = self.random.choice([Code.ADD_RM64_IMM32, Code.SUB_RM64_IMM32, Code.ADD_RM64_IMM8])
        distance = max(-128, min(distance, 127)) if code == Code.ADD_RM64_IMM8 else distance
        self.emit(Instruction.create_reg_i32(code, Register.RSP, distance))
        self.known[RSP] = stack + (-distance if code == Code.SUB_RM64_IMM32 else distance)

    def _set_fs_base(self, base):
        self.pinned, number = set(), general_register(self.random)
        self.pin(number, base)
        self.emit(Instruction.create_reg(Code.WRFSBASE_R64, Register.RAX + number))
        self.fs_base = base

    def _change_fs_base(self, depth):
        if Code.WRFSBASE_R64 not in runnable_opcodes():
            raise Unsuitable
        before = self.fs_base
        try:
            self._set_fs_base(self.random.randrange(4 * FS_BASE))
            self._body(depth)
            self._set_fs_base(before)
        finally:
            self.fs_base = before

    def _skip(self, depth):
        condition = self.random.randrange(16)
        near, short = (bytes([0x0F, 0x80 + condition]), 4), (bytes([0x70 + condition]), 1)
        on_count = (self.random.choice([b"", b"\x67"]) + bytes([0xE0 + condition % 4]), 1)
        branch = self.forward(*self.random.choice([near, near, short, on_count]))
        known = dict(self.known)
        self._body(depth)
        self.land(branch)
        self.known = {
            number: value for number, value in known.items() if self.known.get(number) == value
        }

    def _loop(self, depth):
        style = self.random.choice(["dec", "loop", "jrcxz"])
        counter = general_register(self.random) if style == "dec" else RCX
        self.pin(counter, self.random.randint(1, 4))
        outer = self.reserved
        if counter in outer:
            raise Unsuitable
        kept = {each for each in self.known if each in outer or self.chance(0.3)} - {counter}
        self.known = {number: self.known[number] for number in sorted(kept)}
        self.reserved, head = outer | kept | {counter}, self.here
        self._body(depth)
        self.reserved = outer
        if style == "dec":
            self.emit(Instruction.create_reg(Code.DEC_RM64, Register.RAX + counter))
            self.land(self.forward(b"\x0f\x85", 4), head)
        elif style == "loop":
            self.land(self.forward(bytes([self.random.choice([0xE0, 0xE1, 0xE2])]), 1), head)
        else:
            self.emit_bytes(b"\x48\x8d\x49\xff")  # lea -1(%rcx), %rcx
            out = self.forward(b"\xe3", 1)
            self.land(self.forward(_JMP, 4), head)
            self.land(out)

    def _transfer(self, direct, indirect):
        """Writes a jump or a call of any form, and returns what makes it lead to the code's end."""
        if self.chance(0.3):
            branch = self.forward(direct, 4)
            return lambda: self.land(branch)
        number = general_register(self.random)
        if number in self.pinned:
            raise Unsuitable
        self.emit(Instruction.create_reg_u64(Code.MOV_R64_IMM64, Register.RAX + number, 0))
        self.pinned.add(number)
        end = len(self.code)
        instruction = Instruction.create_reg(indirect, Register.RAX + number)
        if self.chance(0.6):
            slot = self._target(8)
            self._store(number, slot)
            instruction = Instruction.create_mem(indirect, MemoryOperand())
            self.aim(instruction, slot)
        self.emit(instruction)

        def land():
            self.code[end - 8 : end] = self.here.to_bytes(8, "little")

        return land

    def _jump(self, _depth):
        land = self._transfer(_JMP, Code.JMP_RM64)
        self.code += _UD2
        land()

    def _call(self, depth):
        self._pin_stack()
        stack, ceiling = self.known[RSP], self._ceiling
        land = self._transfer(_CALL, Code.CALL_RM64)
        onward = self.forward(_JMP, 4)
        land()
        self._ceiling = self.known[RSP] = stack - 8
        try:
            self._body(depth)
        finally:
            self._ceiling = ceiling
        self.pinned = set()
        self.pin(RSP, stack - 8)
        popped = self.random.choice([0, 0, 8, 0x8008])
        self.emit_bytes(struct.pack("<BH", 0xC2, popped) if popped else b"\xc3")
        self.known[RSP] = stack + popped
        self.land(onward)

    def _body(self, depth, most=7):
        shapes = [self._skip] * 3 + [self._loop, self._call] * 2 + [self._jump] * 2
        for _ in range(self.random.randint(1, most)):
            if depth < 3 and self.chance(0.12):
                self.attempt(self.random.choice([*shapes, self._change_fs_base]), depth + 1)
            elif self.chance(0.08):
                self.attempt(self.random.choice([self._move_stack, self._neighbours]))
            else:
                code = self._deal()
                any(self.attempt(self._instruction, code) for _ in range(8))

    def write_sequence(self):
        """Writes one that ends in ud2. A few have blocks too long for one unit."""
        self.known = {}
        if self.chance(0.02):
            self._body(depth=3, most=400)
        self._body(depth=0, most=40)
        self.code += _UD2


def write_batch(seed, count):
    random = Random(seed)
    writer = _Writer(random)
    entries = [writer.here]
    for _ in range(count):
        writer.write_sequence()
        entries.append(writer.here)
    return Batch(seed, bytes(writer.code), entries, _pool(random))
