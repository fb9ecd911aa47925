"""arm64 instructions as effects.

They are read from capstone's text, which is regular. Its structured operands misreport the
direction of several loads and stores.
"""

import re
from typing import Literal

import capstone
import numpy as np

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
)

# Mask, value, flow, and the lowest bit and the width of a branch's offset.
_CONTROL = [
    (0xFC000000, 0x14000000, Flow.JUMP, 0, 26),  # b
    (0xFF000000, 0x54000000, Flow.BRANCH, 5, 19),  # b.cond
    (0x7E000000, 0x34000000, Flow.BRANCH, 5, 19),  # cbz, cbnz
    (0x7E000000, 0x36000000, Flow.BRANCH, 5, 14),  # tbz, tbnz
    (0xFE000000, 0xD6000000, Flow.STOP, 0, 0),  # br, ret and their kin
    (0xFEFF0000, 0xD63F0000, Flow.CALL, 0, 0),  # blr, among the above
    (0xFC000000, 0x94000000, Flow.CALL, 0, 0),  # bl
    (0xFF000000, 0xD4000000, Flow.CALL, 0, 0),  # svc, brk
    (0xFFFF0000, 0x00000000, Flow.STOP, 0, 0),  # udf
]
_OPERANDS = re.compile(r"\{[^}]*\}(?:\[\d+\])?|\[[^]]*\]!?|[^,\s][^,]*")
_ATOMIC = re.compile(r"(ld|st)(add|clr|eor|set|[su]max|[su]min)|swp|cas")
_WRITES_NO_REGISTER = re.compile(r"c?cm[pn]$|tst|[ct]bn?z|bl?r|ret|prf|setf|rmif")
_OPERATORS: dict[str, Operator] = {
    **{"add": "add", "adds": "add", "sub": "sub", "subs": "sub", "mul": "mul"},
    **{"and": "and", "ands": "and", "orr": "or", "eor": "xor"},
    **{"lsl": "shl", "lsr": "shr", "asr": "sar"},
}
_BYTES = {"b": 1, "h": 2, "w": 4, "s": 4, "x": 8, "d": 8, "q": 16}
_DATA_ZERO_BYTES = 64


def _register(text: str) -> str | None:
    if text in ("sp", "wsp"):
        return "sp"
    name = {"fp": "x29", "lr": "x30"}.get(text, text)
    return f"x{name[1:]}" if re.fullmatch(r"[wx]\d+", name) else None


def _operand(text: str) -> Operand | None:
    if re.fullmatch(r"#-?(0x[0-9a-f]+|\d+)", text):
        return int(text[1:], 0)
    return 0 if text in ("xzr", "wzr") else _register(text)


def _modified(source: Operand, modifier: str, bits: Literal[32, 64]) -> list[Effect]:
    """Into the temporary "second": a register with a shift or an extension, such as `sxtw #3`."""
    kind, _, amount_text = modifier.partition(" #")
    amount = int(amount_text or "0", 0)
    if kind in _OPERATORS:
        return [Compute("second", _OPERATORS[kind], source, amount, bits)]
    if not re.fullmatch(r"[su]xt[bhwx]", kind):
        return [Clobber("second")]
    width = 8 * _BYTES[kind[3]]
    extend = (
        Compute("second", "sext", source, width)
        if kind[0] == "s"
        else Compute("second", "and", source, (1 << width) - 1)
    )
    return [extend, Compute("second", "shl", "second", amount, bits)]


def _address(memory: str) -> list[Effect] | None:
    base, offset, modifier = [*memory.strip("[]!").split(", "), "", ""][:3]
    base_name, distance = _register(base), _operand(offset or "#0")
    if base_name is None or distance is None:
        return None
    if not modifier:
        return [Compute("address", "add", base_name, distance)]
    return [*_modified(distance, modifier, 64), Compute("address", "add", base_name, "second")]


def _width(mnemonic: str, data: str) -> int | None:
    """The bytes moved for one data operand. None for a scalable vector."""
    if vectors := re.findall(r"\bv\d+\.(\d*)([bhsd])", data):
        replicates = mnemonic.endswith("r")
        return sum(_BYTES[kind] * (1 if replicates else int(n or 1)) for n, kind in vectors)
    if mnemonic.endswith(("b", "h", "sw")) and _operand(data) is not None:
        return _BYTES[mnemonic[-1]]
    return 8 if data in ("fp", "lr") else _BYTES.get(data[0])


