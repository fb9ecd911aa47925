"""The decoder of arm64, which lifts instructions to effects.

It reads them from capstone's text, which is regular. Capstone's structured operands misreport the
direction of several loads and stores.
"""

import re
from typing import Literal, NamedTuple

import capstone
import numpy as np

from hwcount.data.access_ops import READ, UPDATE, WRITE
from hwcount.decoding.instruction import (
    Clobber,
    Compute,
    Effect,
    Fence,
    Flow,
    MemoryEffect,
    Operand,
    Operator,
    ScannedCode,
)


class _BranchEncoding(NamedTuple):
    """An instruction is of this kind if `word & mask == value`."""

    mask: int
    value: int
    flow: Flow
    # Where the word keeps the signed distance to its target, counted in instructions.
    offset_shift: int = 0
    offset_bits: int = 0

    def distance(self, word: int) -> int:
        field = (word >> self.offset_shift) & ((1 << self.offset_bits) - 1)
        sign_bit = 1 << (self.offset_bits - 1)
        return (field ^ sign_bit) - sign_bit


# Where several match, the last one holds.
_BRANCH_ENCODINGS = [
    _BranchEncoding(0xFC000000, 0x14000000, Flow.JUMP, 0, 26),  # b
    _BranchEncoding(0xFF000000, 0x54000000, Flow.BRANCH, 5, 19),  # b.cond
    _BranchEncoding(0x7E000000, 0x34000000, Flow.BRANCH, 5, 19),  # cbz, cbnz
    _BranchEncoding(0x7E000000, 0x36000000, Flow.BRANCH, 5, 14),  # tbz, tbnz
    _BranchEncoding(0xFE000000, 0xD6000000, Flow.STOP),  # br, ret and their kin
    _BranchEncoding(0xFEFF0000, 0xD63F0000, Flow.CALL),  # blr, among the above
    _BranchEncoding(0xFC000000, 0x94000000, Flow.CALL),  # bl
    _BranchEncoding(0xFF000000, 0xD4000000, Flow.CALL),  # svc, brk
    _BranchEncoding(0xFFFF0000, 0x00000000, Flow.STOP),  # udf
]
# An operand is a list of vectors in braces, an address in brackets, or anything up to a comma.
_OPERANDS = re.compile(r"\{[^}]*\}(?:\[\d+\])?|\[[^]]*\]!?|[^,\s][^,]*")
_ATOMIC = re.compile(r"(ld|st)(add|clr|eor|set|[su]max|[su]min)|swp|cas")
_STORE_EXCLUSIVE = re.compile(r"stl?x")
_SIGN_EXTENDING_LOAD = re.compile(r"[rp]s[bhw]$")
_SIGNS_LINK_REGISTER = re.compile(r"(pac|aut)i[ab](sp|z)|xpaclri")
_WRITES_NO_REGISTER = re.compile(r"c?cm[pn]$|tst|[ct]bn?z|bl?r|ret|prf|setf|rmif")
_OPERATORS: dict[str, Operator] = {
    **{"add": "add", "adds": "add", "sub": "sub", "subs": "sub", "mul": "mul"},
    **{"and": "and", "ands": "and", "orr": "or", "eor": "xor"},
    **{"lsl": "shl", "lsr": "shr", "asr": "sar"},
}
_BYTES = {"b": 1, "h": 2, "w": 4, "s": 4, "x": 8, "d": 8, "q": 16}
_DATA_ZERO_BYTES = 64  # that `dc zva` clears


def _register(text: str) -> str | None:
    if text in ("sp", "wsp"):
        return "sp"
    name = {"fp": "x29", "lr": "x30"}.get(text, text)
    return f"x{name[1:]}" if re.fullmatch(r"[wx]\d+", name) else None


def _register_bits(text: str) -> Literal[32, 64]:
    return 32 if text.startswith("w") else 64


def _operand(text: str) -> Operand | None:
    if re.fullmatch(r"#-?(0x[0-9a-f]+|\d+)", text):
        return int(text[1:], 0)
    return 0 if text in ("xzr", "wzr") else _register(text)


def _extend(source: Operand, width: int, signed: bool) -> Compute:
    """Returns the effect that extends the low `width` bits into the temporary "second"."""
    if signed:
        return Compute("second", "sext", source, width)
    return Compute("second", "and", source, (1 << width) - 1)


