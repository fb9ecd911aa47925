"""The x86-64 decoder of free-threaded Python, against the usual one."""

import platform

import pytest
from support import need_library, slow_unless

from hwcount.decoding.instruction import Compute, MemoryEffect
from hwcount.decoding.x86_64_capstone import CapstoneX86_64
from hwcount.elf import open_image

pytestmark = pytest.mark.skipif(platform.machine() != "x86_64", reason="iced-x86 is not installed")


def comparable(effect):
    """Constants may differ in bits that do not count, and an access with no address in size."""

    def low(operand, bits):
        return operand % 2**bits if isinstance(operand, int) else operand

    if isinstance(effect, Compute):
        left, right = low(effect.left, effect.bits), low(effect.right, effect.bits)
        return effect._replace(left=left, right=right)
    if isinstance(effect, MemoryEffect):
        size = effect.size if effect.address else 0
        return effect._replace(size=size, value=low(effect.value, 8 * size))
    return effect


@pytest.mark.parametrize(
    "library",
    ["libitm.so", slow_unless(False, "libc.so.6"), slow_unless(False, "libm.so.6")],
)
def test_both_decoders_agree(library):
    from hwcount.decoding.x86_64 import X86_64

    usual, other = X86_64(), CapstoneX86_64()
    section = open_image(need_library(library)).elf.get_section_by_name(".text")
    code, start = section.data(), section["sh_addr"]
    scanned = usual.scan(code, start)
    assert other.scan(code, start) == scanned
    # One of each opcode, or nearly.
    by_opening = {
        code[address - start : address - start + 3]: address for address in scanned.addresses
    }
    for address in by_opening.values():
        window = code[address - start : address - start + 15]
        if other.disassemble(window, address)[1] != "(unknown)":
            expected = [comparable(effect) for effect in usual.lift(window, address)]
            found = [comparable(effect) for effect in other.lift(window, address)]
            assert found == expected, usual.disassemble(window, address)
