"""The x86-64 decoder of free-threaded Python, against the usual one."""

import platform

import pytest
from hwcount.binaries import open_image
from support import need_library, slow_unless

from hwcount.decoding.instruction import Access, Clobber, Compute, Flow
from hwcount.decoding.x86_64_capstone import CapstoneX86_64

pytestmark = pytest.mark.skipif(platform.machine() != "x86_64", reason="iced-x86 is not installed")


def comparable(effect):
    """Constants may differ in bits that do not count, and an access with no address in size."""

    def low(operand, bits):
        return operand % 2**bits if isinstance(operand, int) else operand

    if isinstance(effect, Compute):
        left, right = low(effect.left, effect.bits), low(effect.right, effect.bits)
        return effect._replace(left=left, right=right)
    if isinstance(effect, Access):
        size = effect.size if effect.address else 0
        return effect._replace(size=size, value=low(effect.value, 8 * size))
    return effect


@pytest.mark.parametrize(
    "library",
    [slow_unless(n == 0, name) for n, name in enumerate(["libitm.so", "libc.so.6", "libm.so.6"])],
)
def test_both_decoders_agree(library):
    from hwcount.decoding.x86_64 import X86_64

    usual, other = X86_64(), CapstoneX86_64()
    section = open_image(need_library(library)).elf.get_section_by_name(".text")
    code, start = section.data(), section["sh_addr"]
    listing = usual.scan(code, start)
    assert other.scan(code, start) == listing
    # One of each opcode, or nearly.
    by_opening = {
        code[address - start : address - start + 3]: address for address in listing.addresses
    }
    for address in by_opening.values():
        window = code[address - start : address - start + 15]
        if other.spell(window, address)[1] != "(unknown)":
            expected, found = (
                list(map(comparable, d.lift(window, address))) for d in (usual, other)
            )
            assert found == expected, usual.spell(window, address)


def test_an_unknown_vector_instruction_keeps_its_length_and_spoils_every_register():
    code = bytes.fromhex("62f56c48584c9801" + "c3")  # vaddph zmm1, zmm2, [rax+rbx*4+64]; ret
    decoder = CapstoneX86_64()
    listing = decoder.scan(code, 0)
    assert (listing.addresses, listing.flows) == ([0, 8], [Flow.NEXT, Flow.STOP])
    assert set(decoder.lift(code, 0)) >= set(map(Clobber, decoder.registers))