def _shift_or_extend(source: Operand, modifier: str, bits: Literal[32, 64]) -> list[Effect]:
    """Returns effects that apply a modifier, such as `sxtw #3`, into the temporary "second"."""
    kind, _, amount_text = modifier.partition(" #")
    amount = int(amount_text or "0", 0)
    if kind in _OPERATORS:
        return [Compute("second", _OPERATORS[kind], source, amount, bits)]
    if not re.fullmatch(r"[su]xt[bhwx]", kind):
        return [Clobber("second")]
    extend = _extend(source, 8 * _BYTES[kind[3]], signed=kind.startswith("s"))
    return [extend, Compute("second", "shl", "second", amount, bits)]


def _address(memory: str) -> list[Effect] | None:
    """Returns effects that leave an operand's address in "address", if it can be modelled."""
    literal = _operand(memory)
    if literal is not None:
        return [Compute("address", "add", literal, 0)]
    base_text, offset_text, modifier = [*memory.strip("[]!").split(", "), "", ""][:3]
    base, offset = _register(base_text), _operand(offset_text or "#0")
    if base is None or offset is None:
        return None
    if not modifier:
        return [Compute("address", "add", base, offset)]
    return [*_shift_or_extend(offset, modifier, 64), Compute("address", "add", base, "second")]


def _operand_bytes(mnemonic: str, data: str) -> int | None:
    """Returns the bytes that are moved for one data operand, or None for a scalable vector."""
    if vectors := re.findall(r"\bv\d+\.(\d*)([bhsd])", data):
        if mnemonic.endswith("r"):  # it loads one element, and replicates it
            return sum(_BYTES[element] for _, element in vectors)
        return sum(int(lanes or 1) * _BYTES[element] for lanes, element in vectors)
    if mnemonic.endswith(("b", "h", "sw")) and _operand(data) is not None:
        return _BYTES[mnemonic[-1]]
    return 8 if data in ("fp", "lr") else _BYTES.get(data[0])


def _direction(mnemonic: str) -> int:
    if _ATOMIC.match(mnemonic):
        return UPDATE
    return READ if mnemonic.startswith("l") else WRITE