def _transfer(mnemonic: str, operands: list[str]) -> list[Effect]:
    at = next((n for n, text in enumerate(operands) if text[0] == "["), len(operands) - 1)
    data, memory, after = operands[:at], operands[at], operands[at + 1 :]
    op = UPDATE if _ATOMIC.match(mnemonic) else READ if mnemonic[0] == "l" else WRITE
    results = []
    if re.match(r"stl?x", mnemonic):
        results, data = data[:1], data[1:]
    elif op == UPDATE:
        half = max(len(data) // 2, 1)
        results, data = data[:half] if mnemonic.startswith("cas") else data[half:], data[:half]
    literal = _operand(memory)
    setup = _address(memory) if literal is None else [Compute("address", "add", literal, 0)]
    size = _width(mnemonic, data[0]) if data else None
    effects: list[Effect]
    if setup is None or size is None:
        effects, results = [Access(None, 1, op)], results + data * (op == READ)
    elif op == UPDATE or None in (values := [_operand(text) for text in data]):
        effects = [*setup, Access("address", size * len(data), op)]
    else:
        effects = list(setup)
        for number, (text, value) in enumerate(zip(data, values, strict=True)):
            effects += [Compute("part", "add", "address", number * size)]
            effects += [Access("part", size, op, value)]
            if op == READ and isinstance(value, str) and re.search(r"[rp]s[bhw]$", mnemonic):
                effects += [Compute(value, "sext", value, 8 * size, 32 if text[0] == "w" else 64)]
    base = _register(memory.strip("[]!").partition(",")[0])
    if base and memory.endswith("!"):
        effects.append(Compute(base, "add", "address", 0))
    elif base and after and (step := _operand(after[0])) is not None:
        effects.append(Compute(base, "add", base, step))
    return effects + [Clobber(name) for name in map(_register, results) if name]


def _arithmetic(mnemonic: str, target: str, operands: list[str]) -> list[Effect]:
    bits: Literal[32, 64] = 32 if operands[0][0] == "w" else 64
    match mnemonic, [_operand(text) for text in operands[1:]]:
        case "mov" | "adr" | "adrp", [int() | str() as source]:
            return [Compute(target, "add", source, 0, bits)]
        case "sxtw" | "sxth" | "sxtb", [str() as source]:
            return [Compute(target, "sext", source, 8 * _BYTES[mnemonic[3]], bits)]
        case "sbfiz" | "ubfiz", [str() as source, int() as shift, int() as width]:
            extend = (
                Compute("second", "sext", source, width)
                if mnemonic == "sbfiz"
                else Compute("second", "and", source, (1 << width) - 1)
            )
            return [extend, Compute(target, "shl", "second", shift, bits)]
        case "madd", [str() as left, str() as right, str() as addend]:
            product = Compute("second", "mul", left, right, bits)
            return [product, Compute(target, "add", addend, "second", bits)]
        case _, [int() | str() as left, int() | str() as right] if mnemonic in _OPERATORS:
            return [Compute(target, _OPERATORS[mnemonic], left, right, bits)]
        case _, [int() | str() as left, int() | str() as right, None] if mnemonic in _OPERATORS:
            second = _modified(right, operands[3], bits)
            return [*second, Compute(target, _OPERATORS[mnemonic], left, "second", bits)]
    return [Clobber(target)]


class AArch64:
    stack_pointer = "sp"
    frame_pointer = "x29"
    link_register: str | None = "x30"
    stops_before_stall = True
    preserved = frozenset([*(f"x{number}" for number in range(19, 30)), "sp"])
    first_argument = result = "x0"

    def __init__(self) -> None:
        self.registers = {**{f"x{number}": number for number in range(31)}, "sp": 31}
        self.dwarf_registers = dict(enumerate(self.registers))
        self._capstone = capstone.Cs(capstone.CS_ARCH_ARM64, capstone.CS_MODE_ARM)

    def scan(self, code: bytes, address: int) -> Listing:
        words = np.frombuffer(code, "<u4", len(code) // 4)
        flows, jumps = [Flow.NEXT] * len(words), {}
        for mask, value, flow, low, width in _CONTROL:
            for index in np.flatnonzero(words & mask == value).tolist():
                flows[index] = flow
                if width:
                    sign, field = 1 << width - 1, int(words[index]) >> low & (1 << width) - 1
                    jumps[index] = address + 4 * (index + (field ^ sign) - sign)
        return Listing(range(address, address + 4 * len(words), 4), flows, jumps)

    def spell(self, code: bytes, address: int) -> tuple[int, str]:
        decoded = next(self._capstone.disasm_lite(code[:4], address), None)
        return 4, " ".join(decoded[2:]).strip() if decoded else "(bad)"

    def lift(self, code: bytes, address: int) -> list[Effect]:
        decoded = next(self._capstone.disasm_lite(code[:4], address), None)
        if decoded is None:
            return [Access(None, 1, UPDATE), *map(Clobber, self.registers)]
        mnemonic, operands = decoded[2], _OPERANDS.findall(decoded[3])
        if mnemonic in ("dmb", "dsb"):
            return [Fence()]
        if mnemonic == "dc" and operands[0] == "zva":
            return [Access(_register(operands[1]), _DATA_ZERO_BYTES, WRITE)]
        if mnemonic.startswith(("ld", "st", "swp", "cas")):
            return _transfer(mnemonic, operands)
        if mnemonic in ("bl", "blr") or re.fullmatch(r"(pac|aut)i[ab](sp|z)|xpaclri", mnemonic):
            return [Clobber("x30")]
        target = _register(operands[0]) if operands else None
        if not target or _WRITES_NO_REGISTER.match(mnemonic):
            return []
        return _arithmetic(mnemonic, target, operands)
