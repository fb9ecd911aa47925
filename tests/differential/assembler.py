"""Writing code while following what its registers hold, so that addresses can be aimed."""

import iced_x86 as iced
from iced_x86 import Code, Instruction, Mnemonic, OpAccess, Register, RegisterExt

from differential.layout import CODE, FS_BASE
from differential.opcodes import RSP, general_register

WORD = 2**64
_INFO = iced.InstructionInfoFactory()
_NOT_WRITES = (OpAccess.READ, OpAccess.COND_READ, OpAccess.NO_MEM_ACCESS)
_PUSHES_AND_POPS = (Mnemonic.PUSH, Mnemonic.POP, Mnemonic.PUSHFQ, Mnemonic.POPFQ)


class Unsuitable(Exception):
    """The random choices do not go together, and are to be made again."""


def signed(number, bits=64):
    return (number + 2 ** (bits - 1)) % 2**bits - 2 ** (bits - 1)


def number_of(register):
    is_general = RegisterExt.is_gpr(register)
    return RegisterExt.full_register(register) - Register.RAX if is_general else None


class Assembler:
    def __init__(self, random, code):
        self.random = random
        self.code = bytearray(code)
        self.known = {}  # the values of registers, by their numbers
        self.reserved = frozenset()  # the registers that an enclosing loop relies on
        self.pinned = set()  # those that the next instruction relies on
        self.fs_base = FS_BASE

    @property
    def here(self):
        return CODE + len(self.code)

    def chance(self, probability):
        return self.random.random() < probability

    def attempt(self, write, *arguments):
        """Calls `write`, and undoes its work if it was unsuitable. Returns whether it was kept."""
        size, known, reserved = len(self.code), dict(self.known), self.reserved
        self.pinned = set()
        try:
            write(*arguments)
        except Unsuitable:
            del self.code[size:]
            self.known, self.reserved = known, reserved
            return False
        return True

    def emit(self, instruction):
        encoder = iced.Encoder(64)
        try:
            encoder.encode(instruction, self.here)
        except ValueError as error:
            raise Unsuitable from error
        self.emit_bytes(encoder.take_buffer())

    def emit_bytes(self, raw):
        decoded = iced.Decoder(64, raw).decode()
        used = _INFO.info(decoded).used_registers()
        written = {number_of(each.register) for each in used if each.access not in _NOT_WRITES}
        if decoded.is_invalid or written & self.reserved:
            raise Unsuitable
        stack = self.known.get(RSP)
        for number in written:
            self.known.pop(number, None)
        is_simple = decoded.mnemonic in _PUSHES_AND_POPS and number_of(decoded.op0_register) != RSP
        if is_simple and stack is not None:
            self.known[RSP] = stack + decoded.stack_pointer_increment
        self.code += raw

    def pin(self, number, value):
        """Gives the register this value for the next instruction, and leaves the flags alone."""
        value %= WORD
        if self.known.get(number) != value:
            if number in self.pinned:
                raise Unsuitable
            self.emit(Instruction.create_reg_u64(Code.MOV_R64_IMM64, Register.RAX + number, value))
            self.known[number] = value
        self.pinned.add(number)

    def _address_register(self):
        if self.known and self.chance(0.6):  # so that its check may be made early
            return self.random.choice(list(self.known))
        return general_register(self.random)

    def _pin_index(self, may_vary):
        """Returns an index register and its least value. One that varies is up to 255 more."""
        number = self._address_register()
        if number == RSP:
            raise Unsuitable
        if may_vary and number not in self.pinned and self.chance(0.3):
            source = Register.R8L + self.random.randrange(8)
            self.emit(Instruction.create_reg_reg(Code.MOVZX_R32_RM8, Register.EAX + number, source))
            self.pinned.add(number)
            return number, 0
        value = self.random.choice([self.random.randint(-40, 40), self.random.getrandbits(64)])
        self.pin(number, self.known.get(number, value))
        return number, self.known[number]

    def _pin_base(self, wanted, bits):
        """Returns a base register and a displacement that add up to `wanted`."""
        number = self._address_register()
        distance = signed(wanted - self.known.get(number, wanted + 2**40), bits)
        if number not in self.known or distance != signed(distance, 32):
            far = self.random.choice([2**31 - 1, -(2**31), signed(self.random.getrandbits(32), 32)])
            distance = self.random.choice([0, self.random.randint(-128, 127), 64, far])
            ignored = self.random.getrandbits(64) << bits
            self.pin(number, (wanted - distance) % 2**bits + ignored)
        self.pinned.add(number)
        return number, distance

    def segment_offset(self, instruction, target):
        """Gives the instruction a segment at times, and returns the target's offset in it."""
        if self.chance(0.15):
            instruction.segment_prefix = Register.FS
            return target - self.fs_base
        if self.chance(0.05):
            instruction.segment_prefix = Register.ES + self.random.randrange(4)
        return target

    def aim(self, instruction, target, may_vary=False):
        """Gives the instruction an address of a random form. A vector index is kept."""
        wanted = self.segment_offset(instruction, target)
        bits = 32 if wanted < 2**32 and self.chance(0.3) else 64
        first = Register.EAX if bits == 32 else Register.RAX
        has_vector = instruction.memory_index != Register.NONE
        if not has_vector and abs(wanted - self.here) < 2**30 and self.chance(0.3):
            instruction.memory_base = Register.RIP
            instruction.memory_displacement, instruction.memory_displ_size = wanted, 8
            return
        if has_vector or self.chance(0.4):
            instruction.memory_index_scale = self.random.choice([1, 2, 4, 8])
        if not has_vector and (instruction.memory_index_scale > 1 or self.chance(0.15)):
            index, value = self._pin_index(may_vary and instruction.memory_index_scale == 1)
            instruction.memory_index = first + index
            wanted -= value * instruction.memory_index_scale
        distance = signed(wanted, bits)
        if distance == signed(distance, 32) and self.chance(0.25):
            instruction.memory_displ_size = bits // 8
        else:
            base, distance = self._pin_base(wanted, bits)
            instruction.memory_base = first + base
            instruction.memory_displ_size = 1 if distance else 0
        instruction.memory_displacement = distance % 2**bits

    def forward(self, raw, distance_bytes):
        """Writes a branch that `land` completes, and returns what that needs."""
        self.emit_bytes(raw + bytes(distance_bytes))
        return len(self.code), distance_bytes

    def land(self, branch, target=None):
        end, size = branch
        distance = (target or self.here) - CODE - end
        if distance != signed(distance, 8 * size):
            raise Unsuitable
        self.code[end - size : end] = distance.to_bytes(size, "little", signed=True)