def _data_and_results(mnemonic: str, registers: list[str]) -> tuple[list[str], list[str]]:
    """Splits the registers into those that are moved, and those that take a status or old value."""
    if _STORE_EXCLUSIVE.match(mnemonic):
        return registers[1:], registers[:1]
    if not _ATOMIC.match(mnemonic):
        return registers, []
    half = max(len(registers) // 2, 1)
    if mnemonic.startswith("cas"):
        return registers[:half], registers[:half]
    return registers[:half], registers[half:]


def _data_accesses(mnemonic: str, data: list[str], size: int, op: int) -> list[Effect]:
    """Returns an access for each general register, or one for an update or for other registers."""
    values = [_operand(text) for text in data]
    if op == UPDATE or None in values:
        return [MemoryEffect("address", size * len(data), op)]
    effects: list[Effect] = []
    for position, (text, value) in enumerate(zip(data, values, strict=True)):
        effects.append(Compute("part", "add", "address", position * size))
        effects.append(MemoryEffect("part", size, op, value))
        if op == READ and isinstance(value, str) and _SIGN_EXTENDING_LOAD.search(mnemonic):
            effects.append(Compute(value, "sext", value, 8 * size, _register_bits(text)))
    return effects


def _write_back(memory: str, post_index: list[str]) -> list[Effect]:
    """Returns the effect on the base register of `[x1, #8]!` or of `[x1], #8`."""
    base = _register(memory.strip("[]!").partition(",")[0])
    if base and memory.endswith("!"):
        return [Compute(base, "add", "address", 0)]
    if base and post_index and (step := _operand(post_index[0])) is not None:
        return [Compute(base, "add", base, step)]
    return []


def _load_or_store(mnemonic: str, operands: list[str]) -> list[Effect]:
    in_brackets = (position for position, text in enumerate(operands) if text.startswith("["))
    at = next(in_brackets, len(operands) - 1)  # the address of a literal has no brackets
    memory, post_index = operands[at], operands[at + 1 :]
    data, clobbered = _data_and_results(mnemonic, operands[:at])
    op = _direction(mnemonic)
    address = _address(memory)
    size = _operand_bytes(mnemonic, data[0]) if data else None
    effects: list[Effect]
    if address is None or size is None:
        effects = [MemoryEffect(None, 1, op)]
        if op == READ:
            clobbered = clobbered + data
    else:
        effects = address + _data_accesses(mnemonic, data, size, op)
    effects += _write_back(memory, post_index)
    return effects + [Clobber(name) for name in map(_register, clobbered) if name]


def _arithmetic(mnemonic: str, target: str, operands: list[str]) -> list[Effect]:
    bits = _register_bits(operands[0])
    match mnemonic, [_operand(text) for text in operands[1:]]:
        case "mov" | "adr" | "adrp", [int() | str() as source]:
            return [Compute(target, "add", source, 0, bits)]
        case "sxtw" | "sxth" | "sxtb", [str() as source]:
            return [Compute(target, "sext", source, 8 * _BYTES[mnemonic[3]], bits)]
        case "sbfiz" | "ubfiz", [str() as source, int() as shift, int() as width]:
            extend = _extend(source, width, signed=mnemonic == "sbfiz")
            return [extend, Compute(target, "shl", "second", shift, bits)]
        case "madd", [str() as left, str() as right, str() as addend]:
            product = Compute("second", "mul", left, right, bits)
            return [product, Compute(target, "add", addend, "second", bits)]
        case _, [int() | str() as left, int() | str() as right] if mnemonic in _OPERATORS:
            return [Compute(target, _OPERATORS[mnemonic], left, right, bits)]
        case _, [int() | str() as left, int() | str() as right, None] if mnemonic in _OPERATORS:
            second = _shift_or_extend(right, operands[3], bits)
            return [*second, Compute(target, _OPERATORS[mnemonic], left, "second", bits)]
    return [Clobber(target)]


class AArch64:
    stack_pointer = "sp"
    frame_pointer = "x29"
    link_register: str | None = "x30"
    stops_before_stall = True
    preserved = frozenset([*(f"x{number}" for number in range(19, 30)), "sp"])
    first_argument = "x0"
    result = "x0"

    def __init__(self) -> None:
        self.registers = {f"x{number}": number for number in range(31)} | {"sp": 31}
        self.dwarf_registers = dict(enumerate(self.registers))
        self._capstone = capstone.Cs(capstone.CS_ARCH_ARM64, capstone.CS_MODE_ARM)

    def scan(self, code: bytes, address: int) -> ScannedCode:
        words = np.frombuffer(code, "<u4", len(code) // 4)
        flows = [Flow.NEXT] * len(words)
        jumps = {}
        for encoding in _BRANCH_ENCODINGS:
            for index in np.flatnonzero((words & encoding.mask) == encoding.value).tolist():
                flows[index] = encoding.flow
                if encoding.offset_bits:
                    jumps[index] = address + 4 * (index + encoding.distance(int(words[index])))
        return ScannedCode(range(address, address + 4 * len(words), 4), flows, jumps)

    def disassemble(self, code: bytes, address: int) -> tuple[int, str]:
        for _, _, mnemonic, operands in self._capstone.disasm_lite(code[:4], address):
            return 4, f"{mnemonic} {operands}".strip()
        return 4, "(bad)"

    def lift(self, code: bytes, address: int) -> list[Effect]:
        decoded = next(self._capstone.disasm_lite(code[:4], address), None)
        if decoded is None:
            return [MemoryEffect(None, 1, UPDATE), *map(Clobber, self.registers)]
        _, _, mnemonic, operand_text = decoded
        operands = _OPERANDS.findall(operand_text)
        if mnemonic in ("dmb", "dsb"):
            return [Fence()]
        if mnemonic == "dc" and operands[0] == "zva":
            return [MemoryEffect(_register(operands[1]), _DATA_ZERO_BYTES, WRITE)]
        if mnemonic.startswith(("ld", "st", "swp", "cas")):
            return _load_or_store(mnemonic, operands)
        if mnemonic in ("bl", "blr") or _SIGNS_LINK_REGISTER.fullmatch(mnemonic):
            return [Clobber("x30")]
        target = _register(operands[0]) if operands else None
        if not target or _WRITES_NO_REGISTER.match(mnemonic):
            return []
        return _arithmetic(mnemonic, target, operands)
