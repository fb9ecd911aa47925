"""The translator takes any bytes, and its unit always fits the reply of format.h."""

from contextlib import suppress
from random import Random

import pytest
from support import slow_unless

from hwcount.launch.translated import why_not_translated

if reason := why_not_translated():
    pytest.skip(reason, allow_module_level=True)

import iced_x86 as iced
from differential.assembler import Assembler, Unsuitable
from differential.layout import CODE, HIGH_AREA, LOW_AREA
from differential.limits import WINDOW_BYTES, check_unit
from differential.opcodes import all_opcodes, operand_kinds, random_instruction

from hwcount.kernel.shared.translated_code import Flow
from hwcount.translation.instructions import describe


def encode_at_random(random, code):
    """Returns an instruction with this opcode, or None if the operands did not suit it."""
    assembler, instruction = Assembler(random, b""), random_instruction(random, code)
    kinds = operand_kinds(code)
    instruction.near_branch64 = CODE if "BR" in "".join(kinds) else instruction.near_branch64
    if "SEG_RBX_AL" in kinds:
        instruction.memory_base, instruction.memory_index = iced.Register.RBX, iced.Register.AL
    elif "MEM_OFFS" in kinds:
        instruction.memory_displ_size = 8
    with suppress(Unsuitable):
        if any("MEM" in kind and kind != "MEM_OFFS" for kind in kinds):
            assembler.aim(instruction, random.choice([LOW_AREA, HIGH_AREA]))
        start = len(assembler.code)
        assembler.emit(instruction)
        return bytes(assembler.code[start:])
    return None


@pytest.mark.parametrize("seed", [slow_unless(seed == 0, seed) for seed in range(10)])
def test_every_opcode_is_translated(seed):
    random, encoded = Random(seed), 0
    for code in all_opcodes():
        raw = next(filter(None, (encode_at_random(random, code) for _ in range(4))), None)
        if raw:
            encoded += 1
            check_unit(raw, may_change=random.random() < 0.5)
    assert encoded > 4000


@pytest.mark.parametrize("seed", [slow_unless(seed == 0, seed) for seed in range(10)])
def test_random_bytes_are_translated(seed):
    random = Random(seed)
    for _ in range(1000):
        code = random.randbytes(random.choice([1, 7, 15, 300, WINDOW_BYTES]))
        address = random.choice([0, 0x400000, 2**47 - WINDOW_BYTES])
        entry = random.randrange(len(code))
        check_unit(code, entry, address, may_change=random.random() < 0.5)


# Each changes the registers of its own address, or follows one that does, and keeps the flags.
COSTLY = {
    "pushes from memory": "64 43ffb4db78563412 4987c3",
    "pops to memory": "64 438f84db78563412",
    "string moves": "64 67 48a5",
    "repeated string moves": "f3a4",
    "wide exchanges": "f0 64 67 4b0fc78c1878563412",
    "gathers": "64 67 62427d49909cdb78563412",
    "masked wide loads": "64 62117f496f84db78563412 4987c3",
    "borrowed registers": "4c871d78563412",
    "frames": "c8100001",
    "nested frames": "c810001f",
    "long instructions": "2e2e2e 64 4bc784db78563412 78563412",
}
ENDINGS = {"none": "", "branch": "0f8000000100", "call": "6443ff94db78563412", "trap": "7001cc"}


@pytest.mark.parametrize("ending", ENDINGS)
@pytest.mark.parametrize("name", COSTLY)
def test_the_costliest_code_fits(name, ending):
    """The most that a unit takes is many short blocks, and then one of the longest."""
    piece = bytes.fromhex(COSTLY[name])
    short_block = piece + bytes.fromhex(ENDINGS[ending])
    instructions = len(list(iced.Decoder(64, short_block)))
    code = (short_block * (199 // instructions) + piece * 1000)[:WINDOW_BYTES]
    for may_change in (False, True):
        check_unit(code, may_change=may_change)


@pytest.mark.parametrize(
    "text",
    ["c8100002", "65488b00", "f3480faed8", "678b0500000000", "cb", "cd80", "06"],
    ids=["nested enter", "%gs", "wrgsbase", "%eip", "far return", "int", "invalid"],
)
def test_what_cannot_be_copied_is_left_to_the_cpu(text):
    assert describe(bytes.fromhex(text) + bytes(8)).flow is Flow.UNTRANSLATABLE
